package rollout

import (
	"cmp"
	"fmt"
	"strconv"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// MemberHealth is the health of a revision in one member. If neither Healthy nor Unhealthy is set, it is not known yet.
type MemberHealth struct {
	Applied, Healthy, Unhealthy bool
	// Why says what keeps it from being healthy.
	Why string
	// Shape is a hash that changes whenever the member's controllers get new work, for example when the workload is scaled.
	Shape string
}

// Mark says on a Work which revision it has, and whether the template has a later one. A number of 0 is for an object that is not staged.
func Mark(work *workv1alpha1.Work, number int64, heldBack bool) {
	delete(work.Annotations, v1alpha1.StagedRevisionAnnotation)
	delete(work.Annotations, v1alpha1.HeldBackAnnotation)
	if number != 0 {
		metav1.SetMetaDataAnnotation(&work.ObjectMeta, v1alpha1.StagedRevisionAnnotation, strconv.FormatInt(number, 10))
	}
	if heldBack {
		metav1.SetMetaDataAnnotation(&work.ObjectMeta, v1alpha1.HeldBackAnnotation, "true")
	}
}

// NumberOf is the revision that a Work or a RolloutRevision has, or 0.
func NumberOf(object metav1.Object) int64 {
	number, _ := strconv.ParseInt(object.GetAnnotations()[v1alpha1.StagedRevisionAnnotation], 10, 64)
	return number
}

// HeldBack reports whether a Work has an earlier revision than its template.
func HeldBack(work *workv1alpha1.Work) bool {
	return work.Annotations[v1alpha1.HeldBackAnnotation] != ""
}

// Observe reads a member's Work, which may be nil. refusal is why it could not be written, if that is known.
// users are the Works, in that member, of the workloads by which the object is judged.
func Observe(work *workv1alpha1.Work, revision int64, refusal string, users []*workv1alpha1.Work) MemberHealth {
	if work == nil || !work.DeletionTimestamp.IsZero() || NumberOf(work) != revision {
		return MemberHealth{Why: cmp.Or(refusal, names.WaitingForWork)}
	}
	health := healthOf(work)
	switch applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied); {
	case applied == nil || applied.ObservedGeneration != work.Generation:
		return MemberHealth{Why: names.WaitingForMember}
	case applied.Status != metav1.ConditionTrue:
		return MemberHealth{Why: cmp.Or(applied.Message, "its Work is not applied")}
	}
	// The health of an edited copy says nothing about the revision.
	if drifted := meta.FindStatusCondition(work.Status.Conditions, v1alpha1.ConditionDrifted); drifted != nil {
		return MemberHealth{Applied: true, Why: "it has been edited in the member: " + drifted.Message}
	}
	shape := health.Shape
	for _, user := range users {
		own := healthOf(user)
		shape += own.Shape
		if !own.Healthy && !health.Unhealthy && (health.Healthy || own.Unhealthy) {
			health = MemberHealth{Unhealthy: own.Unhealthy, Why: fmt.Sprintf("for %s, which uses it, %s", subject(user), own.Why)}
		}
	}
	health.Applied, health.Shape = true, digest(shape)
	return health
}

// Idle reports whether a Work, which may be nil, is of a workload that has no Pods, and so is healthy whatever its content.
func Idle(work *workv1alpha1.Work) bool {
	if work == nil || len(work.Status.ManifestStatuses) == 0 || work.Status.ManifestStatuses[0].Status == nil {
		return false
	}
	observed := work.Status.ManifestStatuses[0]
	var pods struct {
		Replicas int64 `json:"replicas"`
		Nodes    int64 `json:"desiredNumberScheduled"`
	}
	switch (schema.GroupKind{Group: observed.Identifier.Group, Kind: observed.Identifier.Kind}) {
	case interpreter.Deployment, interpreter.StatefulSet, interpreter.ReplicaSet, interpreter.DaemonSet:
		return json.Unmarshal(observed.Status.Raw, &pods) == nil && pods.Replicas+pods.Nodes == 0
	}
	return false
}

func subject(work *workv1alpha1.Work) string {
	if len(work.Status.ManifestStatuses) == 0 {
		return "the Work " + work.Name
	}
	id := work.Status.ManifestStatuses[0].Identifier
	return names.Ref{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}.String()
}

func healthOf(work *workv1alpha1.Work) MemberHealth {
	if len(work.Status.ManifestStatuses) == 0 {
		return MemberHealth{Why: "the member has not reported"}
	}
	observed := work.Status.ManifestStatuses[0]
	var status map[string]any
	if observed.Status != nil {
		_ = json.Unmarshal(observed.Status.Raw, &status) // If the status cannot be parsed, every count is zero.
	}
	count := func(key string) int64 {
		n, _ := status[key].(int64)
		return n
	}
	health := MemberHealth{Shape: fmt.Sprintln(work.Name, work.Generation, count("generation"), count("desiredNumberScheduled"))}
	kind := schema.GroupKind{Group: observed.Identifier.Group, Kind: observed.Identifier.Kind}
	// A batch workload need not have finished, which may take longer than any deadline.
	unfinished := order.Unfinished(kind, status) != ""
	switch {
	case observed.Health == workv1alpha1.ResourceUnknown && observed.Status == nil:
		health.Why = "its health is not known, as it has no status"
	case observed.Health != workv1alpha1.ResourceHealthy && observed.Health != workv1alpha1.ResourceUnhealthy:
		health.Why = "its health is not known"
	case count("observedGeneration") < count("generation") || status[interpreter.LagKey] != nil:
		health.Why = "its controller in the member has not seen it yet"
	case observed.Health == workv1alpha1.ResourceHealthy && !unfinished:
		health.Healthy = true
	default:
		health.Unhealthy, health.Why = observed.Health == workv1alpha1.ResourceUnhealthy, "the member reports it unhealthy"
		if total := count("replicas"); total > 0 && (kind == interpreter.Deployment || kind == interpreter.StatefulSet) {
			health.Why = fmt.Sprintf("%d of %d replicas are up to date, and %d available", count("updatedReplicas"), total, count("availableReplicas"))
		}
	}
	return health
}
