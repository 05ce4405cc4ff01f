package simulate

import (
	"context"
	"slices"
	"strconv"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// tieTrials is how many UIDs are tried. The chance that all of them break a two-way tie alike is 1 in 2^23.
const tieTrials = 24

// tied reports whether the placement of a template that does not exist yet depends on its UID.
func (s *Simulation) tied(f *Result) bool {
	if f.Binding == nil {
		return false
	}
	var first []scheduler.Share
	for i := range tieTrials {
		trial := f.Binding.DeepCopy()
		trial.Spec.Resource.UID = types.UID(strconv.Itoa(i))
		place.Place(trial, f.Subject(), s.World).Done(false)
		if i == 0 {
			first = trial.Spec.Clusters
		} else if !slices.Equal(first, trial.Spec.Clusters) {
			return true
		}
	}
	return false
}

// PassedOver says why each affinity group before the one in use would not fit now, up to the first that would.
// The scheduler looks back at those only for failback. Call it before Place.
func (s *Simulation) PassedOver(f *Result) []scheduler.GroupFailure {
	if f.Binding == nil || f.Binding.Spec.Placement == nil || len(f.Binding.Spec.Placement.ClusterAffinities) == 0 {
		return nil
	}
	trial := f.Binding.DeepCopy()
	trial.Spec.RescheduleTriggeredAt = new(metav1.NewTime(s.World.Now))
	names.Annotate(trial, v1alpha1.RescheduledAnnotation, "")
	outcome := place.Place(trial, f.Subject(), s.World)
	outcome.Done(false)
	if outcome.Blind {
		return nil
	}
	if outcome.Fits {
		message := "would fit now: a WorkloadRebalancer moves it back"
		if after := f.Binding.Annotations[v1alpha1.FailbackAfterAnnotation]; after != "" && !f.Rule.IsBatch() {
			message = "would fit now, and gets it back once its members have been healthy for " + after
		}
		return append(outcome.Failed, scheduler.GroupFailure{Affinity: outcome.Affinity, Message: message})
	}
	return outcome.Failed
}

// retaint applies the ClusterTaintPolicies to the Clusters, if the plan changes either.
func retaint(ctx context.Context, h *Hub, what Supposition) error {
	if !slices.ContainsFunc(what.Objects, func(object *unstructured.Unstructured) bool {
		return object.GroupVersionKind().GroupKind() == clusterKind || object.GetKind() == policyv1alpha1.ResourceKindClusterTaintPolicy
	}) {
		return nil
	}
	var policies policyv1alpha1.ClusterTaintPolicyList
	var clusters clusterv1alpha1.ClusterList
	if err := h.List(ctx, &policies); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if err := h.List(ctx, &clusters); err != nil {
		return err
	}
	for i := range clusters.Items {
		availability.ApplyTaints(&clusters.Items[i], policies.Items, time.Now())
		if err := h.put(&clusters.Items[i]); err != nil {
			return err
		}
	}
	return nil
}

// addOutage warns where an outage of the lost members would move less than their leaving the fleet does. s is the unchanged hub.
func (p *Plan) addOutage(ctx context.Context, s *Simulation, lost []string, results []*Result) error {
	if len(lost) == 0 {
		return nil
	}
	var policies policyv1alpha1.ClusterTaintPolicyList
	if err := s.Hub.List(ctx, &policies); err != nil {
		return s.excuse("ClusterTaintPolicies", err)
	}
	world := s.World
	world.Clusters = slices.Clone(world.Clusters)
	var down []*clusterv1alpha1.Cluster
	for i, cluster := range world.Clusters {
		if slices.Contains(lost, cluster.Name) {
			world.Clusters[i] = cutOff(cluster, policies.Items, world.Now)
			down = append(down, world.Clusters[i])
		}
	}
	var evicting []string
	outage := availability.OutageOf(world.Clusters, world.Now)
	for _, cluster := range down {
		const lead = "the plan assumes that it leaves the fleet. In an outage "
		switch ref := names.NewRef(clusterKind, "", cluster.Name); {
		case !slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute }):
			p.warn(ref, lead+"nothing would move, as no ClusterTaintPolicy would give it a NoExecute taint")
		case outage.Shields(cluster):
			p.warn(ref, lead+"nothing would move, as %s", outage)
		default:
			evicting = append(evicting, cluster.Name)
		}
	}
	for _, f := range results {
		if f.Stored == nil || f.Binding == nil || !slices.ContainsFunc(evicting, f.Stored.Spec.TargetContains) {
			continue
		}
		trial := f.Binding.DeepCopy()
		trial.Spec.Clusters, trial.Spec.GracefulEvictionTasks = slices.Clone(f.Stored.Spec.Clusters), slices.Clone(f.Stored.Spec.GracefulEvictionTasks)
		outcome := place.Place(trial, f.Subject(), world)
		outcome.Done(false)
		for _, delay := range outcome.Delays {
			// An object that fits nowhere has a warning already.
			if slices.Contains(evicting, delay.Member) && !outcome.Blind && (delay.Kind != place.Blocked || f.Outcome.Fits) {
				p.warn(f.Ref, "in an outage that began now, %s", delay)
			}
		}
	}
	return nil
}

// cutOff returns a Cluster as it will be once its member is found to be down.
func cutOff(cluster *clusterv1alpha1.Cluster, policies []policyv1alpha1.ClusterTaintPolicy, now time.Time) *clusterv1alpha1.Cluster {
	cluster = cluster.DeepCopy()
	ready := metav1.Condition{Type: clusterv1alpha1.ClusterConditionReady, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(now)}
	if cluster.Spec.SyncMode == clusterv1alpha1.Pull {
		ready.Status = metav1.ConditionUnknown
	}
	meta.SetStatusCondition(&cluster.Status.Conditions, ready)
	availability.ApplyTaints(cluster, policies, now)
	return cluster
}
