package works

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// parallelWrites bounds the Works of one binding that are written at once.
const parallelWrites = 4

// targetResults is what became of the steps for a binding's targets.
type targetResults struct {
	// placed is false if a write to a member of the placement has failed.
	placed bool
	// reasons says, by member, why a Work lacks what the binding asks for.
	reasons map[string]string
	// notSynced is set if a step has to be tried again shortly.
	notSynced bool
	err       error
}

// writeTargets carries out the steps for a binding's targets, and records the events about them.
func (c *Controller) writeTargets(ctx context.Context, in *render.Input, steps []render.Step) targetResults {
	written, errs := make([]bool, len(steps)), make([]error, len(steps))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(steps), func(i int) { written[i], errs[i] = c.writeTarget(ctx, in, steps[i]) })
	if ctx.Err() != nil {
		return targetResults{}
	}

	results := targetResults{placed: true, reasons: map[string]string{}}
	binding, template, complete := hub.BindingObject(in.Binding), hub.TemplateSubject(in.Binding), true
	for i, step := range steps {
		why, err := step.Blocked, errs[i]
		if err != nil {
			why = blockedBy(render.ReasonFailed, err)
			results.placed = results.placed && !in.Binding.Spec.TargetContains(step.Member)
		}
		complete = complete && why == nil
		switch {
		case why == nil && written[i] && step.Copy != nil:
			c.writer.OverridesApplied(in.Template, step.Member, step.Copy.Overrides)
		case loop.IsConflict(err):
			results.err = cmp.Or(results.err, err)
		// CatchingUp and NotSynced are too short-lived to be worth reporting.
		case why == nil, why.Is(render.ReasonCatchingUp):
		case why.Is(render.ReasonNotSynced):
			results.notSynced = true
		case why.Is(render.ReasonOverrideFailed):
			// This message quotes no value, and redacting a short value would garble it.
			results.reasons[step.Member] = events.Clip(why.Message)
			c.writer.OverrideFailed(step.Member, why.Message, in.Template, binding)
		default:
			message := redact(in, why.Message)
			results.reasons[step.Member] = events.Clip(message)
			if why.Is(render.ReasonFailed) || why.Is(render.ReasonLoadFailed) {
				results.err = errors.New(message)
				c.Events.Warning("SyncWorkFailed", message, binding, template)
			}
		}
	}
	if complete && slices.Contains(written, true) {
		c.Events.Success("SyncWorkSucceed", "Wrote its Works", binding, template)
	}
	return results
}

// writeTarget carries out one step. If the hub refuses the new content, the Work still gets the binding's settings.
func (c *Controller) writeTarget(ctx context.Context, in *render.Input, step render.Step) (written bool, err error) {
	written, err = c.carryOut(ctx, step)
	if err == nil || step.Copy == nil || loop.IsConflict(err) {
		return written, err
	}
	if _, bound := names.BindingOf(step.Stored); bound {
		_, settingsErr := c.carryOut(ctx, in.Settings(step.Member, step.Stored))
		err = cmp.Or(settingsErr, err)
	}
	return false, err
}

// removeLeftovers carries out the steps for the members that are no longer targets. placed says whether the writes to the
// placement have succeeded. delayed says, by member, why the reviewer keeps a copy that could otherwise go.
func (c *Controller) removeLeftovers(ctx context.Context, in *render.Input, steps []render.Step, placed bool) (delayed map[string]string, err error) {
	delayed = map[string]string{}
	for _, step := range steps {
		state := in.Members[step.Member]
		allowed := placed || !step.NeedsTargets
		if allowed && step.NeedsReview {
			answer := c.removals.ask(in.Binding, step.Member, state)
			allowed = answer.granted
			if answer.why != "" {
				delayed[step.Member] = answer.why
			}
		}
		if !allowed {
			step = in.Settings(step.Member, state.Work)
		}
		if _, err := c.carryOut(ctx, step); err != nil {
			return delayed, err
		}
	}
	return delayed, nil
}

// carryOut makes the writes of one step. If they succeed, it returns the step's own error.
func (c *Controller) carryOut(ctx context.Context, step render.Step) (written bool, err error) {
	switch step.Action {
	case render.Leave:
	case render.Write:
		written, err = c.writer.Write(ctx, step.Stored, step.Work)
		if !step.Stored.DeletionTimestamp.IsZero() {
			err = client.IgnoreNotFound(err)
		}
	case render.Remove:
		err = client.IgnoreNotFound(c.remove(ctx, step))
	case render.Abandon:
		err = hub.AbandonWorks(ctx, c.Hub.Client, []*workv1alpha1.Work{step.Stored})
	}
	return written, cmp.Or(err, step.Err)
}

// remove records on a Work why it goes, and then deletes it.
func (c *Controller) remove(ctx context.Context, step render.Step) error {
	work := step.Stored
	if _, err := hub.StoreWork(ctx, c.Hub.Client, work, step.Work); err != nil {
		return err
	}
	// If the placement has come back before the record was written, it may already count on this copy. If it comes back later, it sees the record.
	if step.Work.Annotations[v1alpha1.WithdrawAnnotation] != "" {
		key, _ := names.BindingOf(work)
		binding, err := hub.GetBinding(ctx, c.Hub.Client, key)
		if err != nil || binding != nil && binding.DeletionTimestamp.IsZero() && names.IsTarget(&binding.Spec, step.Member) {
			return err
		}
	}
	if err := c.Hub.Client.Delete(ctx, work, client.Preconditions{UID: &work.UID}); err != nil {
		return fmt.Errorf("deleting the Work %s/%s: %w", work.Namespace, work.Name, err)
	}
	return nil
}

// redact removes a Secret's data from a message.
func redact(in *render.Input, message string) string {
	if in.Template == nil {
		return message
	}
	return interpreter.Redact(message, in.Template)
}
