package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// recordApply stores the outcome of applying a Work, and decides when to reconcile it again.
func (c *controller) recordApply(ctx context.Context, work *workv1alpha1.Work, result applyResult) (next reconcile.Result, err error) {
	wait := result.wait()
	if wait == nil {
		c.ordering.waiters.Remove(work.Name)
	}
	outcome := outcomeOf(work, result.problems)
	outcome.Drifted, next.RequeueAfter = c.drifts.condition(work, result.wanted)
	failure := errors.Join(result.errs...)
	var backoffs []string
	for _, block := range result.blockedBy(reasonDriftBackoff) {
		backoffs = append(backoffs, block.message)
	}
	switch {
	case len(result.blockedBy(reasonSettling)) > 0, failure != nil && inconclusive(ctx, c.member, failure):
		return loop.RequeueAfter(time.Second), nil
	case failure != nil || len(backoffs) > 0:
		outcome.Waits, outcome.Reason, outcome.Message = false, names.ReasonAppliedFailed, oneLine(failure, backoffs...)
		if result.recreated {
			outcome.Reason = names.ReasonReCreateFailed
		}
		if failure != nil {
			// Only the text is returned, so that the queue does not take a Conflict in the member for one on the hub.
			next, err = reconcile.Result{}, errors.New(outcome.Message)
		}
	case wait != nil:
		next.RequeueAfter = wait.retryAfter
	case result.none():
		outcome.Applied, outcome.Reason, outcome.Message = true, names.ReasonAppliedSuccessful, "applied in the member"
		// Another reconcile follows a re-creation at once. It must not replace the reason before the Work's status shows it.
		if last, _ := c.member.Outcomes.Get(work.Name); result.recreated || last.Of(work) && last.Reason == names.ReasonReCreateSuccessful {
			outcome.Reason = names.ReasonReCreateSuccessful
		}
	}
	c.member.Outcomes.Set(work.Name, outcome)
	return next, err
}

// recordRemoval stores why a deleted Work still has objects in the member, and decides when to reconcile it again.
func (c *controller) recordRemoval(ctx context.Context, work *workv1alpha1.Work, left problems) (reconcile.Result, error) {
	const minRetry, maxRetry = 500 * time.Millisecond, 30 * time.Second
	m := c.member
	outcome, failure := outcomeOf(work, left), errors.Join(left.errs...)
	if inconclusive(ctx, m, failure) {
		return loop.RequeueAfter(minRetry), nil
	}
	if failure == nil {
		m.Outcomes.Set(work.Name, outcome)
		// Checking a Namespace lists every kind, so the checks become less frequent the longer the wait lasts.
		return loop.RequeueAfter(min(max(m.Clock.Since(work.DeletionTimestamp.Time)/4, minRetry), maxRetry)), nil
	}
	outcome.Waits, outcome.Reason, outcome.Message = false, names.ReasonDeleteFailed, oneLine(failure)
	m.Outcomes.Set(work.Name, outcome)
	m.Hub.Events.Warning("SyncFailed", fmt.Sprintf("In %s: %s", m.Name, outcome.Message), work)
	return reconcile.Result{}, errors.New(outcome.Message)
}

// outcomeOf describes what blocks a Work. A pause is reported first, then a wait for other objects, then a suspension.
func outcomeOf(work *workv1alpha1.Work, p problems) member.Outcome {
	outcome := member.Outcome{UID: work.UID, Generation: work.Generation}
	paused, wait, suspensions := p.blockedBy(reasonPaused), p.wait(), p.blockedBy(reasonSuspended)
	for _, block := range paused {
		outcome.Held = append(outcome.Held, block.change)
	}
	switch {
	case len(paused) > 0:
		outcome.Waits, outcome.Reason, outcome.Message = true, string(reasonPaused), oneLine(nil, paused[0].message)
		if len(paused) > 1 {
			outcome.Message += fmt.Sprintf(", and change %d more", len(paused)-1)
		}
	case wait != nil:
		outcome.Waits, outcome.Reason, outcome.Message = true, string(wait.reason), oneLine(nil, wait.message)
	case len(suspensions) > 0:
		outcome.Reason, outcome.Message = string(reasonSuspended), suspensions[0].message
	}
	return outcome
}

// inconclusive reports whether an error says nothing about the Work, and so must not replace the Work's last outcome.
func inconclusive(ctx context.Context, m *member.Member, err error) bool {
	return registry.IsTransient(err) || errors.Is(err, member.ErrPaused) || !m.Online() || errors.Is(ctx.Err(), context.Canceled)
}

// oneLine joins an error, which may be nil, and further messages into the message of a condition.
func oneLine(err error, messages ...string) string {
	if err != nil {
		messages = append([]string{err.Error()}, messages...)
	}
	return events.Clip(strings.ReplaceAll(strings.Join(messages, "; "), "\n", "; "))
}
