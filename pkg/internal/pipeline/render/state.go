package render

import (
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// handOverState labels a manifest with the state of the copy that it replaces.
// It does so only if there is one successor, because two copies must not resume from the same state.
func handOverState(manifest metav1.Object, spec *workv1alpha2.ResourceBindingSpec, member string) {
	if len(spec.GracefulEvictionTasks) == 0 || len(spec.Clusters) != 1 || spec.Clusters[0].Name != member {
		return
	}
	if task := spec.GracefulEvictionTasks[len(spec.GracefulEvictionTasks)-1]; names.PurgesFirst(task) && !slices.Contains(task.ClustersBeforeFailover, member) {
		for key, value := range task.PreservedLabelState {
			if !claim.IsMark(key) {
				names.Label(manifest, key, value)
			}
		}
	}
}

func handOverReplicas(manifest *unstructured.Unstructured, rule interpreter.Rule, binding metav1.Object, member string) error {
	handover, due := names.Handovers(binding)[member]
	if !due {
		return nil
	}
	names.Annotate(manifest, v1alpha1.SetReplicasAnnotation, handover.String())
	return rule.SetReplicas(manifest, handover.Replicas)
}
