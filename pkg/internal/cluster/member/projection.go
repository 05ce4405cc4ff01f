package member

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
)

// ProjectionEvent is a change of the member's Member object, into which the hub projects its policies.
type ProjectionEvent = loop.Event[*v1alpha1.Member]

// TolerationPolicies returns the policies that select an object, and the taints to evaluate them against.
// While those are unknown for a workload it returns dynamiccache.ErrNotSynced, because a wrong guess would restart the workload's Pods.
func (m *Member) TolerationPolicies(ctx context.Context, object *unstructured.Unstructured) ([]toleration.Policy, []v1alpha1.SeenTaint, error) {
	projection, err := m.cachedProjection(ctx)
	if projection == nil {
		if err == nil && toleration.HasPodTemplate(object) {
			err = fmt.Errorf("the hub's policies for the member: %w", dynamiccache.ErrNotSynced)
		}
		return nil, nil, err
	}
	if len(projection.Spec.Tolerations) == 0 {
		return nil, nil, nil
	}
	policies := toleration.Selecting(projection.Spec.Tolerations, names.RefOf(object), object.GetLabels())
	if !toleration.NeedTaints(policies) {
		return policies, nil, nil
	}
	// The stored taints do not include any that appeared while the manager was down.
	if _, listed := m.Taints(); !listed {
		return nil, nil, fmt.Errorf("the member's Nodes: %w", dynamiccache.ErrNotSynced)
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
	return toleration.Remember(taints, present, projection.Spec.Tolerations, m.Clock.Now()), true
}
