// Package policy gives each propagation policy its ID and finalizer, and holds a deleted one until its claims are released.
package policy

import (
	"context"
	"fmt"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/templates"
)

// crdGrace lets a CRD that was applied along with a policy be served before the policy is said to lack it.
const crdGrace = 3 * time.Second

// Controller reconciles both kinds of policy.
type Controller struct {
	Hub       *hub.View
	Templates *templates.Templates
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("policy", 4)
	err := c.Hub.WatchPolicies(ctx, func(e loop.Event[*claim.Policy]) { queue.Notice(e.Initial, client.ObjectKeyFromObject(e.Object)) })
	return queue.Runner(c.reconcile), err
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) error {
	policy, err := hub.GetPolicy(ctx, c.Hub.Client, key)
	if policy == nil {
		return err
	}
	before := policy.DeepCopy()
	finalizer := names.PolicyFinalizer
	if key.Namespace == "" {
		finalizer = names.ClusterPolicyFinalizer
	}

	if policy.DeletionTimestamp.IsZero() {
		if controllerutil.AddFinalizer(policy, finalizer) && policy.Generation == 1 && policy.Spec.ActivationPreference == policyv1alpha1.LazyActivation {
			render.Annotate(policy, v1alpha1.CreatedVersionAnnotation, policy.ResourceVersion)
		}
		mark := claim.MarkFor(policy)
		render.Label(policy, mark.IDLabel(), mark.ID)
	} else {
		bindings, err := c.Hub.BindingsClaimedBy(ctx, key)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(bindings, func(b *hub.Binding) bool { return b.DeletionTimestamp.IsZero() }) ||
			slices.ContainsFunc(c.Templates.SelectedBy(policy), func(t *mirror.Object) bool { return claim.MarkOn(t).Policy == key }) {
			return loop.After(100 * time.Millisecond)
		}
		controllerutil.RemoveFinalizer(policy, finalizer)
	}
	if !loop.SameMetadata(before, policy) {
		// A patch, since an update would write our Go type's idea of the spec over the user's.
		patch := client.MergeFromWithOptions(hub.PolicyObject(before), client.MergeFromWithOptimisticLock{})
		return client.IgnoreNotFound(c.Hub.Client.Patch(ctx, hub.PolicyObject(policy), patch))
	}
	return c.reportIdleSelectors(policy)
}

func (c *Controller) reportIdleSelectors(policy *claim.Policy) error {
	for _, selector := range policy.Spec.ResourceSelectors {
		kind := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind)
		_, err := c.Templates.Kind(kind.GroupKind())
		if served := c.Templates.Versions(kind.GroupKind()); err == nil && !slices.Contains(served, kind.Version) {
			err = fmt.Errorf("the hub serves it only as %v", served)
		}
		if err == nil {
			continue
		}
		if wait := crdGrace - time.Since(policy.CreationTimestamp.Time); wait > 0 {
			return loop.After(wait)
		}
		c.Hub.Events.Warning("SelectorMatchesNothing", fmt.Sprintf("The selector for %s %s matches nothing: %v", selector.APIVersion, selector.Kind, err), hub.PolicyObject(policy))
	}
	return nil
}
