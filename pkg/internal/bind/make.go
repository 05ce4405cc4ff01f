// Package bind decides what a binding is: what it takes from its template and its policy, and where it is placed.
package bind

import (
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// Binding is a ResourceBinding or, with no namespace, a ClusterResourceBinding.
type Binding = workv1alpha2.ResourceBinding

// Source is what a binding is made from.
type Source struct {
	// Name is that for a new binding.
	Name     string
	Template *unstructured.Unstructured
	Revision claim.Content
	Rule     interpret.Rule
	Policy   *claim.Policy
	// Priority is the value of the PriorityClass that the policy names, if it names one.
	Priority int32
}

// NeedsError says that a kind's rule could not read what a template needs.
type NeedsError struct{ Err error }

func (e NeedsError) Error() string { return e.Err.Error() }
func (e NeedsError) Unwrap() error { return e.Err }

// Make returns stored, which may be nil, brought in line with a template and its policy. What the scheduler and others wrote there stays.
func Make(stored *Binding, from Source) (*Binding, error) {
	template, ref, policy := from.Template, names.RefOf(from.Template), from.Policy.Spec.DeepCopy()
	needs, err := from.Rule.Needs(template)
	if err != nil {
		return nil, NeedsError{err}
	}
	if err := checkDividable(stored, from); err != nil {
		return nil, err
	}
	binding := stored.DeepCopy()
	if binding == nil {
		if from.Name == "" {
			return nil, fmt.Errorf("other bindings have taken each of the names %v", names.Binding(ref))
		}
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
	claim.MarkFor(from.Policy).Stamp(binding)
	for _, key := range []string{v1alpha1.StatusAnnotation, v1alpha1.OnDriftAnnotation, v1alpha1.FailbackAfterAnnotation} {
		names.Annotate(binding, key, from.Policy.Annotations[key])
	}
	noteVolumes(binding, from)
	names.Annotate(binding, v1alpha1.TemplateHashAnnotation, from.Revision.TemplateHash)
	names.Annotate(binding, v1alpha1.PodDetailsAnnotation, interpret.PodDetails(template))

	spec := &binding.Spec
	spec.Resource = workv1alpha2.ObjectReference{
		APIVersion: template.GetAPIVersion(), Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, UID: template.GetUID(),
		ResourceVersion: spec.Resource.ResourceVersion,
	}
	spec.Replicas, spec.ReplicaRequirements, spec.Components = needs.Replicas, needs.Requirements, needs.Components
	spec.Placement, spec.SchedulerName = &policy.Placement, policy.SchedulerName
	spec.PropagateDeps = policy.PropagateDeps || policy.Association || ref.GroupKind() == interpret.ServiceImport
	spec.WorkloadAffinityGroups, spec.SchedulePriority = groupsOf(template, policy.Placement.WorkloadAffinity), nil
	if policy.SchedulePriority != nil {
		spec.SchedulePriority = &workv1alpha2.SchedulePriority{Priority: from.Priority}
	}
	spec.Failover = policy.Failover
	noteRevision(binding, from.Revision.Hash)
	Control(spec, policy)
	// The version moves with every status write too, so it is refreshed only along with something else.
	if Changed(stored, binding) {
		spec.Resource.ResourceVersion = template.GetResourceVersion()
	}
	return binding, nil
}

// Changed reports whether want has to be written.
func Changed(stored, want *Binding) bool {
	return stored == nil || !equality.Semantic.DeepEqual(&stored.ObjectMeta, &want.ObjectMeta) || !equality.Semantic.DeepEqual(&stored.Spec, &want.Spec)
}

// Control copies the settings that protect members' copies. They are due even when nothing else of a policy can be applied.
func Control(spec *workv1alpha2.ResourceBindingSpec, from *policyv1alpha1.PropagationSpec) {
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
