package staging

import (
	"context"
	"errors"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/failover"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
)

// Watch queues a binding when its rollout may be able to move.
func (s *Stepper) Watch(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	s.started = s.Hub.Clock.Now()
	active := &activeRollouts{byNamespace: map[string]map[string]bool{}}
	return errors.Join(
		s.Hub.RolloutPolicies.Watch(ctx, func(e loop.Event[*rollout.Policy]) {
			if e.Initial || !e.Edited() {
				return
			}
			bindings, _ := hub.ListBindings(ctx, s.Hub.Cache, client.InNamespace(e.Object.Namespace), client.UnsafeDisableDeepCopy)
			for _, binding := range bindings {
				if ref := names.TemplateOf(binding.Spec.Resource); rollout.MayMatch(e.Object, ref) || e.Old != nil && rollout.MayMatch(e.Old, ref) {
					queue.Enqueue(client.ObjectKeyFromObject(binding))
				}
			}
		}),
		loop.Watch(ctx, s.Hub.Cache, &v1alpha1.StagedRollout{}, func(e loop.Event[*v1alpha1.StagedRollout]) {
			binding, moving := hub.RolloutBinding(client.ObjectKeyFromObject(e.Object)), !e.Deleted && rollout.Active(&e.Object.Status)
			active.set(binding, moving, judgedByUsers(rollout.Template(e.Object)))
			if moving || e.Edited() {
				queue.EnqueueEvent(e.Initial && !moving, binding)
			}
		}),
		loop.Watch(ctx, s.Hub.Cache, &v1alpha1.RolloutApproval{}, func(e loop.Event[*v1alpha1.RolloutApproval]) {
			if e.Created && !e.Initial {
				queue.Enqueue(hub.RolloutBinding(client.ObjectKey{Namespace: e.New.Namespace, Name: e.New.Spec.Rollout}))
			}
		}),
		loop.Watch(ctx, s.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			if binding, ok := names.BindingOf(e.Object); ok && !e.Initial {
				for _, key := range active.judgedBy(binding) {
					queue.Enqueue(key)
				}
			}
		}),
		loop.Watch(ctx, s.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if AvailabilityChanged(e) {
				queue.Enqueue(active.all()...)
			}
		}))
}

// AvailabilityChanged reports whether a Cluster was edited, paused or resumed, or has become reachable or unreachable.
func AvailabilityChanged(e loop.Event[*clusterv1alpha1.Cluster]) bool {
	paused := func(cluster *clusterv1alpha1.Cluster) bool {
		return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionPaused)
	}
	return !e.Initial && (e.Edited() || failover.Unreachable(e.Old) != failover.Unreachable(e.New) || paused(e.Old) != paused(e.New))
}

// activeRollouts has the bindings whose rollouts are under way. Only those are queued when a member reports.
type activeRollouts struct {
	mu sync.Mutex
	// byNamespace says, by binding name, whether the object is judged by the workloads that use it.
	byNamespace map[string]map[string]bool
}

func (a *activeRollouts) set(binding client.ObjectKey, active, byUsers bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !active {
		delete(a.byNamespace[binding.Namespace], binding.Name)
		if len(a.byNamespace[binding.Namespace]) == 0 {
			delete(a.byNamespace, binding.Namespace)
		}
		return
	}
	if a.byNamespace[binding.Namespace] == nil {
		a.byNamespace[binding.Namespace] = map[string]bool{}
	}
	a.byNamespace[binding.Namespace][binding.Name] = byUsers
}

// judgedBy returns the bindings whose rollouts may depend on the health of the Works of this one.
func (a *activeRollouts) judgedBy(binding client.ObjectKey) (keys []client.ObjectKey) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, byUsers := range a.byNamespace[binding.Namespace] {
		if byUsers || name == binding.Name {
			keys = append(keys, client.ObjectKey{Namespace: binding.Namespace, Name: name})
		}
	}
	return keys
}

func (a *activeRollouts) all() (keys []client.ObjectKey) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for namespace, bindings := range a.byNamespace {
		for name := range bindings {
			keys = append(keys, client.ObjectKey{Namespace: namespace, Name: name})
		}
	}
	return keys
}
