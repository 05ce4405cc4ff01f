package member

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
)

// TolerationPolicies returns the policies that select an object, and the taints to evaluate them against.
// While those are unknown for a workload it returns dynamiccache.ErrNotSynced, because a wrong guess would restart the workload's Pods.
func (m *Member) TolerationPolicies(ctx context.Context, object *unstructured.Unstructured) ([]toleration.Policy, []v1alpha1.SeenTaint, error) {
	memberObject, err := m.cachedMemberObject(ctx)
	if memberObject == nil {
		if err == nil && toleration.HasPodTemplate(object) {
			err = fmt.Errorf("the hub's policies for the member: %w", dynamiccache.ErrNotSynced)
		}
		return nil, nil, err
	}
	if len(memberObject.Spec.Tolerations) == 0 {
		return nil, nil, nil
	}
	policies := toleration.Selecting(memberObject.Spec.Tolerations, names.RefOf(object), object.GetLabels())
	if !toleration.NeedTaints(policies) {
		return policies, nil, nil
	}
	// The stored taints do not include any that appeared while the manager was down.
	if _, listed := m.Taints(); !listed {
		return nil, nil, fmt.Errorf("the member's Nodes: %w", dynamiccache.ErrNotSynced)
	}
	taints, _ := m.SeenTaints(memberObject)
	return policies, taints, nil
}

// SeenTaints is what the Member's status should list now. ok is false if the Nodes have never been listed.
func (m *Member) SeenTaints(memberObject *v1alpha1.Member) (taints []v1alpha1.SeenTaint, ok bool) {
	report := memberObject.Status.Tolerations
	if report != nil {
		taints = report.Taints
	}
	present, listed := m.Taints()
	if !listed {
		return taints, report != nil
	}
	return toleration.Remember(taints, present, memberObject.Spec.Tolerations, m.Clock.Now()), true
}

// TolerationStore is shared by the toleration controller and the controllers that deliver and report Works.
type TolerationStore struct {
	// Pending says, by Work name, which taint keeps its Pods Pending. The value is empty once no taint does.
	Pending syncmap.Map[string, string]
	// Offers has one entry, under the member's name. It changes whenever workloads may need other tolerations.
	Offers syncmap.Map[string, []Offer]
	// Tolerated has what the TolerationPolicies did to each workload.
	Tolerated syncmap.Map[names.Ref, toleration.Result]
}

// Offer is one TolerationPolicy, and what it adds in this member at present.
type Offer struct {
	Spec v1alpha1.TolerationSpec
	Due  []corev1.Toleration
}

// NoteTolerated records what policies did to a workload. Those that no policy has touched take no room.
func (s *TolerationStore) NoteTolerated(ref names.Ref, result toleration.Result) {
	if _, known := s.Tolerated.Get(ref); known || len(result.Applied)+len(result.Skipped) > 0 {
		s.Tolerated.Set(ref, result)
	}
}
