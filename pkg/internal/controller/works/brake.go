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
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/removal"
)

// undoGrace is how long the brake stays engaged after its removals have become few. An undo reaches the bindings one by one,
// and the last of them must not be removed meanwhile.
const undoGrace = 10 * time.Second

// braked says until when each pending removal from a member is held. replanning is set while an edit has yet to reach all its bindings.
func (g *removalGate) braked(cluster *clusterv1alpha1.Cluster, pending map[names.Ref]time.Time, replanning bool, now time.Time) map[names.Ref]time.Time {
	held := g.Brake.Holds(pending, cluster, now)
	if len(held) > 0 {
		g.lastBraked.Set(cluster.Name, now)
		return held
	}
	if last, _ := g.lastBraked.Get(cluster.Name); removal.Engaged(cluster) && (replanning || now.Sub(last) < undoGrace) {
		return removal.Brake{Period: g.Brake.Period}.Holds(pending, cluster, now)
	}
	g.lastBraked.Delete(cluster.Name)
	return nil
}

func brakeReason(member string, until time.Time) string {
	return fmt.Sprintf("it is no longer placed here, and the brake holds its removal until %s: undo the edit, or run `navarch resume %s`",
		until.UTC().Format(time.RFC3339), member)
}

// showBrake keeps a member's condition, event and metric in line with the removals that are held. cluster may be nil.
func (c *Controller) showBrake(ctx context.Context, member string, cluster *clusterv1alpha1.Cluster, held map[names.Ref]time.Time) error {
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
			Type: v1alpha1.ConditionRemovalsHeld, Status: metav1.ConditionTrue, Reason: "ManyRemovals", Message: message, LastTransitionTime: metav1.NewTime(c.Clock.Now()),
		})
	}
	if !changed {
		return nil
	}
	// The conditions are one list, with other writers.
	err := c.Hub.Client.Status().Patch(ctx, want, client.MergeFromWithOptions(cluster, client.MergeFromWithOptimisticLock{}))
	if err == nil && !removal.Engaged(cluster) {
		c.Events.Warning(v1alpha1.ConditionRemovalsHeld, message, want)
	}
	return client.IgnoreNotFound(err)
}
