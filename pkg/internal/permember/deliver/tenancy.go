package deliver

import (
	"context"
	"errors"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
)

// confine refuses what a binding in a namespace would put outside it, as when the member defines the kind with another scope.
func confine(work *workv1alpha1.Work, ref names.Ref) error {
	if binding, _ := names.BindingOf(work); binding.Namespace != "" && binding.Namespace != ref.Namespace {
		return fmt.Errorf("it is from the namespace %s, and in the member it would be outside that: give its kind the same scope there as on the hub", binding.Namespace)
	}
	return nil
}

// heeds reports whether a prerequisite's deletion waits for a dependent, and warns if not.
func (t *turn) heeds(prerequisite *mirror.Object, dependent names.Ref, from *workv1alpha1.Work) bool {
	if from.Annotations[v1alpha1.TenantAnnotation] == "" || order.MayHold(dependent, prerequisite.Ref, prerequisite.Annotations) {
		return true
	}
	t.Hub.Events.Warning("DependentIgnored", fmt.Sprintf("In %s: the deletion of %s does not wait for %s, whose namespace its annotation %s does not list",
		t.Name, prerequisite.Ref, dependent, v1alpha1.OutlastsAnnotation), t.work)
	return false
}

// podSecurity waits for an object's Namespace to have its Pod Security labels, even if that cannot be delivered.
func (t *turn) podSecurity(ctx context.Context, ref names.Ref) (*awaiting, error) {
	if ref.Namespace == "" || !order.MayMakePods(ref.GroupKind()) {
		return nil, nil
	}
	node, _ := t.nodeOf(names.NewRef(interpret.Namespace, "", ref.Namespace))
	if node.PodSecurity == nil {
		return nil, nil
	}
	// Before the Namespace is read, which is then at least as new.
	outcome, current := t.outcome(node)
	settled := current && !outcome.Waits
	live, _, err := t.copyOf(ctx, node)
	if errors.Is(err, mirror.ErrNotSynced) {
		return nil, err
	}
	wait := waitFor(node.Ref, "to have its Pod Security labels")
	if live == nil {
		if live, err = t.fetch(ctx, node.Ref); err != nil {
			return nil, err
		}
		wait.again = unwatched
	}
	if live != nil && order.Secured(node.PodSecurity, live.Labels, settled) {
		return nil, nil
	}
	if settled && !outcome.Applied {
		wait.message += ": " + outcome.Message
	}
	return wait, nil
}
