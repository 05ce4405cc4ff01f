package dependency

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// Binding is a ResourceBinding or, with no namespace, a ClusterResourceBinding.
type Binding = workv1alpha2.ResourceBinding

// Share is a member and its replicas.
type Share = workv1alpha2.TargetCluster

// Parent is the binding of a workload that needs a dependency, or that needed it and is being deleted.
type Parent struct {
	Binding *Binding
	// Members are the members in which the workload needs the dependency.
	Members []Share
}

// Members are where a workload runs: its placement, and the members that it has yet to leave.
func Members(spec *workv1alpha2.ResourceBindingSpec) []Share {
	members := slices.Clone(spec.Clusters)
	for _, task := range spec.GracefulEvictionTasks {
		if !spec.TargetContains(task.FromCluster) {
			members = append(members, Share{Name: task.FromCluster, Replicas: ptr.Deref(task.Replicas, 0)})
		}
	}
	return members
}

// Attach returns what a dependency's binding should be, given all the workloads that need it. It changes none of its arguments.
// stored is nil if there is no binding, and one called name is then made. template may be nil if stored is not.
// The result still needs its permanent ID if it is new, and is not to be made if it is Vacant.
func Attach(stored *Binding, name string, template *unstructured.Unstructured, parents []Parent) *Binding {
	want := stored.DeepCopy()
	if want == nil {
		want = &Binding{ObjectMeta: metav1.ObjectMeta{Namespace: template.GetNamespace(), Name: name}}
		want.Finalizers = []string{names.FinalizerOf(want)}
	}
	// A binding that has outlived its template passes to the next template of that name.
	if uid := want.Spec.Resource.UID; stored == nil || template != nil && uid != "" && uid != template.GetUID() && metav1.GetControllerOfNoCopy(want) == nil {
		want.OwnerReferences = append(want.OwnerReferences, *metav1.NewControllerRef(template, template.GroupVersionKind()))
		want.Spec.Resource = workv1alpha2.ObjectReference{
			APIVersion: template.GetAPIVersion(), Kind: template.GetKind(), Namespace: template.GetNamespace(), Name: template.GetName(),
			UID: template.GetUID(), ResourceVersion: template.GetResourceVersion(),
		}
	}
	preserved := preservedIn(want)
	for _, parent := range parents {
		if !parent.Binding.DeletionTimestamp.IsZero() && preserves(parent) {
			for _, member := range parent.Members {
				preserved.Insert(member.Name)
			}
		}
	}
	parents = staying(parents)
	setRequiredBy(want, parents)
	for _, target := range names.Targets(&want.Spec) {
		preserved.Delete(target.Name)
	}
	names.Annotate(want, v1alpha1.PreserveInAnnotation, strings.Join(sets.List(preserved), ","))

	names.Annotate(want, v1alpha1.VacatedAnnotation, "")
	if Vacant(want) {
		names.Annotate(want, v1alpha1.VacatedAnnotation, "true")
	}

	if claim.MarkOn(want).Held() || len(parents) == 0 && !Vacant(want) {
		return want
	}
	want.Spec.ConflictResolution, want.Spec.PreserveResourcesOnDeletion = policyv1alpha1.ConflictAbort, new(slices.ContainsFunc(parents, preserves))
	if slices.ContainsFunc(parents, overwrites) {
		want.Spec.ConflictResolution = policyv1alpha1.ConflictOverwrite
	}
	// A hash that is left from an earlier policy would keep the template's edits from reaching the members.
	if template != nil && !claim.MarkOn(template).Held() {
		names.Annotate(want, v1alpha1.TemplateHashAnnotation, "")
	}
	return want
}

// setRequiredBy replaces the entries that Navarch made, which are those with a label, by entries for the parents.
func setRequiredBy(binding *Binding, parents []Parent) {
	entries := map[types.NamespacedName]workv1alpha2.BindingSnapshot{}
	for _, entry := range binding.Spec.RequiredBy {
		if _, ours := binding.Labels[names.DependedByLabel(KeyOf(entry))]; !ours {
			entries[KeyOf(entry)] = entry
		}
	}
	maps.DeleteFunc(binding.Labels, isDependedBy)
	for _, parent := range parents {
		members := slices.Clone(parent.Members)
		slices.SortStableFunc(members, func(a, b Share) int { return strings.Compare(a.Name, b.Name) })
		members = slices.CompactFunc(members, func(a, b Share) bool { return a.Name == b.Name })
		entry := workv1alpha2.BindingSnapshot{Namespace: parent.Binding.Namespace, Name: parent.Binding.Name, Clusters: members}
		entries[KeyOf(entry)] = entry
		metav1.SetMetaDataLabel(&binding.ObjectMeta, names.DependedByLabel(KeyOf(entry)), parent.Binding.Labels[names.BindingIDLabel(parent.Binding)])
	}
	binding.Spec.RequiredBy = slices.SortedFunc(maps.Values(entries), func(a, b workv1alpha2.BindingSnapshot) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
}

// confined limits parents to the workloads and members that a binding, which may be nil, already serves.
func confined(stored *Binding, parents []Parent) (kept []Parent) {
	if stored == nil {
		return nil
	}
	for _, entry := range stored.Spec.RequiredBy {
		for _, parent := range parents {
			if parent.Binding.Namespace == entry.Namespace && parent.Binding.Name == entry.Name {
				parent.Members = slices.DeleteFunc(slices.Clone(parent.Members), func(s Share) bool { return !names.RequiresIn(entry, s.Name) })
				kept = append(kept, parent)
			}
		}
	}
	return kept
}

// KeyOf names the binding behind an entry of requiredBy.
func KeyOf(entry workv1alpha2.BindingSnapshot) types.NamespacedName {
	return types.NamespacedName{Namespace: entry.Namespace, Name: entry.Name}
}

// Serves reports whether an entry of a binding's requiredBy is one that Attach could have made.
func Serves(binding *Binding, entry workv1alpha2.BindingSnapshot) bool {
	_, labelled := binding.Labels[names.DependedByLabel(KeyOf(entry))]
	return labelled && (entry.Namespace == "" || entry.Namespace == binding.Namespace)
}

// Attached reports whether Attach has left anything on a binding.
func Attached(binding *Binding) bool {
	for key, value := range binding.Labels {
		if isDependedBy(key, value) {
			return true
		}
	}
	return binding.Annotations[v1alpha1.PreserveInAnnotation] != ""
}

// Vacant reports whether a binding serves no workload, and has never been placed for a policy.
func Vacant(binding *Binding) bool {
	return len(binding.Spec.RequiredBy) == 0 && len(binding.Spec.Clusters) == 0 && binding.Spec.Placement == nil && !claim.MarkOn(binding).Held()
}

// Preserved reports whether a dependency's copy is to stay in a member, since a workload that needs it has.
func Preserved(binding *Binding, member string) bool { return preservedIn(binding).Has(member) }

// Disagreement says in which settings the parents differ. It is empty if they agree, or if the binding has a policy of its own.
func Disagreement(binding *Binding, parents []Parent) string {
	if claim.MarkOn(binding).Held() {
		return ""
	}
	parents = staying(parents)
	slices.SortFunc(parents, func(a, b Parent) int { return strings.Compare(a.Binding.Name, b.Binding.Name) })
	var parts []string
	check := func(asks func(Parent) bool, conflict, outcome string) {
		yes, no := slices.IndexFunc(parents, asks), slices.IndexFunc(parents, func(p Parent) bool { return !asks(p) })
		if yes >= 0 && no >= 0 {
			parts = append(parts, conflict+" between "+parents[yes].Binding.Name+" and "+parents[no].Binding.Name+", so it is "+outcome)
		}
	}
	check(overwrites, "ConflictResolution conflicted (Overwrite vs Abort)", "Overwrite")
	check(preserves, "PreserveResourcesOnDeletion conflicted (true vs false)", "true")
	return strings.Join(parts, "; ")
}

func staying(parents []Parent) []Parent {
	return slices.DeleteFunc(slices.Clone(parents), func(p Parent) bool { return !p.Binding.DeletionTimestamp.IsZero() })
}

func overwrites(p Parent) bool {
	return p.Binding.Spec.ConflictResolution == policyv1alpha1.ConflictOverwrite
}

func preserves(p Parent) bool { return ptr.Deref(p.Binding.Spec.PreserveResourcesOnDeletion, false) }

func isDependedBy(key, _ string) bool { return strings.HasPrefix(key, names.DependedByPrefix) }

func preservedIn(binding *Binding) sets.Set[string] {
	return sets.New(strings.Split(binding.Annotations[v1alpha1.PreserveInAnnotation], ",")...).Delete("")
}
