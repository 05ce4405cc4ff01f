package render

import (
	"strconv"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// MaxManifestBytes leaves room for a Work's metadata and status within etcd's default limit of 1.5 MiB.
const MaxManifestBytes = 1400 << 10

// Work fills in work, which has its namespace, name and permanent ID, for one share. It keeps the metadata that others have added.
func Work(work *workv1alpha1.Work, source Source, share scheduler.Share) (Copy, error) {
	made, err := source.Copy(share)
	if err == nil {
		err = wrap(work, source, made)
	}
	return made, err
}

// wrap puts a Copy into a Work.
func wrap(work *workv1alpha1.Work, source Source, made Copy) error {
	manifest, share, generation := made.Manifest.DeepCopy(), made.share, source.generationFor(work, made)
	var resolution string
	if binding := source.Binding; binding != nil {
		resolution = strings.ToLower(string(binding.Spec.ConflictResolution))
		claim.MarkOn(binding).Stamp(manifest)
		markAsBindings(manifest, binding)
		markAsBindings(work, binding)
		names.Annotate(work, v1alpha1.ReplicasAnnotation, strconv.Itoa(int(share.Replicas)))
		copySettings(work, binding, share.Name)
	}
	names.Annotate(work, resolutionKey, conflictResolution(manifest, resolution))
	names.Annotate(work, v1alpha1.RevisionAnnotation, made.Hash)
	names.Annotate(work, v1alpha1.TemplateHashAnnotation, source.Revision.TemplateHash)
	recordOverrides(work, made)
	made.RecordDivision(work)

	names.Annotate(manifest, v1alpha1.RevisionAnnotation, made.Hash)
	names.Annotate(manifest, workv1alpha2.ResourceTemplateUIDAnnotation, string(source.Template.GetUID()))
	if generation > 0 {
		names.Annotate(manifest, workv1alpha2.ResourceTemplateGenerationAnnotationKey, strconv.FormatInt(generation, 10))
	}
	MarkForWork(manifest, work)

	raw, err := encodeManifest(manifest)
	if err != nil {
		return err
	}
	old := work.Spec.Workload.Manifests
	changes := len(old) != 1 || !SameJSON(old[0].Raw, raw)
	if err := source.noteHubValues(work, made, changes); err != nil {
		return err
	}
	if changes {
		work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: raw}}}
	}
	return nil
}

func recordOverrides(work *workv1alpha1.Work, made Copy) {
	namespaced, clusterWide := override.Records(made.Overrides)
	names.Annotate(work, override.AppliedAnnotation, namespaced)
	names.Annotate(work, override.AppliedClusterAnnotation, clusterWide)
	names.Annotate(work, v1alpha1.OverridesHashAnnotation, override.Hash(made.Overrides))
	var replicas string
	if made.replicas != made.share.Replicas {
		replicas = strconv.Itoa(int(made.replicas))
	}
	names.Annotate(work, v1alpha1.OverriddenReplicasAnnotation, replicas)
}

// Replicas is how many a Work asks of its member: the share, unless an override says otherwise.
func Replicas(work *workv1alpha1.Work, share int32) int32 {
	if count, err := strconv.ParseInt(work.Annotations[v1alpha1.OverriddenReplicasAnnotation], 10, 32); err == nil {
		return int32(count)
	}
	return share
}

// copySettings copies to a Work the settings that say how it is delivered, as opposed to what.
func copySettings(work *workv1alpha1.Work, binding *workv1alpha2.ResourceBinding, cluster string) {
	names.Annotate(work, v1alpha1.OnDriftAnnotation, binding.Annotations[v1alpha1.OnDriftAnnotation])
	names.Annotate(work, v1alpha1.MemberFieldsAnnotation, binding.Annotations[v1alpha1.MemberFieldsAnnotation])
	names.Annotate(work, v1alpha1.UnboundAnnotation, "")
	volume.NoteMounters(work, binding, cluster)
	if work.Annotations[v1alpha1.KeptAnnotation]+work.Annotations[v1alpha1.WithdrawAnnotation] != "" && names.IsTarget(&binding.Spec, cluster) {
		names.Annotate(work, v1alpha1.KeptAnnotation, "")
		names.Annotate(work, v1alpha1.WithdrawAnnotation, "")
	}
	work.Spec.PreserveResourcesOnDeletion = binding.Spec.PreserveResourcesOnDeletion
	work.Spec.SuspendDispatching = nil
	if names.Suspended(&binding.Spec, cluster) {
		work.Spec.SuspendDispatching = new(true)
	}
}

// Lacks says which change has not reached a Work, or is empty if the Work is up to date. templateHash is that of the template
// that it should have been made from. The overrides are not compared if a rollout holds the Work back, or if s has no revision.
func (s Source) Lacks(work *workv1alpha1.Work, templateHash string, share scheduler.Share) string {
	rules, err := OverridesIn(s.Revision.overrides, share.Name, s.Cluster)
	overridesDiffer := err != nil || work.Annotations[v1alpha1.OverridesHashAnnotation] != override.Hash(rules)
	switch {
	case work.Annotations[v1alpha1.TemplateHashAnnotation] != templateHash:
		return "a change of its template"
	case overridesDiffer && s.Revision.Hash != "" && !rollout.HeldBack(work):
		return "a change of its overrides"
	case s.Binding != nil && !Carries(work, templateHash, share):
		return "its new share of replicas"
	}
	return ""
}

// Carries reports whether a Work was made from the template with this hash, for this share.
func Carries(work *workv1alpha1.Work, templateHash string, share scheduler.Share) bool {
	return work.Annotations[v1alpha1.TemplateHashAnnotation] == templateHash &&
		work.Annotations[v1alpha1.ReplicasAnnotation] == strconv.Itoa(int(share.Replicas))
}

func giveShare(manifest *unstructured.Unstructured, rule interpreter.Rule, binding *workv1alpha2.ResourceBinding, share scheduler.Share) error {
	spec := &binding.Spec
	// A kind's rule may have gained replicas since the binding was made, or may fail to count them. Zero then means
	// that the count is unknown. If the count really is zero, the template already says so.
	if rule.Hash() != "" && spec.Replicas == 0 && share.Replicas == 0 {
		return nil
	}
	if !names.Divided(spec) {
		// The template's own count is the share, unless scheduling has failed and an older share is kept.
		if share.Replicas != spec.Replicas {
			return rule.SetReplicas(manifest, share.Replicas)
		}
		return nil
	}
	if err := rule.SetReplicas(manifest, share.Replicas); err != nil {
		return err
	}
	completions, ok := interpreter.Completions(manifest)
	if !ok {
		return nil
	}
	shares := scheduler.DivideCompletions(completions, spec.Clusters, spec.Resource.UID)
	if record := names.CompletionsOf(binding); record != nil {
		shares = record.Shares
	}
	if count, placed := shares[share.Name]; placed {
		interpreter.SetCompletions(manifest, count)
	}
	return nil
}

func markAsBindings(object metav1.Object, binding *workv1alpha2.ResourceBinding) {
	names.Label(object, names.BindingIDLabel(binding), binding.Labels[names.BindingIDLabel(binding)])
	if binding.Namespace == "" {
		names.Annotate(object, workv1alpha2.ClusterResourceBindingAnnotationKey, binding.Name)
		return
	}
	names.Annotate(object, workv1alpha2.ResourceBindingNamespaceAnnotationKey, binding.Namespace)
	names.Annotate(object, workv1alpha2.ResourceBindingNameAnnotationKey, binding.Name)
}
