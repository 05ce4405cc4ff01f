package aggregate

import (
	"cmp"
	"encoding/json"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// replicasKey holds, in an entry's status, the replica count that an override has set. Tenants cannot read it from the Work.
const replicasKey = "navarch.io/replicas"

func withReplicas(status *runtime.RawExtension, replicas int32) *runtime.RawExtension {
	var fields map[string]any
	if status == nil || utiljson.Unmarshal(status.Raw, &fields) != nil || fields == nil {
		return status
	}
	fields[replicasKey] = replicas
	return encode(fields)
}

func encode(status map[string]any) *runtime.RawExtension {
	if status == nil {
		return nil
	}
	raw, _ := json.Marshal(status) // Its values come from JSON.
	return &runtime.RawExtension{Raw: raw}
}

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
