package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

// Binding is a ResourceBinding or, with no namespace, a ClusterResourceBinding.
type Binding = workv1alpha2.ResourceBinding

// Source is what a binding is made from.
type Source struct {
	// Name is used if the binding is new.
	Name     string
	Template *unstructured.Unstructured
	// TemplateHash is that of the template's Content.
	TemplateHash string
	Rule         interpreter.Rule
	Policy       *Policy
	// Priority is the value of the PriorityClass that the policy names, if it names one.
	Priority int32
}

// MakeBinding returns a copy of stored, which may be nil, brought in line with a template and its policy.
// What the scheduler and others wrote there stays. It fails if the kind's rule cannot read what the template needs.
func MakeBinding(stored *Binding, from Source) (*Binding, error) {
	template, ref, policy := from.Template, names.RefOf(from.Template), from.Policy.Spec.DeepCopy()
	needs, err := from.Rule.Needs(template)
	if err != nil {
		return nil, err
	}
	if err := checkDividable(stored, from); err != nil {
		return nil, err
	}
	binding := stored.DeepCopy()
	if binding == nil {
		binding = &Binding{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: from.Name}}
	}
	if binding.Labels[names.BindingIDLabel(binding)] == "" {
		names.Label(binding, names.BindingIDLabel(binding), string(uuid.NewUUID()))
	}
	if finalizer := names.FinalizerOf(binding); !slices.Contains(binding.Finalizers, finalizer) {
		binding.Finalizers = append(binding.Finalizers, finalizer)
	}
	if metav1.GetControllerOfNoCopy(binding) == nil {
		binding.OwnerReferences = append(binding.OwnerReferences, *metav1.NewControllerRef(template, template.GroupVersionKind()))
	}
	MarkFor(from.Policy).Stamp(binding)
	for _, key := range []string{v1alpha1.StatusAnnotation, v1alpha1.OnDriftAnnotation, v1alpha1.MemberFieldsAnnotation, v1alpha1.FailbackAfterAnnotation} {
		names.Annotate(binding, key, from.Policy.Annotations[key])
	}
	noteVolumes(binding, from)
	names.Annotate(binding, v1alpha1.TemplateHashAnnotation, from.TemplateHash)
	names.Annotate(binding, v1alpha1.PodDetailsAnnotation, interpreter.PodDetails(template))

	spec := &binding.Spec
	spec.Resource = workv1alpha2.ObjectReference{
		APIVersion: template.GetAPIVersion(), Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, UID: template.GetUID(),
		ResourceVersion: spec.Resource.ResourceVersion,
	}
	spec.Replicas, spec.ReplicaRequirements, spec.Components = needs.Replicas, needs.Requirements, needs.Components
	if spec.ReplicaRequirements != nil {
		spec.ReplicaRequirements.Namespace = ref.Namespace
	}
	spec.Placement, spec.SchedulerName = &policy.Placement, policy.SchedulerName
	spec.PropagateDeps = policy.PropagateDeps || policy.Association || ref.GroupKind() == interpreter.ServiceImport
	spec.WorkloadAffinityGroups, spec.SchedulePriority = groupsOf(template, policy.Placement.WorkloadAffinity), nil
	if policy.SchedulePriority != nil {
		spec.SchedulePriority = &workv1alpha2.SchedulePriority{Priority: from.Priority}
	}
	spec.Failover = policy.Failover
	copyProtections(spec, policy)
	// The template's version changes with every write of its status, so it is updated only along with some other change.
	if Changed(stored, binding) {
		spec.Resource.ResourceVersion = template.GetResourceVersion()
	}
	return binding, nil
}

// Changed reports whether want has to be written.
func Changed(stored, want *Binding) bool {
	return stored == nil || !equality.Semantic.DeepEqual(&stored.ObjectMeta, &want.ObjectMeta) || !equality.Semantic.DeepEqual(&stored.Spec, &want.Spec)
}

// Protected returns a copy of a binding with the protections that a policy adds to it. It lifts none, because the members
// would then get content that the rest of the same apply is about to replace.
func Protected(stored *Binding, policy *Policy) *Binding {
	binding, want := stored.DeepCopy(), policy.Spec.DeepCopy()
	spec := &binding.Spec
	if want.ConflictResolution == policyv1alpha1.ConflictOverwrite {
		want.ConflictResolution = spec.ConflictResolution
	}
	if !ptr.Deref(want.PreserveResourcesOnDeletion, false) {
		want.PreserveResourcesOnDeletion = spec.PreserveResourcesOnDeletion
	}
	had, added := ptr.Deref(spec.Suspension, workv1alpha2.Suspension{}).Suspension, ptr.Deref(want.Suspension, policyv1alpha1.Suspension{})
	switch {
	case ptr.Deref(had.Dispatching, false):
	case ptr.Deref(added.Dispatching, false):
		had = added
	case added.DispatchingOnClusters != nil:
		members := ptr.Deref(had.DispatchingOnClusters, policyv1alpha1.SuspendClusters{}).ClusterNames
		for _, member := range added.DispatchingOnClusters.ClusterNames {
			if !slices.Contains(members, member) {
				members = append(members, member)
			}
		}
		had.DispatchingOnClusters = &policyv1alpha1.SuspendClusters{ClusterNames: members}
	}
	want.Suspension = &had
	copyProtections(spec, want)
	return binding
}

// copyProtections copies the settings that protect the members' copies.
func copyProtections(spec *workv1alpha2.ResourceBindingSpec, from *policyv1alpha1.PropagationSpec) {
	spec.ConflictResolution, spec.PreserveResourcesOnDeletion = from.ConflictResolution, from.PreserveResourcesOnDeletion
	suspension := workv1alpha2.Suspension{Suspension: ptr.Deref(from.Suspension, policyv1alpha1.Suspension{})}
	if spec.Suspension != nil {
		suspension.Scheduling = spec.Suspension.Scheduling
	}
	spec.Suspension = nil
	if suspension != (workv1alpha2.Suspension{}) {
		spec.Suspension = &suspension
	}
}

// groupsOf reads a template's workload affinity groups from its labels. A group is limited to one namespace, so a cluster-scoped template has none.
func groupsOf(template metav1.Object, affinity *policyv1alpha1.WorkloadAffinity) *workv1alpha2.WorkloadAffinityGroups {
	if affinity == nil || template.GetNamespace() == "" {
		return nil
	}
	group := func(key string) string {
		if value, ok := template.GetLabels()[key]; ok {
			return key + "=" + value
		}
		return ""
	}
	var groups workv1alpha2.WorkloadAffinityGroups
	if affinity.Affinity != nil {
		groups.AffinityGroup = group(affinity.Affinity.GroupByLabelKey)
	}
	if affinity.AntiAffinity != nil {
		groups.AntiAffinityGroup = group(affinity.AntiAffinity.GroupByLabelKey)
	}
	if groups == (workv1alpha2.WorkloadAffinityGroups{}) {
		return nil
	}
	return &groups
}

// noteVolumes records on a binding what its template and policy say about volumes, and which claims it mounts.
func noteVolumes(binding *Binding, from Source) {
	const key = v1alpha1.VolumesAnnotation
	names.Annotate(binding, key, cmp.Or(interpreter.Annotation(from.Template, key), from.Policy.Annotations[key]))
	// A rule that fails is reported where the dependencies are sent.
	if use, err := volume.UseOf(from.Template, from.Rule); err == nil {
		names.Annotate(binding, v1alpha1.ClaimsAnnotation, strings.Join(use.Mounted, ","))
	}
}

// LostReplicas reports whether a binding, which may be nil, has divided replicas that its kind's rule no longer counts.
func LostReplicas(binding *Binding, rule interpreter.Rule) bool {
	return binding != nil && !rule.HasReplicas() && names.Divided(&binding.Spec) && binding.Spec.Replicas > 0 && len(binding.Spec.Clusters) > 0
}

// checkDividable refuses to turn shares into full copies, unless the policy asks for those.
func checkDividable(stored *Binding, from Source) error {
	if !LostReplicas(stored, from.Rule) || from.Policy.Spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDuplicated {
		return nil
	}
	return fmt.Errorf("%s %s no longer has a rule for its replicas, so members keep their shares and get no edits: "+
		"give that version a scale subresource or a customization, or make the policy Duplicated", from.Template.GetAPIVersion(), from.Template.GetKind())
}
