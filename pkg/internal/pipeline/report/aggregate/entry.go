package aggregate

import (
	"cmp"
	"encoding/json"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// CauseOf returns why the copy of a binding's entry is not well. Its Reason is empty if the member gives no cause.
func CauseOf(item workv1alpha2.AggregatedStatusItem) interpreter.Cause {
	if item.Status == nil {
		return interpreter.Cause{}
	}
	return interpreter.ReflectedCause(item.Status.Raw)
}

// Wanted returns how many replicas the member of a binding's entry should run.
// That is its share, unless an override or an autoscaler in the member has set another count.
func Wanted(binding *workv1alpha2.ResourceBinding, item workv1alpha2.AggregatedStatusItem) int32 {
	var counts struct {
		Retained   *int32 `json:"specReplicas"`
		Overridden *int32 `json:"navarch.io/replicas"`
	}
	share := binding.Spec.AssignedReplicasForCluster(item.ClusterName)
	if item.Status == nil || json.Unmarshal(item.Status.Raw, &counts) != nil {
		return share
	}
	return *cmp.Or(counts.Retained, counts.Overridden, &share)
}
