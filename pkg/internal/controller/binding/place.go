package binding

import (
	"encoding/json"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// place sets a binding's clusters. One that is not ours to schedule only loses the members that have left.
// So does a finished Job's, which would otherwise run again wherever it was moved.
func place(s *subject, fleet []*clusterv1alpha1.Cluster) (decision schedule.Decision, scheduled bool, err error) {
	binding, spec := s.want, &s.want.Spec
	claimed := claim.MarkOn(binding).Held() || binding.Labels[workv1alpha2.BindingManagedByLabel] != ""
	ours := spec.SchedulerName == "" || spec.SchedulerName == corev1.DefaultSchedulerName
	if !claimed || !ours || spec.Placement == nil || spec.SchedulingSuspended() || s.finished && binding.ResourceVersion != "" {
		spec.Clusters = schedule.Remaining(fleet, spec.Clusters)
		return decision, false, nil
	}
	placement, err := json.Marshal(spec.Placement)
	if err != nil {
		return decision, false, err
	}
	var trigger string
	if spec.RescheduleTriggeredAt != nil {
		trigger = spec.RescheduleTriggeredAt.UTC().Format(time.RFC3339)
	}
	kind := schema.FromAPIVersionAndKind(spec.Resource.APIVersion, spec.Resource.Kind)
	decision = schedule.Place(fleet, schedule.Demand{
		UID: spec.Resource.UID, Kind: kind, Placement: *spec.Placement,
		HasReplicas: s.rule.HasReplicas(), Replicas: spec.Replicas, Current: spec.Clusters,
		Pinned: s.hasCompletions,
		Afresh: binding.Annotations[names.AppliedPlacementAnnotation] != string(placement) || binding.Annotations[v1alpha1.RescheduledAnnotation] != trigger,
	})
	spec.Clusters = decision.Shares
	if decision.Fits {
		render.Annotate(binding, names.AppliedPlacementAnnotation, string(placement))
		render.Annotate(binding, v1alpha1.RescheduledAnnotation, trigger)
	}
	return decision, true, nil
}

// post reports a decision on s.want, which has been stored.
func (c *Controller) post(s *subject, decision schedule.Decision) {
	binding, key := s.want, client.ObjectKeyFromObject(s.want)
	condition := metav1.Condition{
		Type: workv1alpha2.Scheduled, Status: metav1.ConditionTrue, Reason: workv1alpha2.BindingReasonSuccess,
		Message: events.Clip(decision.Message()), ObservedGeneration: binding.Generation,
	}
	if !decision.Fits {
		condition.Status, condition.Reason = metav1.ConditionFalse, workv1alpha2.BindingReasonNoClusterFit
	}
	last, _ := c.Outcomes.Scheduled.Get(key)
	c.Outcomes.Scheduled.Post(key, hub.Scheduled{UID: binding.UID, Condition: condition})

	switch {
	case !decision.Fits && last.Condition != condition:
		metrics.ScheduleAttempts.WithLabelValues("error").Inc()
		c.Hub.Events.Warning("ScheduleBindingFailed", condition.Message, hub.BindingObject(binding), hub.TemplateSubject(binding))
	case decision.Fits && (s.stored == nil || !equality.Semantic.DeepEqual(s.stored.Spec.Clusters, binding.Spec.Clusters)):
		metrics.ScheduleAttempts.WithLabelValues("scheduled").Inc()
		message := "Placed on " + schedule.Describe(decision.Shares, s.rule.HasReplicas())
		c.Hub.Events.Success("ScheduleBindingSucceed", message, hub.BindingObject(binding), hub.TemplateSubject(binding))
	}
}
