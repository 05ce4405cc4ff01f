package bind

import (
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// lostReplicas reports whether a binding, which may be nil, has divided replicas that its kind's rule no longer counts.
func lostReplicas(binding *Binding, rule interpret.Rule) bool {
	return binding != nil && !rule.HasReplicas() && names.Divided(&binding.Spec) && binding.Spec.Replicas > 0 && len(binding.Spec.Clusters) > 0
}

// checkDividable refuses to turn shares into full copies, unless the policy asks for those.
func checkDividable(stored *Binding, from Source) error {
	if !lostReplicas(stored, from.Rule) || from.Policy.Spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDuplicated {
		return nil
	}
	return NeedsError{fmt.Errorf("%s %s no longer has a rule for its replicas, so members keep their shares and get no edits: "+
		"give that version a scale subresource or a customization, or make the policy Duplicated", from.Template.GetAPIVersion(), from.Template.GetKind())}
}
