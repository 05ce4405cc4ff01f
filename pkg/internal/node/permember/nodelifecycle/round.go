package nodelifecycle

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

// maxInFlight limits one member's concurrent requests. It is high enough to reach the default rate with a slow provider.
const maxInFlight = 16

const (
	minRate      = 0.2
	throttledFor = time.Hour
)

// Fleet holds what the controllers of all members share: one rate limit for each account. The zero value is ready.
type Fleet struct {
	mu       sync.Mutex
	accounts map[string]*limit
}

type limit struct {
	*rate.Limiter
	// until is the time before which a policy with a higher rate cannot raise the limit.
	until time.Time
}

// limiterFor returns an account's limiter. If two policies use the account, it has the lower of their rates.
func (f *Fleet) limiterFor(account string, spec v1alpha1.NodeLifecycleSpec, now time.Time) *rate.Limiter {
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted := rate.Limit(spec.RequestsPerSecond)
	if f.accounts == nil {
		f.accounts = map[string]*limit{}
	}
	if f.accounts[account] == nil {
		f.accounts[account] = &limit{Limiter: rate.NewLimiter(wanted, 1)}
	}
	shared := f.accounts[account]
	if wanted <= shared.Limit() || now.After(shared.until) {
		shared.SetLimit(wanted)
		shared.until = now.Add(3 * spec.PollInterval.Duration)
	}
	return shared.Limiter
}

// throttle halves an account's rate for a while. With only a longer wait between rounds, each round would be throttled at the same point.
func (f *Fleet) throttle(account string, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	shared := f.accounts[account]
	shared.SetLimit(max(shared.Limit()/2, minRate))
	shared.until = now.Add(throttledFor)
}

// Round is one round of questions, within an account's rate limit.
type Round struct {
	clock     clock.PassiveClock
	ask       provider.Ask
	account   string
	fleet     *Fleet
	spec      v1alpha1.NodeLifecycleSpec
	lease     func(ctx context.Context, node string) lifecycle.Lease
	throttled atomic.Pointer[provider.Verdict]
}

// NewRound begins a round. lease reads a Node's Lease from the member.
func NewRound(clock clock.PassiveClock, p provider.Provider, fleet *Fleet, spec v1alpha1.NodeLifecycleSpec, lease func(context.Context, string) lifecycle.Lease) *Round {
	return &Round{clock: clock, ask: p.Round(), account: p.Scope(), fleet: fleet, spec: spec, lease: lease}
}

// Throttled reports whether the provider asked for fewer requests. If so, the round sends no more.
func (r *Round) Throttled() bool { return r.throttled.Load() != nil }

// Ask returns an answer for each Node, in order.
func (r *Round) Ask(ctx context.Context, nodes []lifecycle.Node) []lifecycle.Answer {
	answers := make([]lifecycle.Answer, len(nodes))
	var group errgroup.Group
	group.SetLimit(maxInFlight)
	for i, node := range nodes {
		group.Go(func() error {
			answers[i] = lifecycle.Answer{Verdict: r.verdict(ctx, node), At: r.clock.Now()}
			if state := answers[i].State; state == provider.Stopped || state == provider.Gone {
				answers[i].Lease = r.lease(ctx, node.Name)
			}
			return nil
		})
	}
	_ = group.Wait()
	return answers
}

func (r *Round) verdict(ctx context.Context, node lifecycle.Node) provider.Verdict {
	if !r.Throttled() && r.fleet.limiterFor(r.account, r.spec, r.clock.Now()).Wait(ctx) != nil {
		return provider.Verdict{Cause: "the round was abandoned"}
	}
	if refusal := r.throttled.Load(); refusal != nil {
		return *refusal
	}
	ctx, cancel := context.WithTimeout(ctx, r.spec.RequestTimeout.Duration)
	defer cancel()
	verdict := r.ask(ctx, node.Machine)
	if verdict.Throttled && r.throttled.CompareAndSwap(nil, &verdict) {
		r.fleet.throttle(r.account, r.clock.Now())
	}
	return verdict
}
