// Package works writes one Work for each target of a binding, and deletes the binding's other Works.
// It reads the hub, asks render.Plan what to do, and carries that out.
package works

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/stagedrollout"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/workwriter"
)

const (
	// retryNotSynced is the delay after a cache or the interpreter could not answer.
	retryNotSynced = time.Second
	// resyncWaiting is how often a binding that waits for another object is reconciled if no watch has queued it.
	// The watches cover the usual ends of a wait. This covers the rare ones, such as the deletion of a Namespace's policy.
	resyncWaiting = 10 * time.Second
)

// Controller reconciles both kinds of binding.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
	Outcomes  *hub.Outcomes
	// Autoscaled reports whether a propagated autoscaler scales a template.
	Autoscaled func(context.Context, names.Ref) (bool, error)
	Brake      removal.Brake

	writer   *workwriter.Writer
	rollouts *stagedrollout.Stepper
	removals *reviewer
	// dependencies has the places where each binding last looked for its dependencies.
	dependencies interests
	// awaited has the objects that each waiting binding waits for.
	awaited interests
	budgets budgets
	// created has the Works that a binding's last reconcile set out to create. The cache's index may not list them yet.
	created syncmap.Map[client.ObjectKey, []client.ObjectKey]
	// crdHashes has the TemplateHash of each crdVersion. crdWaits times the CRDs that workloads wait for.
	crdHashes *lru.Cache
	crdWaits  syncmap.Stopwatch[crdDelivery]
}

func (c *Controller) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	c.awaited.Remove(key)
	binding, err := hub.GetBinding(ctx, c.Hub.Client, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	works, err := c.worksOf(ctx, key)
	switch {
	case err != nil:
	case binding == nil:
		c.dependencies.Remove(key)
		c.budgets.forget(key)
		err = c.collect(ctx, key, works)
	case !binding.DeletionTimestamp.IsZero():
		err = c.finalize(ctx, binding, works)
	default:
		return c.sync(ctx, binding, works)
	}
	if registry.IsTransient(err) {
		return loop.RequeueAfter(retryNotSynced), nil
	}
	return reconcile.Result{}, err
}

// sync brings the Works of a binding in line with it.
func (c *Controller) sync(ctx context.Context, binding *hub.Binding, works map[string]*workv1alpha1.Work) (reconcile.Result, error) {
	key := client.ObjectKeyFromObject(binding)
	if err := c.initialize(ctx, binding); err != nil {
		return reconcile.Result{}, err
	}
	in, lookups, err := c.gather(ctx, binding, works)
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := lookups.declareDependencies(); err != nil {
		return reconcile.Result{}, err
	}
	due, err := c.stepRollout(ctx, in, lookups)
	if err != nil {
		return reconcile.Result{}, err
	}

	steps := render.Plan(in)
	for _, step := range steps.Purges {
		if _, err := c.carryOut(ctx, step); err != nil {
			return reconcile.Result{}, err
		}
	}
	targets := c.writeTargets(ctx, in, steps.Targets)
	delayed, removeErr := c.removeLeftovers(ctx, in, steps.Leftovers, targets.placed)
	if ctx.Err() != nil {
		return reconcile.Result{}, ctx.Err()
	}
	maps.Copy(targets.reasons, delayed)
	c.postReasons(in, steps.Targets, targets.reasons)
	if removeErr != nil && !loop.IsConflict(removeErr) {
		c.Events.Warning("CleanupWorkFailed", removeErr.Error(), hub.BindingObject(binding))
	}

	var delays []time.Duration
	if !due.IsZero() {
		delays = append(delays, due.Sub(c.Hub.Clock.Now()))
	}
	if targets.notSynced || in.Blocked.Is(render.ReasonNotSynced) {
		delays = append(delays, retryNotSynced)
	}
	if lookups.delaysRollout || slices.ContainsFunc(slices.Concat(steps.Purges, steps.Targets, steps.Leftovers), waitsForOthers) {
		delays = append(delays, resyncWaiting)
	} else {
		c.awaited.Remove(key)
	}
	err = errors.Join(removeErr, targets.err, c.deleteIfVacated(ctx, binding, works))
	if len(delays) == 0 {
		return reconcile.Result{}, err
	}
	return loop.RequeueAfter(slices.Min(delays)), err
}

// postReasons tells the status controller why Works lack what the binding asks for, unless a cache could not answer.
// It does so even while the binding is behind its template. That can last, and the reasons stored before a restart would stay as long.
func (c *Controller) postReasons(in *render.Input, targets []render.Step, reasons map[string]string) {
	if in.Blocked.Is(render.ReasonNotSynced) || in.Blocked.Is(render.ReasonCatchingUp) && in.Template == nil {
		return
	}
	key := client.ObjectKeyFromObject(in.Binding)
	last, _ := c.Outcomes.Unwritten.Get(key)
	for _, step := range targets {
		switch {
		case !step.Blocked.Is(render.ReasonCatchingUp) || reasons[step.Member] != "":
		// Nothing new has been tried for this member, so its last reason still holds.
		case last.UID == in.Binding.UID && last.Reasons[step.Member] != "":
			reasons[step.Member] = last.Reasons[step.Member]
		// After a restart that reason is lost, but the outdated Work must not count as applied.
		case last.UID != in.Binding.UID && step.Stored != nil:
			reasons[step.Member] = step.Blocked.Message
		}
	}
	c.Outcomes.Unwritten.Set(key, hub.Unwritten{UID: in.Binding.UID, Reasons: reasons})
}

// initialize gives a binding that a person wrote its ID and its finalizer.
func (c *Controller) initialize(ctx context.Context, binding *hub.Binding) error {
	changed := controllerutil.AddFinalizer(binding, names.FinalizerOf(binding))
	if label := names.BindingIDLabel(binding); binding.Labels[label] == "" {
		names.Label(binding, label, string(binding.UID))
		changed = true
	}
	if !changed {
		return nil
	}
	return c.Hub.Client.Update(ctx, hub.BindingObject(binding))
}

// stepRollout moves the object's rollout on, if it has one, and records the result in the input.
// due is when the rollout next has to be looked at, or zero. The only error that it returns is a conflict.
func (c *Controller) stepRollout(ctx context.Context, in *render.Input, lookups *lookups) (due time.Time, err error) {
	if in.Blocked != nil {
		return due, nil
	}
	unwritten, _ := c.Outcomes.Unwritten.Get(client.ObjectKeyFromObject(in.Binding))
	result, err := c.rollouts.Step(ctx, stagedrollout.Request{Input: in, Unwritten: unwritten.Reasons, Prerequisite: lookups.delayingRollout})
	if loop.IsConflict(err) {
		return due, err
	}
	in.Rollout, in.Blocked = result.Rollout, result.Blocked
	if err != nil {
		// It is not known which revision each member may have, so none can be given anything.
		in.Blocked = blockedBy(render.ReasonFailed, err)
	}
	return result.Due, nil
}

// blockedBy turns an error into the reason that is reported for it.
func blockedBy(reason names.BlockedReason, err error) *names.Blocked {
	if registry.IsTransient(err) {
		reason = render.ReasonNotSynced
	}
	return &names.Blocked{Reason: reason, Message: err.Error()}
}

// waitsForOthers reports whether a step waits for a change that does not queue its binding unless the binding has asked for that.
func waitsForOthers(step render.Step) bool {
	return slices.ContainsFunc([]names.BlockedReason{
		render.ReasonPurging, render.ReasonReplacementPaused, render.ReasonAutoscaler, render.ReasonPrerequisite, render.ReasonPrerequisiteRollout,
	}, step.Blocked.Is)
}
