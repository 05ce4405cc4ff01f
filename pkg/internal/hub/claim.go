package hub

import (
	"context"

	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// CompleteClaimInput reads the parts of an input to claim.Plan that follow from its Policy and its Stored binding.
// excuse, which may be nil, gets each error with the name of what was read, and returns nil to go on without that.
func CompleteClaimInput(ctx context.Context, reader client.Reader, in *claim.Input, excuse func(what string, err error) error) (err error) {
	if excuse == nil {
		excuse = func(_ string, err error) error { return err }
	}
	if in.Policy == nil {
		if in.Stored != nil && claim.MarkOn(in.Stored).Held() && claim.HelmRecord(names.RefOf(in.Template)) {
			in.PreviousPolicy, err = GetPolicy(ctx, reader, claim.MarkOn(in.Stored).Policy)
		}
		return excuse("ClusterPropagationPolicies", err)
	}
	in.MissingOverrides, err = AwaitedOverrides(ctx, reader, in.Policy)
	if err := excuse("override policies", err); err != nil {
		return err
	}
	in.Priority, in.PriorityClassMissing, err = Priority(ctx, reader, in.Policy)
	return excuse("PriorityClasses", err)
}

// Priority is the value of the PriorityClass that a policy names. It is 0 if the policy names none, or if that class is missing.
func Priority(ctx context.Context, reader client.Reader, policy *claim.Policy) (value int32, missing bool, err error) {
	named := policy.Spec.SchedulePriority
	if named == nil {
		return 0, false, nil
	}
	var class schedulingv1.PriorityClass
	err = reader.Get(ctx, client.ObjectKey{Name: named.PriorityClassName}, &class)
	return class.Value, apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// ReleaseIfPolicyGone takes the marks of a deleted policy off a binding, in memory. The policy's deletion waits for that,
// so it must happen even if the template cannot be read, or waits for an edit under another policy that is Lazy.
func ReleaseIfPolicyGone(ctx context.Context, reader client.Reader, binding *Binding) error {
	mark := claim.MarkOn(binding)
	if !mark.Held() {
		return nil
	}
	policy, err := GetPolicy(ctx, reader, mark.Policy)
	if err == nil && (policy == nil || !policy.DeletionTimestamp.IsZero()) {
		claim.Mark{}.Stamp(binding)
	}
	return err
}
