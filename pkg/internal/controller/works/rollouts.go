package works

import (
	"context"
	"errors"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
)

// watchRollouts queues a binding when its rollout may be able to move.
func (c *Controller) watchRollouts(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	c.started = time.Now()
	active := &activeRollouts{byNamespace: map[string]map[string]bool{}}
	return errors.Join(
		c.Hub.RolloutPolicies.Watch(ctx, func(e loop.Event[*rollout.Policy]) {
			if e.Initial || !e.Edited() {
				return
			}
			bindings, _ := hub.ListBindings(ctx, c.Hub.Cache, client.InNamespace(e.Object.Namespace), client.UnsafeDisableDeepCopy)
			for _, binding := range bindings {
				if ref := names.TemplateOf(binding.Spec.Resource); rollout.MayMatch(e.Object, ref) || e.Old != nil && rollout.MayMatch(e.Old, ref) {
					queue.Enqueue(client.ObjectKeyFromObject(binding))
				}
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.StagedRollout{}, func(e loop.Event[*v1alpha1.StagedRollout]) {
			binding, moving := hub.RolloutBinding(client.ObjectKeyFromObject(e.Object)), !e.Deleted && rollout.Active(&e.Object.Status)
			active.set(binding, moving, judgedByUsers(rollout.Template(e.Object)))
			if moving || e.Edited() {
				queue.EnqueueEvent(e.Initial && !moving, binding)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.RolloutApproval{}, func(e loop.Event[*v1alpha1.RolloutApproval]) {
			if e.Created && !e.Initial {
				queue.Enqueue(hub.RolloutBinding(client.ObjectKey{Namespace: e.New.Namespace, Name: e.New.Spec.Rollout}))
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			if binding, ok := names.BindingOf(e.Object); ok && !e.Initial {
				for _, key := range active.judgedBy(binding) {
					queue.Enqueue(key)
				}
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			paused := func(cluster *clusterv1alpha1.Cluster) bool {
				return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionPaused)
			}
			if !e.Initial && (e.Edited() || aggregate.Unreachable(e.Old) != aggregate.Unreachable(e.New) || paused(e.Old) != paused(e.New)) {
				queue.Enqueue(active.all()...)
			}
		}))
}

// activeRollouts has the bindings whose rollouts move by themselves, so that a member's reports cost the others nothing.
type activeRollouts struct {
	mu sync.Mutex
	// byNamespace says, by binding name, whether the object is judged by the workloads that use it.
	byNamespace map[string]map[string]bool
}

func (a *activeRollouts) set(binding client.ObjectKey, active, byUsers bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !active {
		if delete(a.byNamespace[binding.Namespace], binding.Name); len(a.byNamespace[binding.Namespace]) == 0 {
			delete(a.byNamespace, binding.Namespace)
		}
		return
	}
	if a.byNamespace[binding.Namespace] == nil {
		a.byNamespace[binding.Namespace] = map[string]bool{}
	}
	a.byNamespace[binding.Namespace][binding.Name] = byUsers
}

// judgedBy returns the bindings whose rollouts may go by the Works of one.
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
