package aggregate

import (
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// A template whose staged rollout has stopped gets this condition. kstatus treats its type as a failure.
const (
	conditionStalled = "Stalled"
	reasonStopped    = "RolloutFailed"
)

// RolledOut returns a binding's RolledOut condition, or nil if its object is not staged.
func RolledOut(fleet Fleet) *metav1.Condition {
	if fleet.Rollout == nil {
		return nil
	}
	condition := &metav1.Condition{
		Type: v1alpha1.ConditionRolledOut, Status: metav1.ConditionFalse, Reason: string(fleet.Rollout.Phase), Message: rollout.Summary(fleet.Rollout),
	}
	if fleet.Rollout.Phase == v1alpha1.RolloutComplete {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

// AddRollout takes a template's staged rollout, which may be nil, into account. The template does not count as observed until the rollout is complete.
func (t *Totals) AddRollout(template metav1.Object, status *v1alpha1.StagedRolloutStatus) {
	if status == nil {
		return
	}
	// An object with no generation could be compared only by resourceVersion, which our own status writes change.
	current := template.GetGeneration() == 0 || rollout.Covers(status, template, nil)
	t.BindingCurrent = t.BindingCurrent && current && status.Phase == v1alpha1.RolloutComplete
	switch {
	case current && rollout.Stopped(status):
		t.Stopped = rollout.Summary(status)
	case current && status.Phase == v1alpha1.RolloutProgressing:
		t.Staging = rollout.Summary(status)
	}
}

// withStalled adds the Stalled condition to a status while a rollout is stopped, and removes it afterwards. A nil status, as argument or
// result, means that the stored one is right. Kinds with no conditions do not get it, and Deployments use their Progressing condition.
func withStalled(template *unstructured.Unstructured, status map[string]any, totals Totals) map[string]any {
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
	hasConditions := kind == interpreter.StatefulSet || kind == interpreter.DaemonSet || kind == interpreter.ReplicaSet || listed && totals.Rule.Definition().CRD

	status = maps.Clone(status)
	if totals.Stopped != "" && hasConditions && status != nil && findCondition(conditions, conditionStalled) == nil {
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
