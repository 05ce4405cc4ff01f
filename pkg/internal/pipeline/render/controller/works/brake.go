package works

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

// undoGrace is how long the brake stays engaged after the number of removals has fallen below its threshold.
// An undo reaches the bindings one by one,
// and the last of them must not be removed meanwhile.
const undoGrace = 10 * time.Second

// braked says until when each pending removal from a member is held. replanning is set while an edit has yet to reach all its bindings.
func (r *reviewer) braked(cluster *clusterv1alpha1.Cluster, pending map[names.Ref]time.Time, replanning bool, now time.Time) map[names.Ref]time.Time {
	held := r.brake.Holds(pending, cluster, now)
	if len(held) > 0 {
		r.lastBraked.Set(cluster.Name, now)
		return held
	}
	if last, _ := r.lastBraked.Get(cluster.Name); removal.Engaged(cluster) && (replanning || now.Sub(last) < undoGrace) {
		return removal.Brake{Period: r.brake.Period}.Holds(pending, cluster, now)
	}
	r.lastBraked.Delete(cluster.Name)
	return nil
}

// showBrake updates the condition, the event and the metric that show which removals the brake holds. cluster may be nil.
func (r *reviewer) showBrake(ctx context.Context, member string, cluster *clusterv1alpha1.Cluster, held map[names.Ref]time.Time) error {
	if len(held) == 0 {
		metrics.RemovalsHeld.DeleteLabelValues(member)
	} else {
		metrics.RemovalsHeld.WithLabelValues(member).Set(float64(len(held)))
	}
	if cluster == nil {
		return nil
	}
	want := cluster.DeepCopy()
	var message string
	var changed bool
	if len(held) == 0 {
		changed = meta.RemoveStatusCondition(&want.Status.Conditions, v1alpha1.ConditionRemovalsHeld)
	} else {
		cause, undo := "An edit of a Cluster or a policy", "Undo the edit"
		if !cluster.DeletionTimestamp.IsZero() {
			cause, undo = "The deletion of the Cluster", "Join the member again"
		}
		first := slices.MinFunc(slices.Collect(maps.Values(held)), time.Time.Compare)
		message = fmt.Sprintf("%s would remove %d objects from %s, so the brake holds them until %s. %s to keep them, or run `navarch resume %[3]s` to list them and let them go now",
			cause, len(held), member, first.UTC().Format(time.RFC3339), undo)
		changed = meta.SetStatusCondition(&want.Status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionRemovalsHeld, Status: metav1.ConditionTrue, Reason: "ManyRemovals", Message: message, LastTransitionTime: metav1.NewTime(r.hub.Clock.Now()),
		})
	}
	if !changed {
		return nil
	}
	// Other controllers write to the same list of conditions, so the patch must not overwrite a later version.
	err := r.hub.Client.Status().Patch(ctx, want, client.MergeFromWithOptions(cluster, client.MergeFromWithOptimisticLock{}))
	if err == nil && !removal.Engaged(cluster) {
		r.events.Warning(v1alpha1.ConditionRemovalsHeld, message, want)
	}
	return client.IgnoreNotFound(err)
}
