package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
)

const (
	// settle is how long a new version of an object with depends-on is kept back. Files are applied
	// one object at a time, so its prerequisite's new version may be just behind it.
	settle = 2 * time.Second
	// unwatched is how often an object that no Work delivers is looked for.
	unwatched = 5 * time.Second
	// watched is how often a wait is looked at again although nothing has woken it.
	watched = time.Minute
)

// The reasons of an Applied condition that waits for its turn.
const (
	reasonWaiting = "DependencyWaiting"
	reasonMissing = "DependencyMissing"
	reasonCycle   = "DependencyCycle"
)

var errSettling = errors.New("its prerequisites may be about to change")

// awaiting is why it is not an object's turn.
type awaiting struct {
	reason, message string
	// again is when to look again, if no watch will tell.
	again time.Duration
}

func (a *awaiting) Error() string { return a.message }

func waitFor(ref names.Ref, what string) *awaiting {
	return &awaiting{reason: reasonWaiting, message: fmt.Sprintf("waiting for %s %s", ref, what)}
}

// together makes one wait of several, so that each is named. It is nil if there is none.
func together(waits []*awaiting) *awaiting {
	if len(waits) == 0 {
		return nil
	}
	all := &awaiting{reason: waits[0].reason, again: watched}
	var messages []string
	for _, wait := range waits {
		if all.reason == reasonWaiting {
			all.reason = wait.reason
		}
		all.again = min(all.again, cmp.Or(wait.again, watched))
		messages = append(messages, wait.message)
	}
	all.message = strings.Join(messages, "; ")
	return all
}

// sighting is when a generation of a Work was first due to be written.
type sighting struct {
	uid        types.UID
	generation int64
	at         time.Time
}

// turn is one look, for one Work, at the others in its member. Whatever it reads will wake that Work when it changes.
type turn struct {
	deliverer
	work  *workv1alpha1.Work
	graph order.Graph
	// unread is set if graph has answered with nothing for want of knowing.
	unread error
}

func (d deliverer) turnOf(ctx context.Context, work *workv1alpha1.Work) *turn {
	t := &turn{deliverer: d, work: work}
	t.graph = func(key order.Key) []order.Node {
		d.waiters.note(work.Name, key)
		nodes, err := d.Find(ctx, key)
		t.unread = cmp.Or(t.unread, err)
		return nodes
	}
	return t
}

func (t *turn) outcome(node order.Node) (outcome member.Outcome, current bool) {
	t.waiters.note(t.work.Name, outcomeOf(node.Work.Name))
	outcome, _ = t.Outcomes.Get(node.Work.Name)
	return outcome, outcome.Of(node.Work)
}

// toArrive returns nil if a new version of an object may be written now.
func (t *turn) toArrive(ctx context.Context, object *unstructured.Unstructured) error {
	ref, needs := names.RefOf(object), order.Needs(t.work)
	after, err := order.After(object)
	if err != nil {
		return err
	}
	settling := len(after) > 0 && t.settling()
	if len(after) > 0 {
		if cycle := t.graph.Cycle(ref); cycle != nil {
			return &awaiting{reason: reasonCycle, message: fmt.Sprintf("it is in a cycle of dependencies, %s: take one of them out of depends-on", cycle)}
		}
	}

	var waits []*awaiting
	var failures []error
	add := func(wait *awaiting, err error) {
		if failures = append(failures, err); wait != nil {
			waits = append(waits, wait)
		}
	}
	for _, holder := range t.graph.Holders(ref) {
		add(t.holder(ctx, holder))
	}
	if len(waits) == 0 {
		add(t.podSecurity(ctx, ref))
	}
	for _, need := range needs {
		// Nobody asked for this order, so it gives way to any other.
		if !t.graph.Behind(need, ref) {
			add(t.need(ctx, need))
		}
	}
	for _, prerequisite := range after {
		add(t.prerequisite(ctx, prerequisite))
	}
	switch err := errors.Join(append(failures, t.unread)...); {
	case err != nil:
		return err
	case len(waits) > 0:
		return together(waits)
	case settling:
		return errSettling
	}
	return nil
}

func (t *turn) settling() bool {
	seen, _ := t.sightings.Get(t.work.Name)
	if seen.uid != t.work.UID || seen.generation != t.work.Generation {
		seen = sighting{t.work.UID, t.work.Generation, time.Now()}
		t.sightings.Set(t.work.Name, seen)
	}
	return time.Since(seen.at) < settle
}
