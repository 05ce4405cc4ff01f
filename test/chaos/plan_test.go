//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// tick is the shortest time between two steps.
const tick = 250 * time.Millisecond

// Plan is all that a seed decides.
type Plan struct {
	opening, closing, clearing []action
	storm                      []step
}

// step is an action or the start of a fault.
type step struct {
	action *action
	fault  *fault
}

// newPlan draws at least one fault of each kind, and count in all if that is more.
func newPlan(seed uint64, count int, namespace string) Plan {
	random := rand.New(rand.NewPCG(seed, 0))
	var lottery []*kind
	for _, k := range kinds {
		lottery = append(lottery, slices.Repeat([]*kind{k}, k.odds)...)
	}
	drawn := slices.Clone(kinds)
	for len(drawn) < count {
		drawn = append(drawn, pick(random, lottery))
	}
	random.Shuffle(len(drawn), func(i, j int) { drawn[i], drawn[j] = drawn[j], drawn[i] })

	users := newWorkload(random, namespace)
	plan := Plan{opening: users.opening()}
	now := func() time.Duration { return time.Duration(len(plan.storm)) * tick }
	busyUntil := map[string]time.Duration{}
	var longUntil time.Duration
	for _, k := range drawn {
		// A short run would otherwise have too little going on.
		for range 100 / len(drawn) {
			plan.storm = append(plan.storm, step{action: new(users.draw())})
		}
		// Faults overlap, though not on one target.
		var free []string
		for len(free) == 0 {
			plan.storm = append(plan.storm, step{action: new(users.draw())})
			free = slices.DeleteFunc(slices.Clone(k.targets), func(target string) bool { return busyUntil[target] > now() })
		}
		f := &fault{kind: k, target: pick(random, free), lasts: time.Duration(200+random.IntN(800)) * time.Millisecond, harsh: random.IntN(2) == 0}
		// This is long enough for a member to count as failed and for its workloads to leave. Such outages rarely overlap,
		// because nothing moves while most members are down.
		if k.outage && longUntil <= now() {
			f.lasts += 9 * time.Second
			longUntil = now() + f.lasts + time.Duration(random.IntN(8)-4)*time.Second
		}
		busyUntil[f.target] = now() + f.lasts
		plan.storm = append(plan.storm, step{fault: f})
	}
	plan.closing, plan.clearing = users.closing(), users.clearing()
	return plan
}

func (s step) String() string {
	if s.action != nil {
		return s.action.says
	}
	return fmt.Sprintf("FAULT %s: %s for %s, harsh %t", s.fault.target, s.fault.name, s.fault.lasts, s.fault.harsh)
}

// Do runs actions, one after the other.
func (f *Testbed) Do(ctx context.Context, actions []action) {
	for _, a := range actions {
		f.Record(a.says)
		a.do(ctx, f)
	}
}

// Storm starts the steps in order, and returns when the last fault is over. It counts, by kind, the faults that Navarch ran into.
func (f *Testbed) Storm(ctx context.Context, steps []step) (met map[string]int) {
	met = map[string]int{}
	var mu sync.Mutex
	var running sync.WaitGroup
	defer running.Wait()
	latest := map[string]chan struct{}{}
	for _, s := range steps {
		pass(ctx, tick)
		Expect(ctx.Err()).NotTo(HaveOccurred())
		if s.action != nil {
			f.Do(ctx, []action{*s.action})
			continue
		}
		before, over := latest[s.fault.target], make(chan struct{})
		latest[s.fault.target] = over
		if before != nil {
			<-before
		}
		f.Record(s.String())
		running.Go(func() {
			defer GinkgoRecover()
			defer close(over)
			felt := s.fault.inject(ctx, f, s.fault)
			f.Record(fmt.Sprintf("over: %s: %s, met %t", s.fault.target, s.fault.name, felt))
			if felt {
				mu.Lock()
				defer mu.Unlock()
				met[s.fault.name]++
			}
		})
	}
	return met
}
