package dependency

import (
	"cmp"
	"encoding/json"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Switched reports whether a member has finished with a Work's earlier content, so that the dependencies of that content can go.
func Switched(work *workv1alpha1.Work) bool {
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	if applied == nil || applied.Status != metav1.ConditionTrue || applied.ObservedGeneration != work.Generation {
		return false
	}
	return len(work.Status.ManifestStatuses) > 0 && !slices.ContainsFunc(work.Status.ManifestStatuses, mayRunOldPods)
}

func mayRunOldPods(observed workv1alpha1.ManifestStatus) bool {
	if observed.Health != workv1alpha1.ResourceHealthy && observed.Health != workv1alpha1.ResourceUnhealthy {
		return true
	}
	var pods struct {
		Replicas, CurrentNumberScheduled, UpdatedNumberScheduled int64
		UpdatedReplicas                                          *int64
	}
	if observed.Status == nil || json.Unmarshal(observed.Status.Raw, &pods) != nil {
		return false
	}
	if kind := (schema.GroupKind{Group: observed.Identifier.Group, Kind: observed.Identifier.Kind}); kind == interpreter.Deployment || kind == interpreter.StatefulSet {
		pods.UpdatedReplicas = cmp.Or(pods.UpdatedReplicas, new(int64))
	}
	// Healthy is not enough: old Pods count as available, and a partition keeps them on purpose.
	return observed.Health == workv1alpha1.ResourceUnhealthy && pods.Replicas+pods.CurrentNumberScheduled > 0 ||
		pods.Replicas > ptr.Deref(pods.UpdatedReplicas, pods.Replicas) || pods.CurrentNumberScheduled > pods.UpdatedNumberScheduled
}
