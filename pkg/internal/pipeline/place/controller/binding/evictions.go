package binding

import (
	"context"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

// evictionAging is how long a failback or a low priority waits before it gets a part of the rate.
const evictionAging = time.Minute

// evictionLimiter limits the rate at which bindings are moved. Failover goes before failback, namespaces take turns,
// and within a namespace the highest priority goes first. Nothing is stored, since a restart reconciles every binding.
type evictionLimiter struct {
	// requestGrant has grant called soon. It must not block.
	requestGrant func()

	mu      sync.Mutex
	limiter *rate.Limiter
	waiting loop.FairQueue[eviction]
	// granted are the bindings that may move. Each keeps that right until its write succeeds.
	granted map[eviction]bool
}

// eviction is a binding that wants to move.
type eviction struct {
	binding  types.NamespacedName
	template names.Ref
}

func evictionOf(binding *hub.Binding) eviction {
	return eviction{types.NamespacedName{Namespace: binding.Namespace, Name: binding.Name}, names.TemplateOf(binding.Spec.Resource)}
}

func newEvictionLimiter(perSecond float64, requestGrant func()) *evictionLimiter {
	return &evictionLimiter{
		requestGrant: requestGrant, limiter: rate.NewLimiter(rate.Limit(perSecond), 1),
		waiting: loop.FairQueue[eviction]{AgedAfter: evictionAging}, granted: map[eviction]bool{},
	}
}

// allow reports whether a binding may move now. If not, the binding waits until grant returns its template.
func (l *evictionLimiter) allow(e eviction, priority int64, failback bool, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.granted[e] {
		return true
	}
	at := loop.Position{Tenant: e.binding.Namespace, Priority: priority}
	if failback {
		at.Rank = -1
	}
	l.waiting.Push(e, at, now)
	if l.waiting.Len() == 1 && l.limiter.AllowN(now, 1) {
		l.waiting.Pop(now)
		l.granted[e] = true
		return true
	}
	metrics.EvictionsWaiting.Set(float64(l.waiting.Len()))
	l.requestGrant()
	return false
}

// forget is for a binding that has moved, or no longer needs to.
func (l *evictionLimiter) forget(e eviction) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.granted, e)
	l.waiting.Remove(e)
	metrics.EvictionsWaiting.Set(float64(l.waiting.Len()))
}

// grant lets as many waiting bindings move as the rate allows, and returns their templates.
// wait is the time until the next one can be granted, or 0 if none is left.
func (l *evictionLimiter) grant(now time.Time) (templates []names.Ref, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.waiting.Len() > 0 {
		if !l.limiter.AllowN(now, 1) {
			return templates, time.Millisecond + time.Duration((1-l.limiter.TokensAt(now))/float64(l.limiter.Limit())*float64(time.Second))
		}
		first, _, _ := l.waiting.Pop(now)
		l.granted[first] = true
		templates = append(templates, first.template)
	}
	return templates, 0
}

// evictionBoost is added to the priority of a workload that a failover or a drain moves. It exceeds every schedulePriority.
const evictionBoost = 1 << 33

// isEvicted reports whether a failover or a drain is moving a binding, or is going to.
func isEvicted(ctx context.Context, view *hub.View, binding *hub.Binding) bool {
	return place.FailingOver(binding) || place.AboutToFailOver(binding, func(name string) *clusterv1alpha1.Cluster {
		cluster, _ := view.Clusters.Get(ctx, name)
		return cluster
	}, view.Clock.Now())
}

// priorityOf orders the bindings of one namespace: evicted workloads first, and then by schedulePriority.
func priorityOf(ctx context.Context, view *hub.View, binding *hub.Binding) int64 {
	priority := int64(binding.Spec.SchedulePriorityValue())
	if runsPods(binding) && isEvicted(ctx, view, binding) {
		priority += evictionBoost
	}
	return priority
}

func runsPods(binding *hub.Binding) bool {
	return binding.Spec.Replicas > 0 || len(binding.Spec.Components) > 0
}
