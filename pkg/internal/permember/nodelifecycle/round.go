package nodelifecycle

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/nodefate"
	"github.com/navarch-io/navarch/pkg/internal/provider"
)

// inFlight bounds one member's open questions, so that a slow provider still gets its five a second.
const inFlight = 16

const (
	slowestRate = 0.2
	slowFor     = time.Hour
)

// Limits holds one rate limit for each account, whichever members use it. The zero value is ready.
type Limits struct {
	mu       sync.Mutex
	accounts map[string]*limit
}

type limit struct {
	*rate.Limiter
	// until is how long the present rate stands against a policy that allows more.
	until time.Time
}

// of gives an account that two policies share the lower of their rates.
func (l *Limits) of(account string, spec v1alpha1.NodeLifecycleSpec) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	wanted := rate.Limit(spec.RequestsPerSecond)
	if l.accounts == nil {
		l.accounts = map[string]*limit{}
	}
	if l.accounts[account] == nil {
		l.accounts[account] = &limit{Limiter: rate.NewLimiter(wanted, 1)}
	}
	shared := l.accounts[account]
	if wanted <= shared.Limit() || time.Now().After(shared.until) {
		shared.SetLimit(wanted)
		shared.until = time.Now().Add(3 * spec.PollInterval.Duration)
	}
	return shared.Limiter
}

// slow halves an account's rate for a while. A longer pause alone would meet the same refusal at the same point of each round.
func (l *Limits) slow(account string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shared := l.accounts[account]
	shared.SetLimit(max(shared.Limit()/2, slowestRate))
	shared.until = time.Now().Add(slowFor)
}

// Round is one round of questions, within an account's rate limit.
type Round struct {
	ask       provider.Ask
	limiter   func() *rate.Limiter
	slow      func()
	timeout   time.Duration
	lease     func(ctx context.Context, node string) nodefate.Lease
	throttled atomic.Pointer[provider.Verdict]
}

// NewRound begins one.
func NewRound(p provider.Provider, limits *Limits, spec v1alpha1.NodeLifecycleSpec, lease func(context.Context, string) nodefate.Lease) *Round {
	limiter := func() *rate.Limiter { return limits.of(p.Scope(), spec) }
	return &Round{ask: p.Round(), limiter: limiter, slow: func() { limits.slow(p.Scope()) }, timeout: spec.RequestTimeout.Duration, lease: lease}
}

// Throttled reports whether the provider asked for fewer requests. It is then sent no more in this round.
func (r *Round) Throttled() bool { return r.throttled.Load() != nil }

// Ask returns an answer for each Node, in order.
func (r *Round) Ask(ctx context.Context, nodes []nodefate.Node) []nodefate.Answer {
	answers := make([]nodefate.Answer, len(nodes))
	var group errgroup.Group
	group.SetLimit(inFlight)
	for i, node := range nodes {
		group.Go(func() error {
			answers[i] = nodefate.Answer{Verdict: r.verdict(ctx, node), At: time.Now()}
			if state := answers[i].State; state == provider.Stopped || state == provider.Gone {
				answers[i].Lease = r.lease(ctx, node.Name)
			}
			return nil
		})
	}
	_ = group.Wait()
	return answers
}

func (r *Round) verdict(ctx context.Context, node nodefate.Node) provider.Verdict {
	if !r.Throttled() && r.limiter().Wait(ctx) != nil {
		return provider.Verdict{Cause: "the round was abandoned"}
	}
	if refusal := r.throttled.Load(); refusal != nil {
		return *refusal
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	verdict := r.ask(ctx, node.Machine)
	if verdict.Throttled && r.throttled.CompareAndSwap(nil, &verdict) {
		r.slow()
	}
	return verdict
}
