package member

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/tolerate"
)

// ProjectionEvent is a change of the member's Member object, into which the hub projects its policies.
type ProjectionEvent = loop.Event[*v1alpha1.Member]

// Projection returns the Member object, or nil.
func (m *Member) Projection(ctx context.Context) (*v1alpha1.Member, error) {
	var projection v1alpha1.Member
	if err := m.Hub.Client.Get(ctx, m.projectionKey(), &projection); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &projection, nil
}

// cachedProjection is Projection with no wait for our writes. It must not be changed.
func (m *Member) cachedProjection(ctx context.Context) (*v1alpha1.Member, error) {
	return hub.Peek[v1alpha1.Member](ctx, m.Hub.Cache, m.projectionKey())
}

func (m *Member) projectionKey() client.ObjectKey {
	return client.ObjectKey{Namespace: names.ExecutionNamespace(m.Name), Name: m.Name}
}

// NotifyProjection passes on a change from the hub's watch.
func (m *Member) NotifyProjection(event ProjectionEvent) { m.onProjection.Notify(event) }

// OnProjection calls listener, which must not block, for each later change.
func (m *Member) OnProjection(listener func(ProjectionEvent)) { m.onProjection.Add(listener) }

// TolerationPolicies returns those that select an object, and the taints to judge them by.
// Until that is known for a workload the error is mirror.ErrNotSynced: a guess would cost a rollout.
func (m *Member) TolerationPolicies(ctx context.Context, object *unstructured.Unstructured) ([]tolerate.Policy, []v1alpha1.SeenTaint, error) {
	projection, err := m.cachedProjection(ctx)
	if projection == nil {
		if err == nil && tolerate.HasPodTemplate(object) {
			err = fmt.Errorf("the hub's policies for the member: %w", mirror.ErrNotSynced)
		}
		return nil, nil, err
	}
	if len(projection.Spec.Tolerations) == 0 {
		return nil, nil, nil
	}
	policies := tolerate.Selecting(projection.Spec.Tolerations, names.RefOf(object), object.GetLabels())
	if !tolerate.NeedTaints(policies) {
		return policies, nil, nil
	}
	// The stored taints lack any that came while the manager was down.
	if _, listed := m.Taints(); !listed {
		return nil, nil, fmt.Errorf("the member's Nodes: %w", mirror.ErrNotSynced)
	}
	taints, _ := m.SeenTaints(projection)
	return policies, taints, nil
}

// SeenTaints is what the Member's status should list now. ok is false if the Nodes have never been listed.
func (m *Member) SeenTaints(projection *v1alpha1.Member) (taints []v1alpha1.SeenTaint, ok bool) {
	report := projection.Status.Tolerations
	if report != nil {
		taints = report.Taints
	}
	present, listed := m.Taints()
	if !listed {
		return taints, report != nil
	}
	return tolerate.Remember(taints, present, projection.Spec.Tolerations, time.Now()), true
}

// Offer is one TolerationPolicy, and what it adds in this member at present.
type Offer struct {
	Spec v1alpha1.TolerationSpec
	Due  []corev1.Toleration
}

// NoteTolerated records what policies did to a workload. Those that no policy has touched take no room.
func (m *Member) NoteTolerated(ref names.Ref, result tolerate.Result) {
	if _, known := m.Tolerated.Get(ref); known || len(result.Applied)+len(result.Skipped) > 0 {
		m.Tolerated.Set(ref, result)
	}
}
