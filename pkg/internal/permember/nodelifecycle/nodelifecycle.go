// Package nodelifecycle asks a provider about a member's unready Nodes, and deletes or taints them as package nodefate decides.
package nodelifecycle

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/nodefate"
	"github.com/navarch-io/navarch/pkg/internal/provider"
	"github.com/navarch-io/navarch/pkg/internal/provider/clusterapi"
	"github.com/navarch-io/navarch/pkg/internal/provider/httpprovider"
	"github.com/navarch-io/navarch/pkg/internal/provider/huawei"
)

// maxBackOff is the longest wait between rounds while a provider throttles.
const maxBackOff = 10 * time.Minute

// Fleet is what the members' controllers share. The zero value is ready.
type Fleet struct {
	limits Limits
}

// controller has one worker, so only what its listeners touch needs a lock.
type controller struct {
	*member.Member
	limits *Limits

	// policy is what judge and provider were made from. All three are nil when no policy is in force.
	policy   *v1alpha1.MemberNodeLifecycle
	provider provider.Provider
	judge    *nodefate.Judge
	// nextRound and backOff pace the rounds.
	nextRound time.Time
	backOff   time.Duration
	// told is the last verdict that each unready Node had an event for.
	told map[types.UID]string

	// earlier is the last judge that was dropped.
	earlier *nodefate.Judge
	returns *loop.Loop[string]

	// returned is set when the member has been out of sight since the last step.
	returned atomic.Bool
	mu       sync.Mutex
	// abandon ends the round under way.
	abandon context.CancelFunc
}

// Run is a member.Controller.
func (f *Fleet) Run(ctx context.Context, m *member.Member) error {
	c := &controller{Member: m, limits: &f.limits, abandon: func() {}}
	defer c.reset()
	// A series that began at 1 would show no increase.
	metrics.NodeDeletions.WithLabelValues(m.Name)
	rounds, returns := loop.New[string]("nodelifecycle", 1, m.Clock), loop.New[string]("nodereturn", 1, m.Clock)
	c.returns = returns
	m.OnOnline(func() {
		c.returned.Store(true)
		rounds.Enqueue(m.Name)
	})
	m.OnPause(func() {
		rounds.Enqueue(m.Name)
		for _, node := range m.AllNodes() {
			if node.Annotations[v1alpha1.TaintsAnnotation] != "" {
				returns.Enqueue(node.Name)
			}
		}
	})
	m.OnProjection(func(e member.ProjectionEvent) {
		if e.Created || e.Deleted || !samePolicy(e.Old.Spec.NodeLifecycle, e.New.Spec.NodeLifecycle) {
			c.mu.Lock()
			c.abandon()
			c.mu.Unlock()
		}
		if e.Edited() {
			rounds.Enqueue(m.Name)
		}
	})
	err := m.OnNode(func(before, after *corev1.Node) {
		if before == nil || after == nil || member.NodeReady(before) != member.NodeReady(after) {
			rounds.EnqueueAfter(500*time.Millisecond, m.Name)
		}
		if after != nil && member.NodeReady(after) && after.Annotations[v1alpha1.TaintsAnnotation] != "" {
			returns.Enqueue(after.Name)
		}
	})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	// A round may outlast the limit on a step: thousands of unready Nodes, five a second.
	group.Go(func() error {
		return rounds.Run(ctx, func(context.Context, string) (reconcile.Result, error) { return c.step(ctx) })
	})
	// Apart from the rounds, so that a provider that hangs keeps no healthy Node tainted.
	group.Go(func() error { return returns.Run(ctx, c.liftTaints) })
	return group.Wait()
}

// samePolicy leaves out a release of the breaker, which must not restart the counts that it is meant to act on.
func samePolicy(a, b *v1alpha1.MemberNodeLifecycle) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Policy == b.Policy && a.SecretVersion == b.SecretVersion && reflect.DeepEqual(a.Spec, b.Spec)
}

func (c *controller) step(ctx context.Context) (reconcile.Result, error) {
	roundCtx, abandon := context.WithCancel(ctx)
	defer abandon()
	c.mu.Lock()
	c.abandon = abandon
	c.mu.Unlock()

	if c.returned.Swap(false) {
		c.reset()
	}
	if c.leaving(ctx) {
		c.reset()
		for _, node := range c.nodes() {
			if len(node.Taints) > 0 {
				c.returns.Enqueue(node.Name)
			}
		}
		return reconcile.Result{}, nil
	}
	projection, err := c.Projection(ctx)
	if projection == nil || !c.Online() || c.CutOff() {
		c.reset()
		return reconcile.Result{}, err
	}
	if !c.Nodes.HasSynced() {
		return loop.RequeueAfter(500 * time.Millisecond), nil
	}
	blocked, err := c.configure(ctx, projection.Spec.NodeLifecycle)
	if err != nil {
		return reconcile.Result{}, err
	}
	if c.judge == nil {
		c.noteHeld(nil)
		return reconcile.Result{}, c.publish(ctx, projection, unjudged(c.nodes(), blocked), blocked)
	}

	polled := !time.Now().Before(c.nextRound)
	if polled {
		c.poll(roundCtx)
	}
	// What was learnt under another policy, or of a member that has been out of sight, is not acted on.
	if projection, err = c.Projection(ctx); err != nil {
		return reconcile.Result{}, err
	}
	if projection == nil || roundCtx.Err() != nil || !samePolicy(c.policy, projection.Spec.NodeLifecycle) || !c.Online() || c.CutOff() || c.returned.Load() {
		c.reset()
		return loop.RequeueAfter(0), nil
	}
	decision := c.judge.Decide(c.situation(projection))
	c.announce(ctx, decision)
	var held []v1alpha1.HeldChange
	switch {
	case c.judge.Spec.Action != v1alpha1.ActionDelete:
	case c.Paused():
		held = hold(decision)
	case polled:
		c.act(roundCtx, projection, decision)
	}
	c.noteHeld(held)
	if err := c.publish(ctx, projection, decision, nil); err != nil {
		return reconcile.Result{}, err
	}
	return loop.RequeueAfter(time.Until(c.nextRound)), nil
}

func (c *controller) poll(ctx context.Context) {
	spec, start := c.judge.Spec, time.Now()
	round := NewRound(c.provider, c.limits, spec, c.lease)
	c.judge.Poll(c.nodes(), func(nodes []nodefate.Node) []nodefate.Answer { return round.Ask(ctx, nodes) })
	c.nextRound = start.Add(spec.PollInterval.Duration)
	if !round.Throttled() {
		c.backOff = 0
		return
	}
	c.backOff = min(2*max(c.backOff, spec.PollInterval.Duration), max(maxBackOff, spec.PollInterval.Duration))
	c.nextRound = time.Now().Add(wait.Jitter(c.backOff, 0.5))
}

// configure makes a new judge when the policy or its credentials have changed. It returns why none can be made.
func (c *controller) configure(ctx context.Context, policy *v1alpha1.MemberNodeLifecycle) (*v1alpha1.Blocked, error) {
	if c.judge != nil && samePolicy(c.policy, policy) {
		return nil, nil
	}
	c.reset()
	if policy == nil {
		return nil, nil
	}
	if policy.Spec == nil {
		return policy.Blocked, nil
	}
	var secret corev1.Secret
	if policy.SecretVersion != "" {
		if err := c.Hub.Live.Get(ctx, client.ObjectKey{Namespace: names.ExecutionNamespace(c.Name), Name: v1alpha1.ProviderSecretName}, &secret); err != nil {
			return nil, fmt.Errorf("reading the provider's Secret: %w", err)
		}
		if secret.ResourceVersion != policy.SecretVersion {
			// These credentials may be meant for a provider that the spec does not name yet.
			return nil, apierrors.NewConflict(corev1.Resource("secrets"), secret.Name, errors.New("the Member names another version of it"))
		}
	}
	made, err := c.newProvider(policy.Spec.Provider, secret.Data)
	if err != nil {
		return &v1alpha1.Blocked{Reason: "ProviderInvalid", Message: "the provider of " + policy.Policy + ": " + err.Error()}, nil
	}
	c.policy, c.provider, c.judge = policy, made, &nodefate.Judge{Spec: *policy.Spec, Account: made}
	c.judge.Succeed(c.earlier)
	return nil, nil
}

func (c *controller) newProvider(spec v1alpha1.MachineProvider, secret map[string][]byte) (provider.Provider, error) {
	switch {
	case spec.Huawei != nil && spec.ClusterAPI == nil && spec.HTTP == nil:
		return huawei.New(*spec.Huawei, secret)
	case spec.ClusterAPI != nil && spec.Huawei == nil && spec.HTTP == nil:
		return clusterapi.New(*spec.ClusterAPI, c.Name, secret, c.Dynamic)
	case spec.HTTP != nil && spec.Huawei == nil && spec.ClusterAPI == nil:
		return httpprovider.New(*spec.HTTP, c.Name, secret)
	}
	return nil, errors.New("spec.provider needs exactly one of huawei, clusterAPI and http")
}

// reset forgets every count.
func (c *controller) reset() {
	if c.provider != nil {
		c.provider.Close()
		c.earlier = c.judge
	}
	c.policy, c.provider, c.judge, c.nextRound, c.backOff = nil, nil, nil, time.Time{}, 0
}

func (c *controller) nodes() []nodefate.Node {
	stored := c.AllNodes()
	nodes := make([]nodefate.Node, len(stored))
	for i, node := range stored {
		nodes[i] = nodefate.NodeOf(node)
	}
	slices.SortFunc(nodes, func(a, b nodefate.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

func (c *controller) situation(projection *v1alpha1.Member) nodefate.Situation {
	s := nodefate.Situation{Nodes: c.nodes(), Now: time.Now(), Deletions: deletions(projection)}
	if released := projection.Spec.NodeLifecycle.ReleasedAt; released != nil {
		s.Released = released.Time
	}
	return s
}
