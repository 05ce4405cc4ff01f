// Package customization keeps the hub's interpreter rules up to date. It also records events on a ResourceInterpreterCustomization
// for the problems that admission cannot find: a script that does not compile, or that will never run.
package customization

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

const (
	// remindAfter is how often a warning is repeated, because the hub deletes events after an hour.
	remindAfter = 30 * time.Minute
	// discoveredWithin is how long the hub's discovery takes to show a CRD's change.
	discoveredWithin = 3 * time.Second
)

// Controller reconciles customizations by name.
type Controller struct {
	Hub    *hub.View
	Events *events.Recorder
	Kinds  *discovery.Catalog
	// missing times the customizations whose target the hub does not serve. The warning waits, as the CRD is often applied together with them.
	missing syncmap.Stopwatch[string]
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("customization", 2, c.Hub.Clock)
	// When a kind's rule changes, another customization may now hide a script, or the hub may now serve the target.
	c.Hub.Rules.Listen(func(kind schema.GroupKind) {
		var list configv1alpha1.ResourceInterpreterCustomizationList
		_ = c.Hub.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
		for i := range list.Items {
			if registry.Target(&list.Items[i]).GroupKind() == kind {
				queue.Enqueue(list.Items[i].Name)
			}
		}
	})
	// The registry first reads the caches once they have synced, so initial events need no reload.
	return queue.Runner(c.reconcile), errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &apiextensionsv1.CustomResourceDefinition{}, func(e loop.Event[*apiextensionsv1.CustomResourceDefinition]) {
			if !e.Initial && e.Edited() {
				c.Hub.Rules.Reload(ctx)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &registry.Customization{}, func(e loop.Event[*registry.Customization]) {
			if !e.Initial {
				c.Hub.Rules.Reload(ctx)
			}
			queue.EnqueueEvent(e.Initial, e.Object.Name)
		}))
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	var customization registry.Customization
	if err := c.Hub.Cache.Get(ctx, client.ObjectKey{Name: name}, &customization); err != nil {
		c.missing.Stop(name, c.Hub.Clock.Now())
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	sources, err := c.Hub.Rules.Sources(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	var again reconcile.Result
	warn := func(reason string, problem error) {
		c.Events.Warning(reason, problem.Error(), &customization)
		again = loop.RequeueAfter(remindAfter)
	}
	for _, script := range interpreter.Scripts(&customization) {
		if err := registry.Check(ctx, script); err != nil {
			warn("InvalidScript", err)
		}
	}
	for _, problem := range sources.Unused(name) {
		warn("ScriptNotUsed", problem)
	}
	problem := c.checkTarget(registry.Target(&customization), sources)
	if problem == nil {
		c.missing.Stop(name, c.Hub.Clock.Now())
	} else if left := discoveredWithin - c.missing.Start(name, c.Hub.Clock.Now()); left > 0 {
		return loop.RequeueAfter(min(left, time.Second)), nil
	} else {
		warn("TargetNotUsed", problem)
	}
	return again, nil
}

// checkTarget fails for a target that no template can have. Templates are read in the version that the hub prefers.
func (c *Controller) checkTarget(target schema.GroupVersionKind, sources registry.Sources) error {
	kinds := c.Kinds.Latest()
	served := kinds.Kinds[target.GroupKind()]
	switch {
	case slices.Contains(kinds.Failed, target.GroupVersion()):
	case len(served) == 0:
		return fmt.Errorf("the hub does not serve %s, so no template uses this: install its CRD, or correct spec.target", target.GroupKind())
	case sources.EffectiveTarget(served[0].GroupVersionKind()) != target:
		return fmt.Errorf("templates of %s are read as %s, so none uses this: set spec.target.apiVersion to that", target.GroupKind(), served[0].GroupVersion())
	}
	return nil
}
