package render

import (
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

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

// suspendForMove suspends a member's copy of a CronJob if the binding asks for that.
func suspendForMove(manifest *unstructured.Unstructured, binding *workv1alpha2.ResourceBinding, member string) error {
	move := names.CronMoveOf(binding)
	suspend := slices.Contains(move.Stopped, member)
	if !suspend && slices.Contains(move.Waiting, member) {
		policy, _, _ := unstructured.NestedString(manifest.Object, "spec", "concurrencyPolicy")
		suspend = policy != "" && policy != string(batchv1.AllowConcurrent)
	}
	if !suspend {
		return nil
	}
	return unstructured.SetNestedField(manifest.Object, true, "spec", "suspend")
}

// stopRuns suspends the CronJob in a Work that is no longer rendered, if the binding asks for that.
func stopRuns(work *workv1alpha1.Work, binding *workv1alpha2.ResourceBinding, member string) error {
	if !slices.Contains(names.CronMoveOf(binding).Stopped, member) {
		return nil
	}
	manifest, suspended := cronJobIn(work)
	if manifest == nil || suspended {
		return nil
	}
	if err := suspendForMove(manifest, binding, member); err != nil {
		return err
	}
	raw, err := encodeManifest(manifest)
	work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: raw}}}
	return err
}

// runsStopped reports whether a Work has a suspended CronJob.
func runsStopped(work *workv1alpha1.Work) bool {
	_, suspended := cronJobIn(work)
	return suspended
}

func cronJobIn(work *workv1alpha1.Work) (manifest *unstructured.Unstructured, suspended bool) {
	manifest, err := soleManifest(work)
	if err != nil || names.RefOf(manifest).GroupKind() != interpreter.CronJob {
		return nil, false
	}
	suspended, _, _ = unstructured.NestedBool(manifest.Object, "spec", "suspend")
	return manifest, suspended
}
