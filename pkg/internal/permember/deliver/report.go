package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

// setbacks is what kept a Work's objects from being written, sorted by what is to be done about it.
type setbacks struct {
	failed    []error
	held      []v1alpha1.HeldChange
	waits     []*awaiting
	suspended bool
}

func sortOut(problems []error) (s setbacks) {
	for _, err := range problems {
		if change, ok := errors.AsType[held](err); ok {
			s.held = append(s.held, v1alpha1.HeldChange(change))
		} else if wait, ok := errors.AsType[*awaiting](err); ok {
			s.waits = append(s.waits, &awaiting{reason: wait.reason, message: err.Error(), again: wait.again})
		} else if errors.Is(err, errSuspended) {
			s.suspended = true
		} else {
			s.failed = append(s.failed, err)
		}
	}
	return s
}

// putOff fills in the outcome of a Work that has not failed, and reports whether it is held back at all.
func (s setbacks) putOff(outcome *member.Outcome) bool {
	switch wait := together(s.waits); {
	case len(s.held) > 0:
		outcome.Waits, outcome.Reason, outcome.Message = true, "Paused", oneLine(held(s.held[0]))
		if more := len(s.held) - 1; more > 0 {
			outcome.Message += fmt.Sprintf(", and change %d more", more)
		}
	case wait != nil:
		outcome.Waits, outcome.Reason, outcome.Message = true, wait.reason, oneLine(wait)
	case s.suspended:
		outcome.Reason, outcome.Message = "SuspendDispatching", errSuspended.Error()
	default:
		return false
	}
	return true
}

func (d deliverer) report(ctx context.Context, work *workv1alpha1.Work, wanted sets.Set[names.Ref], recreated bool, problems []error) (err error) {
	s := sortOut(problems)
	outcome := member.Outcome{UID: work.UID, Generation: work.Generation, Held: s.held}
	last, _ := d.Outcomes.Get(work.Name)
	if len(s.waits) == 0 {
		d.waiters.forget(work.Name)
	}
	var again time.Duration
	outcome.Drifted, again = d.drifts.condition(work, wanted)
	switch failure := errors.Join(s.failed...); {
	case failure != nil && d.inconclusive(ctx, failure):
		return requeue(time.Second)
	case failure != nil:
		outcome.Reason, outcome.Message = "AppliedFailed", oneLine(failure)
		if recreated {
			outcome.Reason = "ReCreateFailed"
		}
		// Flattened, so that the member's Conflict is retried with back-off and not as a race on the hub.
		if slices.ContainsFunc(s.failed, func(err error) bool { return !errors.As(err, new(fight)) }) {
			err = errors.New(outcome.Message)
		}
	case s.putOff(&outcome):
		if wait := together(s.waits); wait != nil {
			err = requeue(wait.again)
		}
	default:
		outcome.Applied, outcome.Reason, outcome.Message = true, "AppliedSuccessful", "applied in the member"
		// The check that follows a re-creation must not replace its outcome before the Work's status has it.
		if recreated || last.Of(work) && last.Reason == "ReCreateSuccessful" {
			outcome.Reason = "ReCreateSuccessful"
		}
	}
	d.Outcomes.Set(work.Name, outcome)
	if err == nil && again > 0 {
		return requeue(again)
	}
	return err
}

func (d deliverer) reportUnremoved(ctx context.Context, work *workv1alpha1.Work, problems []error) error {
	s := sortOut(problems)
	outcome := member.Outcome{UID: work.UID, Generation: work.Generation, Held: s.held}
	failure := errors.Join(s.failed...)
	if d.inconclusive(ctx, failure) {
		return requeue(500 * time.Millisecond)
	}
	if failure == nil {
		s.putOff(&outcome)
		d.Outcomes.Set(work.Name, outcome)
		// A look at a Namespace lists every kind, so they get rarer as the wait goes on.
		return requeue(min(max(time.Since(work.DeletionTimestamp.Time)/4, 500*time.Millisecond), 30*time.Second))
	}
	outcome.Reason, outcome.Message = "DeleteFailed", oneLine(failure)
	d.Outcomes.Set(work.Name, outcome)
	d.Hub.Events.Warning("SyncFailed", fmt.Sprintf("In %s: %s", d.Name, outcome.Message), work)
	return errors.New(outcome.Message)
}

// inconclusive reports whether an error says nothing about the Work, and so should not replace its last outcome.
func (d deliverer) inconclusive(ctx context.Context, err error) bool {
	return rulebook.IsTransient(err) || errors.Is(err, errSettling) || errors.Is(err, member.ErrPaused) ||
		!d.Online() || errors.Is(ctx.Err(), context.Canceled)
}
