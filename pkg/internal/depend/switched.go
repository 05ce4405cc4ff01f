package depend

import (
	"encoding/json"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Switched reports whether a member is done with a Work's earlier content, and so with what only that needed.
func Switched(work *workv1alpha1.Work) bool {
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	if applied == nil || applied.Status != metav1.ConditionTrue || applied.ObservedGeneration != work.Generation {
		return false
	}
	for _, observed := range work.Status.ManifestStatuses {
		// Until a rollout is healthy, the old Pods may be what is serving.
		var pods struct{ Replicas, CurrentNumberScheduled int64 }
		if observed.Health != workv1alpha1.ResourceHealthy && observed.Status != nil &&
			json.Unmarshal(observed.Status.Raw, &pods) == nil && pods.Replicas+pods.CurrentNumberScheduled > 0 {
			return false
		}
	}
	return true
}
