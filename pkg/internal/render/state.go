package render

import (
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PurgesFirst reports whether a task's old copy must go before its replacement starts.
func PurgesFirst(task workv1alpha2.GracefulEvictionTask) bool {
	direct := task.PurgeMode == policyv1alpha1.PurgeModeDirectly || task.PurgeMode == policyv1alpha1.Immediately //nolint:staticcheck // Older policies use the former name.
	return direct && (task.SuppressDeletion == nil || !*task.SuppressDeletion)
}

// handOverState labels a manifest with the state of the copy that it replaces. Only a sole successor gets it: two copies must not resume one state.
func handOverState(manifest metav1.Object, spec *workv1alpha2.ResourceBindingSpec, member string) {
	if len(spec.GracefulEvictionTasks) == 0 || len(spec.Clusters) != 1 || spec.Clusters[0].Name != member {
		return
	}
	if task := spec.GracefulEvictionTasks[len(spec.GracefulEvictionTasks)-1]; PurgesFirst(task) && !slices.Contains(task.ClustersBeforeFailover, member) {
		for key, value := range task.PreservedLabelState {
			if !IsMark(key) {
				Label(manifest, key, value)
			}
		}
	}
}
