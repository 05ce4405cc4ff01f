// Package binding claims each template for a policy, and writes its binding, already scheduled.
package binding

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/keymutex"

	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/booking"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/templates"
)

// Controller reconciles templates.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
	Outcomes  *hub.Outcomes
	// EvictionRate is how many objects failover and failback may move in a second.
	EvictionRate float64
	// EvictionSettlePeriod and FailureThreshold are bind.World's.
	EvictionSettlePeriod, FailureThreshold time.Duration

	started time.Time
	turns   *turns
	queue   *loop.Loop[names.Ref]
	book    *booking.Cache
	// rounds calls those that wait in line.
	rounds *loop.Loop[struct{}]
	line   line
	// prioritised is set once any policy has had a schedulePriority.
	prioritised atomic.Bool
	// grouped has a lock for each namespace's workload affinity groups.
	grouped keymutex.KeyMutex

	overlooked *overlooked
	// deleted has the UID of each template that was seen to go, until its binding has too.
	deleted    ledger.Map[names.Ref, types.UID]
	collecting ledger.Stopwatch[names.Ref]
}

// subject is one template and what has been learnt of it so far.
type subject struct {
	bind.Subject
	ref  names.Ref
	kind *mirror.Kind
	// template is nil if it does not exist, or cannot be read.
	template *mirror.Object
	// unread is set while the first list of its kind is on its way.
	unread bool
	// stored is the binding on the hub and want what it should be. Either may be nil.
	stored, want *hub.Binding
	// freeName is the name for a new binding.
	freeName string
	// salt is for a Secret's hash.
	salt string
	// waits is set if it is to be tried again, by priority, when a member has more room.
	waits    bool
	priority int64
}

func (c *Controller) reconcile(ctx context.Context, ref names.Ref) error {
	s, ticket := &subject{ref: ref}, c.line.enter()
	began := time.Now()
	err := c.sync(ctx, s)
	if errors.Is(err, errNotItsTurn) {
		c.queue.RecheckAfter(50*time.Millisecond, s.priority, ref)
		return nil
	}
	if !loop.IsConflict(err) && !s.unread {
		c.Outcomes.Replans.Placed(ref, began)
	} else if s.unread && c.Outcomes.Replans.Pending(ref, began) {
		c.queue.EnqueueAfter(time.Second, ref) // The list will not queue a template that is not in it.
	}
	if c.line.leave(ref, ticket, s.waits, s.priority) {
		c.rounds.EnqueueAfter(roundEvery, struct{}{})
	}
	return err
}

func (c *Controller) sync(ctx context.Context, s *subject) (err error) {
	if s.stored, s.freeName, err = hub.FindBinding(ctx, c.Hub.Client, s.ref); err != nil {
		return err
	}
	s.want = s.stored.DeepCopy()
	var unread error
	s.kind, s.template, unread = c.Templates.Get(ctx, s.ref)
	s.unread = rulebook.IsTransient(unread)
	switch job := s.ref.GroupKind() == interpret.Job; {
	case s.template == nil:
		// A Job that cannot be read may have finished, or have shared out its completions.
		s.Finished = job && unread != nil
	case job:
		s.Subject = bind.SubjectOf(s.template.Unpack(), s.Rule)
	default:
		s.Labels = s.template.Labels
	}

	// Whatever fails on the way, a binding still lets go of a deleted policy and of members that leave.
	var claimErr error
	if s.template != nil {
		if claimErr = c.claim(ctx, s); errors.Is(claimErr, errPolicyStale) {
			return nil
		}
	}
	err = errors.Join(claimErr, c.dropDeadClaim(ctx, s.want), c.placeAndStore(ctx, s), c.placeHandWritten(ctx, s))
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil
	case rulebook.IsTransient(err):
		return requeue(time.Second)
	case err != nil:
		if s.template != nil && !loop.IsConflict(err) && !errors.Is(err, errNotItsTurn) {
			c.Events.Warning("ApplyPolicyFailed", err.Error(), s.template.Unpack())
		}
		return err
	}
	return c.collect(ctx, s, unread)
}
