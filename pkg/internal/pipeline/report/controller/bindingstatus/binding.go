package bindingstatus

import (
	"context"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// fleet reads a binding's Works, its Clusters and its rollout from the cache.
func (c *Controller) fleet(ctx context.Context, binding *hub.Binding) (fleet aggregate.Fleet, err error) {
	key := client.ObjectKeyFromObject(binding)
	if unwritten, _ := c.Outcomes.Unwritten.Get(key); unwritten.UID == binding.UID {
		fleet.Unwritten = unwritten.Reasons
	}
	fleet.Works, err = hub.WorksOf(ctx, c.Hub.Cache, key)
	if err != nil {
		return fleet, err
	}
	staged, err := hub.GetRollout(ctx, c.Hub.Cache, key)
	if err != nil {
		return fleet, err
	}
	if staged != nil && staged.Status.Phase != "" && metav1.IsControlledBy(staged, binding) {
		fleet.Rollout = &staged.Status
	}
	members := sets.KeySet(fleet.Works)
	for _, target := range names.Targets(&binding.Spec) {
		members.Insert(target.Name)
	}
	fleet.Clusters = make(map[string]*clusterv1alpha1.Cluster, len(members))
	for name := range members {
		fleet.Clusters[name], err = c.Hub.Clusters.Get(ctx, name)
		if err != nil {
			return fleet, err
		}
	}
	return fleet, nil
}

func (c *Controller) statusOf(binding *hub.Binding, fleet aggregate.Fleet, items []workv1alpha2.AggregatedStatusItem) workv1alpha2.ResourceBindingStatus {
	status := binding.Status
	status.AggregatedStatus, status.Conditions = items, slices.Clone(status.Conditions)
	if scheduled, _ := c.Outcomes.Scheduled.Get(client.ObjectKeyFromObject(binding)); scheduled.UID == binding.UID {
		meta.SetStatusCondition(&status.Conditions, scheduled.Condition)
		if generation := scheduled.Condition.ObservedGeneration; scheduled.Condition.Status == metav1.ConditionTrue && status.SchedulerObservedGeneration != generation {
			status.SchedulerObservedGeneration, status.LastScheduledTime = generation, new(metav1.NewTime(c.Hub.Clock.Now()))
			status.SchedulerObservedAffinityName = scheduled.Affinity
		}
	}
	setOrRemove(&status.Conditions, workv1alpha2.FullyApplied, new(aggregate.FullyApplied(binding, items)))
	setOrRemove(&status.Conditions, v1alpha1.ConditionTaintsTolerated, aggregate.Pending(fleet))
	setOrRemove(&status.Conditions, v1alpha1.ConditionRolledOut, aggregate.RolledOut(fleet))
	setOrRemove(&status.Conditions, v1alpha1.ConditionDrifted, aggregate.Drifted(fleet))
	setOrRemove(&status.Conditions, v1alpha1.ConditionVolumesBound, volume.BindingCondition(binding, fleet.Works))
	return status
}

func (c *Controller) writeBinding(ctx context.Context, binding *hub.Binding, status workv1alpha2.ResourceBindingStatus) error {
	if render.Same(binding.Status, status) {
		return nil
	}
	want := *binding
	want.Status = status
	return c.recordWrite(hub.BindingObject(binding), client.IgnoreNotFound(c.Hub.Client.Status().Update(ctx, hub.BindingObject(&want))))
}

func setOrRemove(conditions *[]metav1.Condition, conditionType string, condition *metav1.Condition) {
	if condition == nil {
		meta.RemoveStatusCondition(conditions, conditionType)
		return
	}
	// The message of VolumesBound is parsed for its list of members, so it must not be shortened.
	if conditionType != v1alpha1.ConditionVolumesBound {
		condition.Message = events.Clip(condition.Message)
	}
	meta.SetStatusCondition(conditions, *condition)
}
