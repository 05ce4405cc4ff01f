package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/override"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// MaxManifestBytes leaves room for a Work's metadata and status within etcd's default limit of 1.5 MiB.
const MaxManifestBytes = 1400 << 10

// Work fills in work, which has its namespace, name and permanent ID, for one share. Others' metadata stays.
func Work(work *workv1alpha1.Work, source Source, share schedule.Share) error {
	made, err := source.Copy(share)
	if err != nil {
		return err
	}
	return Wrap(work, source, made)
}

// Wrap is Work for a Copy that has been made already.
func Wrap(work *workv1alpha1.Work, source Source, made Copy) error {
	manifest, share, generation := withOwnMetadata(made.Manifest), made.share, source.generationFor(work, made)
	var resolution string
	if binding := source.Binding; binding != nil {
		resolution = strings.ToLower(string(binding.Spec.ConflictResolution))
		claim.MarkOn(binding).Stamp(manifest)
		markAsBindings(manifest, binding)
		markAsBindings(work, binding)
		Annotate(work, v1alpha1.ReplicasAnnotation, strconv.Itoa(int(share.Replicas)))
		Control(work, binding, share.Name)
	}
	Annotate(work, resolutionKey, conflictResolution(manifest, resolution))
	Annotate(work, v1alpha1.RevisionAnnotation, made.Hash)
	Annotate(work, v1alpha1.TemplateHashAnnotation, source.Revision.TemplateHash)
	recordOverrides(work, made)

	Annotate(manifest, v1alpha1.RevisionAnnotation, made.Hash)
	Annotate(manifest, workv1alpha2.ResourceTemplateUIDAnnotation, string(source.Template.GetUID()))
	if generation > 0 {
		Annotate(manifest, workv1alpha2.ResourceTemplateGenerationAnnotationKey, strconv.FormatInt(generation, 10))
	}
	markAsWorks(manifest, work)

	raw, err := json.Marshal(manifest.Object)
	if err != nil {
		return fmt.Errorf("encoding the manifest: %w", err)
	}
	if len(raw) > MaxManifestBytes {
		return fmt.Errorf("the object is %d KiB as JSON, and a Work holds at most %d KiB: split it", len(raw)>>10, MaxManifestBytes>>10)
	}
	if old := work.Spec.Workload.Manifests; len(old) != 1 || !SameJSON(old[0].Raw, raw) {
		work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{Raw: raw}}}
	}
	return nil
}

func recordOverrides(work *workv1alpha1.Work, made Copy) {
	namespaced, clusterWide := override.Records(made.Overrides)
	Annotate(work, override.AppliedAnnotation, namespaced)
	Annotate(work, override.AppliedClusterAnnotation, clusterWide)
	Annotate(work, v1alpha1.OverridesHashAnnotation, override.Hash(made.Overrides))
	var replicas string
	if made.replicas != made.share.Replicas {
		replicas = strconv.Itoa(int(made.replicas))
	}
	Annotate(work, v1alpha1.OverriddenReplicasAnnotation, replicas)
}

// CarriesOverrides reports whether a Work was made with these rules.
func CarriesOverrides(work *workv1alpha1.Work, rules []override.Rule) bool {
	return work.Annotations[v1alpha1.OverridesHashAnnotation] == override.Hash(rules)
}

// Replicas is how many a Work asks of its member: the share, unless an override says otherwise.
func Replicas(work *workv1alpha1.Work, share int32) int32 {
	if count, err := strconv.ParseInt(work.Annotations[v1alpha1.OverriddenReplicasAnnotation], 10, 32); err == nil {
		return int32(count)
	}
	return share
}

// Control copies to a Work the settings that say how it is delivered, as opposed to what.
func Control(work *workv1alpha1.Work, binding *workv1alpha2.ResourceBinding, cluster string) {
	Annotate(work, v1alpha1.OnDriftAnnotation, binding.Annotations[v1alpha1.OnDriftAnnotation])
	Annotate(work, v1alpha1.UnboundAnnotation, "")
	volume.NoteMounters(work, binding, cluster)
	if work.Annotations[v1alpha1.KeptAnnotation]+work.Annotations[v1alpha1.WithdrawAnnotation] != "" && IsTarget(&binding.Spec, cluster) {
		Annotate(work, v1alpha1.KeptAnnotation, "")
		Annotate(work, v1alpha1.WithdrawAnnotation, "")
	}
	work.Spec.PreserveResourcesOnDeletion = binding.Spec.PreserveResourcesOnDeletion
	work.Spec.SuspendDispatching = nil
	if Suspended(&binding.Spec, cluster) {
		work.Spec.SuspendDispatching = new(true)
	}
}

// Suspended reports whether a binding holds back writes to a member.
func Suspended(spec *workv1alpha2.ResourceBindingSpec, cluster string) bool {
	s := spec.Suspension
	return s != nil && (s.Dispatching != nil && *s.Dispatching ||
		s.DispatchingOnClusters != nil && slices.Contains(s.DispatchingOnClusters.ClusterNames, cluster))
}

// Carries reports whether a Work was made from the template with this hash, for this share.
func Carries(work *workv1alpha1.Work, templateHash string, share schedule.Share) bool {
	return work.Annotations[v1alpha1.TemplateHashAnnotation] == templateHash &&
		work.Annotations[v1alpha1.ReplicasAnnotation] == strconv.Itoa(int(share.Replicas))
}

// Divided reports whether a binding's members share its replicas, rather than each having all.
func Divided(spec *workv1alpha2.ResourceBindingSpec) bool {
	return spec.Placement != nil && spec.Placement.ReplicaSchedulingType() != policyv1alpha1.ReplicaSchedulingTypeDuplicated
}

func giveShare(manifest *unstructured.Unstructured, rule interpret.Rule, binding *workv1alpha2.ResourceBinding, share schedule.Share) error {
	spec := &binding.Spec
	// A kind's rule may have gained replicas since the binding was made, or fail to count them. The zero is then no count,
	// and a true one is in the template already.
	if rule.Hash() != "" && spec.Replicas == 0 && share.Replicas == 0 {
		return nil
	}
	if !Divided(spec) {
		// The template's own count is the share, unless scheduling has failed and an older share is kept.
		if share.Replicas != spec.Replicas {
			return rule.SetReplicas(manifest, share.Replicas)
		}
		return nil
	}
	if err := rule.SetReplicas(manifest, share.Replicas); err != nil {
		return err
	}
	completions, ok := interpret.Completions(manifest)
	if !ok {
		return nil
	}
	shares := DivideCompletions(completions, spec.Clusters, spec.Resource.UID)
	if record := CompletionsOf(binding); record != nil {
		shares = record.Shares
	}
	if count, placed := shares[share.Name]; placed {
		interpret.SetCompletions(manifest, count)
	}
	return nil
}

// BindingIDLabel is the key of the label that holds a binding's permanent ID.
func BindingIDLabel(binding metav1.Object) string {
	if binding.GetNamespace() == "" {
		return workv1alpha2.ClusterResourceBindingPermanentIDLabel
	}
	return workv1alpha2.ResourceBindingPermanentIDLabel
}

// BindingFinalizer is the finalizer that keeps a binding until its Works are deleted.
func BindingFinalizer(binding metav1.Object) string {
	if binding.GetNamespace() == "" {
		return names.ClusterBindingFinalizer
	}
	return names.BindingFinalizer
}

func markAsBindings(object metav1.Object, binding *workv1alpha2.ResourceBinding) {
	Label(object, BindingIDLabel(binding), binding.Labels[BindingIDLabel(binding)])
	if binding.Namespace == "" {
		Annotate(object, workv1alpha2.ClusterResourceBindingAnnotationKey, binding.Name)
		return
	}
	Annotate(object, workv1alpha2.ResourceBindingNamespaceAnnotationKey, binding.Namespace)
	Annotate(object, workv1alpha2.ResourceBindingNameAnnotationKey, binding.Name)
}

// BindingOf names the binding that a Work was made from, if any.
func BindingOf(work metav1.Object) (binding types.NamespacedName, ok bool) {
	annotations := work.GetAnnotations()
	binding.Name = annotations[workv1alpha2.ClusterResourceBindingAnnotationKey]
	if name := annotations[workv1alpha2.ResourceBindingNameAnnotationKey]; name != "" {
		binding = types.NamespacedName{Namespace: annotations[workv1alpha2.ResourceBindingNamespaceAnnotationKey], Name: name}
	}
	return binding, binding.Name != ""
}

// SameJSON compares two documents whatever their key order and escapes.
func SameJSON(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var left, right any
	decode := func(raw []byte, into *any) bool {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		return decoder.Decode(into) == nil
	}
	return decode(a, &left) && decode(b, &right) && reflect.DeepEqual(left, right)
}
