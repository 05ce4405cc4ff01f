// Package policy gives each propagation policy its ID and finalizer, and holds a deleted one until its claims are released.
package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

const (
	// crdGrace is how long a policy may name a kind that is not served before it gets a warning. Its CRD may be applied along with it.
	crdGrace = 3 * time.Second
	// releaseGrace is how long a deleted policy waits for its marks to come off before it gets a warning.
	releaseGrace = 3 * time.Second
	// releaseDebounce lets one reconcile cover many marks that come off together.
	releaseDebounce = 100 * time.Millisecond
)

// Controller reconciles both kinds of policy.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("policy", 4, c.Hub.Clock)
	// A deleted policy is enqueued when something loses its mark. Its requeue covers the rarer ways in which the wait ends, such as a deletion.
	released := func(before, after metav1.Object) {
		if mark := claim.MarkOn(before); mark.Held() && claim.MarkOn(after) != mark {
			queue.EnqueueAfter(releaseDebounce, mark.Policy)
		}
	}
	c.Templates.Listen(func(change dynamiccache.Change) {
		if change.Old != nil && change.New != nil {
			released(change.Old, change.New)
		}
	})
	return queue.Runner(c.reconcile), errors.Join(
		c.Hub.Policies.Watch(ctx, func(e loop.Event[*claim.Policy]) { queue.EnqueueEvent(e.Initial, client.ObjectKeyFromObject(e.Object)) }),
		c.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			if e.Old != nil && e.New != nil {
				released(e.Old, e.New)
			}
		}))
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	policy, err := hub.GetPolicy(ctx, c.Hub.Client, key)
	if policy == nil {
		return reconcile.Result{}, err
	}
	before := policy.DeepCopy()
	finalizer := names.PolicyFinalizer
	if key.Namespace == "" {
		finalizer = names.ClusterPolicyFinalizer
	}

	if policy.DeletionTimestamp.IsZero() {
		mark := claim.MarkFor(policy)
		// A new policy is recognised by its ID. One that was made from another's YAML has the finalizer and that one's version already.
		if policy.Labels[mark.IDLabel()] != mark.ID && policy.Generation == 1 && claim.Lazy(policy) {
			names.Annotate(policy, v1alpha1.CreatedVersionAnnotation, policy.ResourceVersion)
		}
		controllerutil.AddFinalizer(policy, finalizer)
		names.Label(policy, mark.IDLabel(), mark.ID)
	} else {
		if result, err := c.awaitRelease(ctx, policy); err != nil || !result.IsZero() {
			return result, err
		}
		controllerutil.RemoveFinalizer(policy, finalizer)
	}
	if !loop.SameMetadata(before, policy) {
		// This is a patch, because an update would rewrite the user's spec as our Go type encodes it.
		patch := client.MergeFromWithOptions(hub.PolicyObject(before), client.MergeFromWithOptimisticLock{})
		return reconcile.Result{}, client.IgnoreNotFound(c.Hub.Client.Patch(ctx, hub.PolicyObject(policy), patch))
	}
	return c.reportIdleSelectors(policy)
}

// awaitRelease requeues until nothing has a deleted policy's marks.
func (c *Controller) awaitRelease(ctx context.Context, policy *claim.Policy) (reconcile.Result, error) {
	bindings, err := c.Hub.Bindings.ClaimedBy(ctx, client.ObjectKeyFromObject(policy))
	if err != nil {
		return reconcile.Result{}, err
	}
	var marked []string
	for _, binding := range bindings {
		if !binding.DeletionTimestamp.IsZero() || policy.Namespace != "" && policy.Namespace != binding.Namespace {
			continue
		}
		// Anyone can mark a binding that was written by hand, and such marks may never come off.
		switch own, err := c.Hub.Bindings.IsPrimary(ctx, binding); {
		case err != nil:
			return reconcile.Result{}, err
		case own:
			marked = append(marked, "the binding of "+names.TemplateOf(binding.Spec.Resource).String())
		}
	}
	for _, template := range c.Templates.SelectedBy(policy) {
		block := claim.OwnBlock(template)
		if claim.MarkOn(template) == claim.MarkFor(policy) && !claim.Copied(template) || block != nil && block.Policy == policy.UID {
			marked = append(marked, template.Ref.String())
		}
	}
	if len(marked) == 0 {
		return reconcile.Result{}, nil
	}
	// While deliveries are queued, the marks are probably just waiting their turn.
	if c.Hub.Clock.Since(policy.DeletionTimestamp.Time) >= releaseGrace && c.Hub.Deliveries.Total() == 0 {
		message := fmt.Sprintf("Its deletion waits for its marks to come off %s: see that object's events", slices.Min(marked))
		c.Events.Warning("ReleasePending", message, hub.PolicyObject(policy))
	}
	return loop.RequeueAfter(time.Second), nil
}

func (c *Controller) reportIdleSelectors(policy *claim.Policy) (reconcile.Result, error) {
	for _, selector := range policy.Spec.ResourceSelectors {
		err := c.checkSelector(policy, selector)
		if err == nil {
			continue
		}
		if wait := crdGrace - c.Hub.Clock.Since(policy.CreationTimestamp.Time); wait > 0 {
			return loop.RequeueAfter(wait), nil
		}
		c.Events.Warning("SelectorMatchesNothing", fmt.Sprintf("The selector for %s %s matches nothing: %v", selector.APIVersion, selector.Kind, err), hub.PolicyObject(policy))
	}
	return reconcile.Result{}, nil
}

// checkSelector says why a selector cannot match, whatever objects are made.
func (c *Controller) checkSelector(policy *claim.Policy, selector policyv1alpha1.ResourceSelector) error {
	selected := claim.Selected(policy, selector)
	kind, err := c.Templates.Kind(selected.GroupKind())
	served := c.Templates.Versions(selected.GroupKind())
	switch {
	case err != nil:
		return err
	case !slices.Contains(served, schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind).Version):
		return fmt.Errorf("the hub serves it only as %v", served)
	case !kind.Namespaced && policy.Namespace != "":
		return errors.New("the kind is cluster-scoped: use a ClusterPropagationPolicy")
	case !kind.Namespaced && selected.Namespace != "":
		return errors.New("the kind is cluster-scoped: leave the namespace out")
	case names.Reserved(selected.Namespace):
		return fmt.Errorf("the namespace %s belongs to the control plane: use another", selected.Namespace)
	}
	return nil
}
