// Package nodelifecycle asks a provider about a member's unready Nodes, and deletes or taints them as package lifecycle decides.
package nodelifecycle

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/providers"
)

// maxBackOff is the longest wait between rounds while a provider throttles.
const maxBackOff = 10 * time.Minute

// controller reconciles with one worker, so only the fields that its listeners touch need a lock.
type controller struct {
	*member.Member
	fleet *Fleet

	// policy is what provider and evaluator were made from. All three are nil when no policy is in force.
	policy    *v1alpha1.MemberNodeLifecycle
	provider  provider.Provider
	evaluator *lifecycle.Evaluator
	// nextRound is when the provider is asked again. backOff grows while the provider throttles us.
	nextRound time.Time
	backOff   time.Duration
	// lastReasons holds the reason of the last verdict event for each unready Node, so that only changes are recorded.
	lastReasons map[types.UID]string

	// previous is the evaluator that reset dropped last.
	previous *lifecycle.Evaluator
	untaints *loop.Loop[string]

	// reconnected is set when the member has come online since the last reconcile.
	reconnected atomic.Bool
	mu          sync.Mutex
	// cancelRound ends the round that is in progress.
	cancelRound context.CancelFunc
}

// Run is a member.Controller.
func (f *Fleet) Run(ctx context.Context, m *member.Member) error {
	c := &controller{Member: m, fleet: f, cancelRound: func() {}}
	defer c.reset()
	// Create the series at 0. If it first appeared at 1, Prometheus would see no increase.
	metrics.NodeDeletions.WithLabelValues(m.Name)
	rounds, untaints := loop.New[string]("nodelifecycle", 1, m.Clock), loop.New[string]("nodereturn", 1, m.Clock)
	c.untaints = untaints
	m.OnOnline(func() {
		c.reconnected.Store(true)
		rounds.Enqueue(m.Name)
	})
	m.OnPause(func() {
		rounds.Enqueue(m.Name)
		for _, node := range m.Nodes.All() {
			if node.Annotations[v1alpha1.TaintsAnnotation] != "" {
				untaints.Enqueue(node.Name)
			}
		}
	})
	m.OnMemberObject(func(e member.ObjectEvent) {
		if e.Created || e.Deleted || !samePolicy(e.Old.Spec.NodeLifecycle, e.New.Spec.NodeLifecycle) {
			c.mu.Lock()
			c.cancelRound()
			c.mu.Unlock()
		}
		if e.Edited() {
			rounds.Enqueue(m.Name)
		}
	})
	m.Nodes.OnChange(func(before, after *corev1.Node) {
		if before == nil || after == nil || member.NodeReady(before) != member.NodeReady(after) {
			rounds.EnqueueAfter(500*time.Millisecond, m.Name)
		}
		if after != nil && member.NodeReady(after) && after.Annotations[v1alpha1.TaintsAnnotation] != "" {
			untaints.Enqueue(after.Name)
		}
	})
	// Rounds use ctx, because the timeout of a reconcile is too short for thousands of unready Nodes at five requests a second.
	round := func(context.Context, string) (reconcile.Result, error) { return c.reconcile(ctx) }
	// Taints are removed in a queue of their own, so that a provider that hangs cannot keep a healthy Node tainted.
	return loop.Together(rounds.Runner(round), untaints.Runner(c.removeTaints))(ctx)
}

// samePolicy ignores a release of the breaker. A release must not reset the confirmations of the Nodes that it is meant for.
func samePolicy(a, b *v1alpha1.MemberNodeLifecycle) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Policy == b.Policy && a.SecretVersion == b.SecretVersion && reflect.DeepEqual(a.Spec, b.Spec)
}

func (c *controller) reconcile(ctx context.Context) (reconcile.Result, error) {
	roundCtx, cancelRound := context.WithCancel(ctx)
	defer cancelRound()
	c.mu.Lock()
	c.cancelRound = cancelRound
	c.mu.Unlock()

	if c.reconnected.Swap(false) {
		c.reset()
	}
	if c.unjoining(ctx) {
		c.reset()
		for _, node := range c.nodes() {
			if len(node.Taints) > 0 {
				c.untaints.Enqueue(node.Name)
			}
		}
		return reconcile.Result{}, nil
	}
	memberObject, err := c.MemberObject(ctx)
	if memberObject == nil || !c.Online() || c.CutOff() {
		c.reset()
		return reconcile.Result{}, err
	}
	if !c.Nodes.HasSynced() {
		return loop.RequeueAfter(500 * time.Millisecond), nil
	}
	if policy := memberObject.Spec.NodeLifecycle; c.evaluator == nil || !samePolicy(c.policy, policy) {
		c.reset()
		credentials, current, err := c.credentials(ctx, policy)
		if err != nil || !current {
			return loop.RequeueAfter(200 * time.Millisecond), err
		}
		if blocked := c.configure(policy, credentials); c.evaluator == nil {
			c.publishHeld(nil)
			return reconcile.Result{}, c.publish(ctx, memberObject, planWithoutPolicy(c.nodes(), blocked), blocked)
		}
	}

	polled := !c.Clock.Now().Before(c.nextRound)
	if polled {
		c.poll(roundCtx)
	}
	// Discard the answers if the policy changed during the round, or if the member or the hub was unreachable.
	if memberObject, err = c.MemberObject(ctx); err != nil {
		return reconcile.Result{}, err
	}
	if memberObject == nil || roundCtx.Err() != nil || !samePolicy(c.policy, memberObject.Spec.NodeLifecycle) || !c.Online() || c.CutOff() || c.reconnected.Load() {
		c.reset()
		return loop.RequeueAfter(0), nil
	}
	plan := c.evaluator.Decide(c.input(memberObject))
	c.recordVerdicts(ctx, plan)
	var held []v1alpha1.HeldChange
	switch {
	case c.evaluator.Spec.Action != v1alpha1.ActionDelete:
	case c.Paused():
		held = holdChanges(plan)
	case polled:
		c.act(roundCtx, memberObject, plan)
	}
	c.publishHeld(held)
	if err := c.publish(ctx, memberObject, plan, nil); err != nil {
		return reconcile.Result{}, err
	}
	return loop.RequeueAfter(c.nextRound.Sub(c.Clock.Now())), nil
}

func (c *controller) poll(ctx context.Context) {
	spec, start := c.evaluator.Spec, c.Clock.Now()
	round := NewRound(c.Clock, c.provider, c.fleet, spec, c.lease)
	c.evaluator.Poll(c.nodes(), func(nodes []lifecycle.Node) []lifecycle.Answer { return round.Ask(ctx, nodes) })
	c.nextRound = start.Add(spec.PollInterval.Duration)
	if !round.Throttled() {
		c.backOff = 0
		return
	}
	c.backOff = min(2*max(c.backOff, spec.PollInterval.Duration), max(maxBackOff, spec.PollInterval.Duration))
	c.nextRound = c.Clock.Now().Add(wait.Jitter(c.backOff, 0.5))
}

// credentials reads the hub's copy of the provider's Secret. current is false if the policy names another version of it,
// because those credentials may be meant for a provider that the Member does not name yet.
func (c *controller) credentials(ctx context.Context, policy *v1alpha1.MemberNodeLifecycle) (data map[string][]byte, current bool, err error) {
	if policy == nil || policy.Spec == nil || policy.SecretVersion == "" {
		return nil, true, nil
	}
	var secret corev1.Secret
	if err := c.Hub.Live.Get(ctx, client.ObjectKey{Namespace: names.ExecutionNamespace(c.Name), Name: v1alpha1.ProviderSecretName}, &secret); err != nil {
		return nil, false, fmt.Errorf("reading the provider's Secret: %w", err)
	}
	return secret.Data, secret.ResourceVersion == policy.SecretVersion, nil
}

// configure creates the provider and the evaluator for a policy. If there is a policy but it cannot be used, it returns why.
func (c *controller) configure(policy *v1alpha1.MemberNodeLifecycle, credentials map[string][]byte) *v1alpha1.Blocked {
	if policy == nil {
		return nil
	}
	if policy.Spec == nil {
		return policy.Blocked
	}
	var created provider.Provider
	chosen, err := providers.Choose(policy.Spec.Provider)
	if err == nil {
		created, err = chosen.New(c.Name, credentials, c.Dynamic)
	}
	if err != nil {
		return &v1alpha1.Blocked{Reason: "ProviderInvalid", Message: "the provider of " + policy.Policy + ": " + err.Error()}
	}
	c.policy, c.provider, c.evaluator = policy, created, &lifecycle.Evaluator{Spec: *policy.Spec, Account: created}
	c.evaluator.Inherit(c.previous)
	return nil
}

// reset drops the provider and the evaluator, so that every confirmation starts again.
func (c *controller) reset() {
	if c.provider != nil {
		c.provider.Close()
		c.previous = c.evaluator
	}
	c.policy, c.provider, c.evaluator, c.nextRound, c.backOff = nil, nil, nil, time.Time{}, 0
}

func (c *controller) nodes() []lifecycle.Node {
	stored := c.Nodes.All()
	nodes := make([]lifecycle.Node, len(stored))
	for i, node := range stored {
		nodes[i] = lifecycle.NodeOf(node)
	}
	slices.SortFunc(nodes, func(a, b lifecycle.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

func (c *controller) input(memberObject *v1alpha1.Member) lifecycle.Input {
	s := lifecycle.Input{Nodes: c.nodes(), Now: c.Clock.Now(), Deletions: deletions(memberObject)}
	if released := memberObject.Spec.NodeLifecycle.ReleasedAt; released != nil {
		s.Released = released.Time
	}
	return s
}
