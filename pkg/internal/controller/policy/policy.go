// Package policy gives each propagation policy its ID and finalizer, and holds a deleted one until its claims are released.
package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/templates"
)

// crdGrace lets a CRD that was applied along with a policy be served before the policy is said to lack it.
const crdGrace = 3 * time.Second

// releaseGrace is how long a deleted policy's claims may take to go before it says that it waits for them.
const releaseGrace = 3 * time.Second

// Controller reconciles both kinds of policy.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("policy", 4, c.Hub.Clock)
	err := c.Hub.Policies.Watch(ctx, func(e loop.Event[*claim.Policy]) { queue.EnqueueEvent(e.Initial, client.ObjectKeyFromObject(e.Object)) })
	return queue.Runner(c.reconcile), err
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
		// By the ID, since a policy made from another's YAML comes with the finalizer and that one's version.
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
		// A patch, since an update would write our Go type's idea of the spec over the user's.
		patch := client.MergeFromWithOptions(hub.PolicyObject(before), client.MergeFromWithOptimisticLock{})
		return reconcile.Result{}, client.IgnoreNotFound(c.Hub.Client.Patch(ctx, hub.PolicyObject(policy), patch))
	}
	return c.reportIdleSelectors(policy)
}

// awaitRelease requeues until nothing carries a deleted policy's marks.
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
		// Anyone can have marked a binding that was written by hand, and its marks may never come off.
		switch own, err := c.Hub.Bindings.IsPrimary(ctx, binding); {
		case err != nil:
			return reconcile.Result{}, err
		case own:
			marked = append(marked, "the binding of "+names.TemplateOf(binding.Spec.Resource).String())
		}
	}
	for _, template := range c.Templates.SelectedBy(policy) {
		if claim.MarkOn(template) == claim.MarkFor(policy) && !claim.Copied(template) {
			marked = append(marked, template.Ref.String())
		}
	}
	switch {
	case len(marked) == 0:
		return reconcile.Result{}, nil
	case time.Since(policy.DeletionTimestamp.Time) < releaseGrace || c.Hub.Deliveries.Total() > 0:
		return loop.RequeueAfter(100 * time.Millisecond), nil
	}
	message := fmt.Sprintf("Its deletion waits for its marks to come off %s: see that object's events", slices.Min(marked))
	c.Events.Warning("ReleasePending", message, hub.PolicyObject(policy))
	return loop.RequeueAfter(time.Second), nil
}

func (c *Controller) reportIdleSelectors(policy *claim.Policy) (reconcile.Result, error) {
	for _, selector := range policy.Spec.ResourceSelectors {
		err := c.checkSelector(policy, selector)
		if err == nil {
			continue
		}
		if wait := crdGrace - time.Since(policy.CreationTimestamp.Time); wait > 0 {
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
