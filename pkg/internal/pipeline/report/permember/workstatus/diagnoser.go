package workstatus

import (
	"context"
	"errors"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/diagnosis"
)

const (
	// patience is how long a copy may be unwell before its diagnosis may cost the member a request. Most rollouts end sooner.
	patience = 15 * time.Second
	// relapseTime is how long a crash loop is remembered while its copy is healthy. A container with no probe is ready until it exits.
	relapseTime = time.Minute
)

// diagnoser finds the causes that a copy's own status does not give. It has its own loop, so that no status waits for it.
type diagnoser struct {
	member *member.Member
	queue  *loop.Loop[names.Ref]
	// report is called with the name of a Work whose cause has changed.
	report   func(work string)
	evidence *evidence

	mu        sync.Mutex
	inquiries map[names.Ref]*inquiry
}

// inquiry is the state of one copy's diagnosis.
type inquiry struct {
	diagnosis.Subject
	work  string
	since time.Time
	cause interpreter.Cause
	// unsettled is since when the findings have differed from cause, and healthy since when the copy has been healthy. Each may be zero.
	unsettled, healthy time.Time
}

func newDiagnoser(ctx context.Context, m *member.Member, report func(work string)) (*diagnoser, error) {
	d := &diagnoser{member: m, queue: loop.New[names.Ref]("diagnose", 1, m.Clock), report: report, inquiries: map[names.Ref]*inquiry{}}
	d.evidence = &evidence{member: m, lifetime: ctx, queue: d.queue, hasInquiry: func(ref names.Ref) bool { return d.get(ref) != nil }}
	m.Objects.Listen(func(change dynamiccache.Change) {
		if change.New == nil {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.end(change.Old.Ref)
		}
	})
	return d, d.evidence.watchPods()
}

// causeOf starts or continues the diagnosis of a copy, and returns what has been found so far.
// stored is the cause from before a restart. It stays until the evidence says otherwise.
func (d *diagnoser) causeOf(work string, subject diagnosis.Subject, stored interpreter.Cause) interpreter.Cause {
	d.mu.Lock()
	defer d.mu.Unlock()
	q := d.inquiries[subject.Ref]
	if q == nil || q.UID != subject.UID {
		q = &inquiry{since: d.member.Clock.Now(), cause: stored}
		d.inquiries[subject.Ref] = q
	}
	if q.Subject != subject || !q.healthy.IsZero() {
		d.queue.Enqueue(subject.Ref)
	}
	q.Subject, q.work, q.healthy = subject, work, time.Time{}
	return q.cause
}

// recovered ends the diagnosis of a copy, if it has one.
func (d *diagnoser) recovered(ref names.Ref) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch q := d.inquiries[ref]; {
	case q == nil:
	case q.cause.Reason != diagnosis.ReasonCrashLoop:
		d.end(ref)
	case q.healthy.IsZero():
		q.healthy, q.unsettled = d.member.Clock.Now(), time.Time{}
		d.queue.Enqueue(ref)
	}
}

// end needs the lock.
func (d *diagnoser) end(ref names.Ref) {
	delete(d.inquiries, ref)
	d.evidence.readers.Remove(ref)
}

// get returns a snapshot of an inquiry, or nil.
func (d *diagnoser) get(ref names.Ref) *inquiry {
	d.mu.Lock()
	defer d.mu.Unlock()
	if q := d.inquiries[ref]; q != nil {
		return new(*q)
	}
	return nil
}

func (d *diagnoser) reconcile(ctx context.Context, ref names.Ref) (reconcile.Result, error) {
	before, now := d.get(ref), d.member.Clock.Now()
	if before == nil {
		return reconcile.Result{}, nil
	}
	mayAsk := before.cause.Reason != "" || now.Sub(before.since) >= patience
	found, recheck, err := d.evidence.find(ctx, before.Subject, mayAsk)
	if errors.Is(err, dynamiccache.ErrNotSynced) {
		return loop.RequeueAfter(time.Second), nil
	} else if err != nil {
		return reconcile.Result{}, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	q := d.inquiries[ref]
	if q == nil || !q.healthy.IsZero() && now.Sub(q.healthy) >= relapseTime {
		d.end(ref)
		return reconcile.Result{}, nil
	}
	if !q.healthy.IsZero() {
		return loop.RequeueAfter(relapseTime - now.Sub(q.healthy)), nil
	}
	// The queue keeps only the earliest of these, and each round sets them again.
	if !mayAsk {
		d.queue.EnqueueAfter(patience-now.Sub(q.since), ref)
	}
	if !recheck.IsZero() {
		d.queue.EnqueueAfter(recheck.Sub(now), ref)
	}
	return reconcile.Result{RequeueAfter: d.settle(q, found, now)}, nil
}

// settle adopts the findings once they have lasted. It returns how long that still takes, or zero.
func (d *diagnoser) settle(q *inquiry, found []interpreter.Cause, now time.Time) time.Duration {
	next, after := diagnosis.Next(q.cause, found)
	if next == q.cause {
		q.unsettled = time.Time{}
		return 0
	}
	if q.unsettled.IsZero() {
		q.unsettled = now
	}
	if left := after - now.Sub(q.unsettled); left > 0 {
		return left
	}
	q.cause, q.unsettled = next, time.Time{}
	d.report(q.work)
	return 0
}
