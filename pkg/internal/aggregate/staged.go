package aggregate

import (
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	staging "github.com/navarch-io/navarch/pkg/internal/rollout"
)

// The condition of a template whose staged rollout has stopped. kstatus takes its type for a failure.
const (
	conditionStalled = "Stalled"
	reasonStopped    = "RolloutFailed"
)

// RolledOut is a binding's condition of that name, or nil if its object is not staged.
func RolledOut(fleet Fleet) *metav1.Condition {
	if fleet.Rollout == nil {
		return nil
	}
	condition := &metav1.Condition{
		Type: v1alpha1.ConditionRolledOut, Status: metav1.ConditionFalse, Reason: string(fleet.Rollout.Phase), Message: staging.Summary(fleet.Rollout),
	}
	if fleet.Rollout.Phase == v1alpha1.RolloutComplete {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

// Stage takes a template's rollout, which may be nil, into account. Until its last soak is over, the template does not count as observed.
func (t *Totals) Stage(template metav1.Object, status *v1alpha1.StagedRolloutStatus) {
	if status == nil {
		return
	}
	// With no generation, the version moves with each write of the status that is being made.
	current := template.GetGeneration() == 0 || staging.Covers(status, template, nil)
	t.Bound = t.Bound && current && status.Phase == v1alpha1.RolloutComplete
	switch {
	case current && staging.Stopped(status):
		t.Stopped = staging.Summary(status)
	case current && status.Phase == v1alpha1.RolloutProgressing:
		t.Staging = staging.Summary(status)
	}
}

// withStop gives a new status, which is nil if the stored one is right, the Stalled condition while a rollout is stopped.
// It is for the kinds that have room for one, but for Deployments, which have a way of their own.
func withStop(template *unstructured.Unstructured, status map[string]any, totals Totals) map[string]any {
	stored, _ := template.Object["status"].(map[string]any)
	ours := func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == conditionStalled && condition["reason"] == reasonStopped
	}
	before, _ := stored["conditions"].([]any)
	had := slices.IndexFunc(before, ours)
	if totals.Stopped == "" && had < 0 {
		return status
	}
	if status == nil {
		status = stored
	}
	conditions, listed := status["conditions"].([]any)
	conditions = slices.DeleteFunc(slices.Clone(conditions), ours)
	kind := template.GroupVersionKind().GroupKind()
	room := kind == interpret.StatefulSet || kind == interpret.DaemonSet || kind == interpret.ReplicaSet || listed && totals.Rule.Definition().CRD

	status = maps.Clone(status)
	if totals.Stopped != "" && room && status != nil && findCondition(conditions, conditionStalled) == nil {
		var since any = totals.Now.UTC().Format(time.RFC3339)
		if had >= 0 {
			since = before[had].(map[string]any)["lastTransitionTime"]
		}
		conditions = append(conditions, map[string]any{
			"type": conditionStalled, "status": "True", "reason": reasonStopped, "message": totals.Stopped, "lastTransitionTime": since,
		})
	}
	if len(conditions) > 0 {
		status["conditions"] = conditions
	} else if listed {
		delete(status, "conditions")
	}
	if reflect.DeepEqual(status, stored) {
		return nil
	}
	return status
}
