package render

import (
	"encoding/json"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// CronMove says which members' copies of a CronJob are suspended while it leaves a member in which it has active Jobs.
type CronMove struct {
	// Stopped are the members that it is leaving.
	Stopped []string `json:"stopped,omitempty"`
	// Waiting are its new members. Their copies are suspended only if its runs must not overlap.
	Waiting []string `json:"waiting,omitempty"`
}

// CronMoveOf returns a binding's record, which is empty if it has none.
func CronMoveOf(binding *workv1alpha2.ResourceBinding) (move CronMove) {
	text := binding.Annotations[v1alpha1.CronMoveAnnotation]
	if text == "" || names.TemplateOf(binding.Spec.Resource).GroupKind() != interpret.CronJob || json.Unmarshal([]byte(text), &move) != nil {
		return CronMove{}
	}
	return move
}

// SetCronMove stores a record on a binding.
func SetCronMove(binding *workv1alpha2.ResourceBinding, move CronMove) {
	var text []byte
	if len(move.Stopped)+len(move.Waiting) > 0 {
		text, _ = json.Marshal(move) // It holds nothing that JSON cannot.
	}
	Annotate(binding, v1alpha1.CronMoveAnnotation, string(text))
}

// suspendForMove suspends a member's copy of a CronJob if the binding asks for that.
func suspendForMove(manifest *unstructured.Unstructured, binding *workv1alpha2.ResourceBinding, member string) error {
	move := CronMoveOf(binding)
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

// StopRuns suspends the CronJob in a Work that is no longer rendered, if the binding asks for that.
func StopRuns(work *workv1alpha1.Work, binding *workv1alpha2.ResourceBinding, member string) error {
	if !slices.Contains(CronMoveOf(binding).Stopped, member) {
		return nil
	}
	manifest, suspended := cronJobIn(work)
	if manifest == nil || suspended {
		return nil
	}
	if err := suspendForMove(manifest, binding, member); err != nil {
		return err
	}
	raw, err := json.Marshal(manifest.Object)
	work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: raw}}}
	return err
}

// RunsStopped reports whether a Work has a suspended CronJob.
func RunsStopped(work *workv1alpha1.Work) bool {
	_, suspended := cronJobIn(work)
	return suspended
}

func cronJobIn(work *workv1alpha1.Work) (manifest *unstructured.Unstructured, suspended bool) {
	manifest = &unstructured.Unstructured{}
	if all := work.Spec.Workload.Manifests; len(all) != 1 || manifest.UnmarshalJSON(all[0].Raw) != nil || names.RefOf(manifest).GroupKind() != interpret.CronJob {
		return nil, false
	}
	suspended, _, _ = unstructured.NestedBool(manifest.Object, "spec", "suspend")
	return manifest, suspended
}
