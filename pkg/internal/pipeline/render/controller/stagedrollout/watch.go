package stagedrollout

import (
	"context"
	"errors"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// Watch queues a binding when its rollout may be able to move.
func (s *Stepper) Watch(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	s.started = s.Hub.Clock.Now()
	enqueueFor := func(trigger string) {
		var list v1alpha1.StagedRolloutList
		_ = s.Hub.Cache.List(ctx, &list, client.MatchingFields{byTrigger: trigger}, client.UnsafeDisableDeepCopy)
		for _, staged := range hub.Pointers(list.Items) {
			queue.Enqueue(hub.RolloutBinding(client.ObjectKeyFromObject(staged)))
		}
	}
	return errors.Join(
		s.Hub.Cache.IndexField(ctx, &v1alpha1.StagedRollout{}, byTrigger, triggers),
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
				enqueueFor(binding.String())
				enqueueFor(anyWorkIn + binding.Namespace)
			}
		}),
		loop.Watch(ctx, s.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if AvailabilityChanged(e) {
				enqueueFor(anyCluster)
			}
		}))
}

// AvailabilityChanged reports whether a Cluster was edited, paused or resumed, or has become reachable or unreachable.
func AvailabilityChanged(e loop.Event[*clusterv1alpha1.Cluster]) bool {
	paused := func(cluster *clusterv1alpha1.Cluster) bool {
		return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionPaused)
	}
	return !e.Initial && (e.Edited() || availability.Unreachable(e.Old) != availability.Unreachable(e.New) || paused(e.Old) != paused(e.New))
}

// byTrigger indexes the rollouts that are under way by the changes that can move them on. Other rollouts are not
// in the index, so that they cost nothing when a member reports.
const byTrigger = "trigger"

// The values of that index are anyCluster, the key of the rollout's binding, and anyWorkIn followed by a namespace.
const anyCluster, anyWorkIn = "clusters", "works:"

func triggers(object client.Object) []string {
	staged := object.(*v1alpha1.StagedRollout)
	binding := hub.RolloutBinding(client.ObjectKeyFromObject(staged))
	switch {
	case !rollout.Active(&staged.Status):
		return nil
	case judgedByUsers(rollout.Template(staged)):
		return []string{anyCluster, anyWorkIn + binding.Namespace}
	}
	return []string{anyCluster, binding.String()}
}
