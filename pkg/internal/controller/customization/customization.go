// Package customization keeps the hub's rules up to date, and says on a ResourceInterpreterCustomization
// what admission could not: that a script does not compile, or will never run.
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

	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

const (
	// remindAfter keeps a warning in sight, as the hub deletes events after an hour.
	remindAfter = 30 * time.Minute
	// discoveredWithin is how long the hub's discovery takes to show a CRD's change.
	discoveredWithin = 3 * time.Second
)

// Controller reconciles customizations by name.
type Controller struct {
	Hub    *hub.View
	Events *events.Recorder
	Kinds  *catalog.Catalog
	// missing has those whose target the hub does not serve. Its CRD is often applied in the same breath.
	missing ledger.Stopwatch[string]
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("customization", 2, c.Hub.Clock)
	// A sibling may have begun to hide a script, or the target to be served.
	c.Hub.Rules.Listen(func(kind schema.GroupKind) {
		var list configv1alpha1.ResourceInterpreterCustomizationList
		_ = c.Hub.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
		for i := range list.Items {
			if rulebook.Target(&list.Items[i]).GroupKind() == kind {
				queue.Enqueue(list.Items[i].Name)
			}
		}
	})
	// The Book reads the caches only once they are full, so it has what was there at the start.
	return queue.Runner(c.reconcile), errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &apiextensionsv1.CustomResourceDefinition{}, func(e loop.Event[*apiextensionsv1.CustomResourceDefinition]) {
			if !e.Initial && e.Edited() {
				c.Hub.Rules.Reload(ctx)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &rulebook.Customization{}, func(e loop.Event[*rulebook.Customization]) {
			if !e.Initial {
				c.Hub.Rules.Reload(ctx)
			}
			queue.EnqueueEvent(e.Initial, e.Object.Name)
		}))
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	var customization rulebook.Customization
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
	for _, script := range interpret.Scripts(&customization) {
		if err := rulebook.Check(ctx, script); err != nil {
			warn("InvalidScript", err)
		}
	}
	for _, problem := range sources.Unused(name) {
		warn("ScriptNotUsed", problem)
	}
	problem := c.checkTarget(rulebook.Target(&customization), sources)
	if problem == nil {
		c.missing.Stop(name, c.Hub.Clock.Now())
	} else if left := discoveredWithin - c.missing.Start(name, c.Hub.Clock.Now()); left > 0 {
		return loop.RequeueAfter(min(left, time.Second)), nil
	} else {
		warn("TargetNotUsed", problem)
	}
	return again, nil
}

// checkTarget finds a target that no template has: templates are read in the version that the hub prefers.
func (c *Controller) checkTarget(target schema.GroupVersionKind, sources rulebook.Sources) error {
	kinds := c.Kinds.Latest()
	served := kinds.Kinds[target.GroupKind()]
	switch {
	case slices.Contains(kinds.Failed, target.GroupVersion()):
	case len(served) == 0:
		return fmt.Errorf("the hub does not serve %s, so no template uses this: install its CRD, or correct spec.target", target.GroupKind())
	case sources.Lender(served[0].GroupVersionKind()) != target:
		return fmt.Errorf("templates of %s are read as %s, so none uses this: set spec.target.apiVersion to that", target.GroupKind(), served[0].GroupVersion())
	}
	return nil
}
