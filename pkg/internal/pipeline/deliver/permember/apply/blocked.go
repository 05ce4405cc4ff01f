package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
)

// These reasons appear in a Work's Applied condition.
const (
	reasonPaused            names.BlockedReason = "Paused"
	reasonSuspended         names.BlockedReason = names.ReasonSuspendDispatching
	reasonDependencyWaiting names.BlockedReason = names.ReasonDependencyWaiting
	reasonDependencyMissing names.BlockedReason = names.ReasonDependencyMissing
	reasonDependencyCycle   names.BlockedReason = names.ReasonDependencyCycle
	reasonDeleteWaiting     names.BlockedReason = names.ReasonDeleteWaiting
)

const (
	// reasonDriftBackoff delays the repair of an object that something in the member keeps changing. It is reported as a failure.
	reasonDriftBackoff names.BlockedReason = "DriftBackoff"
	// reasonSettling delays a new version for settlePeriod. It is too short to be reported.
	reasonSettling names.BlockedReason = "Settling"
)

// blocked says why an object may not be written yet, although nothing has failed. A nil pointer means that it may be.
type blocked struct {
	reason  names.BlockedReason
	message string
	// retryAfter is set if no watch will report the end of the wait.
	retryAfter time.Duration
	// change is the write that a pause holds back.
	change v1alpha1.HeldChange
}

func (b *blocked) is(reasons ...names.BlockedReason) bool {
	return b != nil && slices.Contains(reasons, b.reason)
}

func (b *blocked) waitsForObject() bool {
	return b.is(reasonDependencyWaiting, reasonDependencyMissing, reasonDependencyCycle, reasonDeleteWaiting)
}

func blockedf(reason names.BlockedReason, format string, args ...any) *blocked {
	return &blocked{reason: reason, message: fmt.Sprintf(format, args...)}
}

func blockedBySuspension() *blocked {
	return blockedf(reasonSuspended, "dispatching is suspended, and the member does not have this version")
}

func blockedByPause(action string, ref names.Ref, detail string) *blocked {
	block := blockedf(reasonPaused, "the member is paused, and resuming it will %s %s", action, ref)
	block.change = v1alpha1.HeldChange{Action: action, Object: ref.String(), Detail: events.Clip(detail)}
	return block
}

// waitFor returns nil if what is empty.
func waitFor(ref names.Ref, what string) *blocked {
	if what == "" {
		return nil
	}
	return blockedf(reasonDependencyWaiting, "waiting for %s %s", ref, what)
}

// joinWaits combines waits for other objects into one that names them all. It returns nil if there are none.
func joinWaits(waits []*blocked) *blocked {
	if len(waits) == 0 {
		return nil
	}
	all := &blocked{reason: reasonDependencyWaiting, retryAfter: resyncInterval}
	var messages []string
	for _, wait := range waits {
		// Any other reason says more than a plain wait.
		if all.reason == reasonDependencyWaiting {
			all.reason = wait.reason
		}
		all.retryAfter = min(all.retryAfter, cmp.Or(wait.retryAfter, resyncInterval))
		messages = append(messages, wait.message)
	}
	all.message = strings.Join(messages, "; ")
	return all
}

// problems collects what kept several objects from being written.
type problems struct {
	errs   []error
	blocks []*blocked
}

func (p *problems) add(block *blocked, err error) {
	switch {
	case err != nil:
		p.errs = append(p.errs, err)
	case block != nil:
		p.blocks = append(p.blocks, block)
	}
}

func (p *problems) none() bool { return len(p.errs) == 0 && len(p.blocks) == 0 }

// onlyPaused reports whether nothing other than a pause is in the way.
func (p *problems) onlyPaused() bool {
	return len(p.errs) == 0 && len(p.blockedBy(reasonPaused)) == len(p.blocks)
}

func (p *problems) blockedBy(reason names.BlockedReason) []*blocked {
	return slices.DeleteFunc(slices.Clone(p.blocks), func(b *blocked) bool { return !b.is(reason) })
}

// wait combines the waits for other objects, or returns nil.
func (p *problems) wait() *blocked {
	return joinWaits(slices.DeleteFunc(slices.Clone(p.blocks), func(b *blocked) bool { return !b.waitsForObject() }))
}
