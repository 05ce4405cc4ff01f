package apply

import (
	"context"
	"errors"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// checkNamespace refuses an object that would be outside its binding's namespace, as when the member defines its kind with another scope.
func checkNamespace(work *workv1alpha1.Work, ref names.Ref) error {
	if binding, _ := names.BindingOf(work); binding.Namespace != "" && binding.Namespace != ref.Namespace {
		return fmt.Errorf("it is from the namespace %s, and in the member it would be outside that: give its kind the same scope there as on the hub", binding.Namespace)
	}
	return nil
}

// mayDelayDeletion reports whether a prerequisite's deletion waits for a dependent that the given Work holds. If not, it sends a warning.
func (c *dependencyCheck) mayDelayDeletion(prerequisite *dynamiccache.Object, dependent names.Ref, work *workv1alpha1.Work) bool {
	if work.Annotations[v1alpha1.TenantAnnotation] == "" || order.MayHold(dependent, prerequisite.Ref, prerequisite.Annotations) {
		return true
	}
	c.member.Hub.Events.Warning("DependentIgnored", fmt.Sprintf("In %s: the deletion of %s does not wait for %s, whose namespace its annotation %s does not list",
		c.member.Name, prerequisite.Ref, dependent, v1alpha1.OutlastsAnnotation), c.work)
	return false
}

// awaitPodSecurity waits until an object's Namespace has its Pod Security labels. It keeps waiting if the Namespace's delivery fails.
func (c *dependencyCheck) awaitPodSecurity(ctx context.Context, ref names.Ref) (*blocked, error) {
	if ref.Namespace == "" || !order.MayMakePods(ref.GroupKind()) {
		return nil, nil
	}
	node, _ := c.nodeOf(names.NewRef(interpreter.Namespace, "", ref.Namespace))
	if node.PodSecurity == nil {
		return nil, nil
	}
	// The outcome is read first, so that the Namespace is at least as new as the apply that the outcome describes.
	outcome, current := c.outcome(node)
	finished := current && !outcome.Waits
	live, _, err := c.copyOf(ctx, node)
	if errors.Is(err, dynamiccache.ErrNotSynced) {
		return nil, err
	}
	wait := waitFor(node.Ref, "to have its Pod Security labels")
	if live == nil {
		if live, err = c.fetch(ctx, node.Ref); err != nil {
			return nil, err
		}
		wait.retryAfter = pollInterval
	}
	if live != nil && order.Secured(node.PodSecurity, live.Labels, finished) {
		return nil, nil
	}
	if finished && !outcome.Applied {
		wait.message += ": " + outcome.Message
	}
	return wait, nil
}
