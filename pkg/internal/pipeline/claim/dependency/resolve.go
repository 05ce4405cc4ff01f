// Package dependency decides which objects follow a workload under propagateDeps, and what their bindings are.
package dependency

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// MaxDependencies keeps one workload's list within what an annotation can hold.
const MaxDependencies = 1000

// Reference names one object, or selects some by their labels.
type Reference = configv1alpha1.DependentObjectReference

// Where returns the kind, namespace and name that a reference is limited to. An empty name stands for any.
func Where(reference Reference) names.Ref {
	return names.NewRef(schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind(), reference.Namespace, reference.Name)
}

// Allowed returns, sorted, the references that a workload may have, and an error for the others.
// Without this check, anyone who can create a workload could copy any Secret of the hub into a member.
func Allowed(workload names.Ref, references []Reference) (allowed []Reference, refused error) {
	for _, reference := range references {
		reference.Namespace = cmp.Or(reference.Namespace, workload.Namespace)
		if reference.Name != "" {
			reference.LabelSelector = nil
		}
		where := Where(reference)
		var why string
		switch _, err := metav1.LabelSelectorAsSelector(reference.LabelSelector); {
		case where == workload:
			continue
		case where.Kind == "" || where.Name == "" && reference.LabelSelector == nil:
			why = "a dependency needs a kind, and a name or a labelSelector"
		case err != nil:
			why = "its labelSelector: " + err.Error()
		case workload.Namespace != "" && where.Namespace != workload.Namespace:
			why = "it is outside the workload's namespace, so give it a policy of its own"
		case !claim.EligibleKind(where.GroupKind()):
			why = "its kind is never propagated"
		case workload.Namespace != "" && claim.LimitKind(where.GroupKind()):
			why = "it limits the whole namespace, so give it a policy of its own"
		default:
			allowed = append(allowed, reference)
			continue
		}
		refused = errors.Join(refused, fmt.Errorf("%s does not follow it: %s", where, why))
	}
	compare := func(a, b Reference) int {
		return cmp.Or(strings.Compare(Where(a).Key(), Where(b).Key()), strings.Compare(a.LabelSelector.String(), b.LabelSelector.String()))
	}
	slices.SortStableFunc(allowed, compare)
	return slices.CompactFunc(allowed, func(a, b Reference) bool { return compare(a, b) == 0 }), refused
}

// Selects reports whether a reference is to an object.
func Selects(reference Reference, object names.Ref, objectLabels map[string]string) bool {
	where := Where(reference)
	if where.Name != "" {
		return where == object
	}
	selector, err := metav1.LabelSelectorAsSelector(reference.LabelSelector)
	where.Name = object.Name
	return where == object && !claim.HelmRecord(object) && err == nil && selector.Matches(labels.Set(objectLabels))
}

// Sendable reports whether an object of the hub may be sent to members as a dependency.
func Sendable(ref names.Ref, object metav1.Object, hubRunsWorkloads bool) bool {
	// Every cluster creates its own copy of this ConfigMap in every namespace.
	rootCA := ref == names.Ref{Kind: "ConfigMap", Namespace: ref.Namespace, Name: "kube-root-ca.crt"}
	return !rootCA && object.GetDeletionTimestamp().IsZero() && claim.Ineligible(ref, object, hubRunsWorkloads) == ""
}

// Resolve returns the objects on the hub that a workload's allowed references are to. Those that do not exist are left out.
// find returns the objects at a place that Where gave. Its error means that they are not known.
func Resolve(workload names.Ref, references []Reference, hubRunsWorkloads bool, find func(where names.Ref) ([]metav1.Object, error)) ([]names.Ref, error) {
	var found []names.Ref
	for _, reference := range references {
		where := Where(reference)
		objects, err := find(where)
		if err != nil {
			return nil, fmt.Errorf("looking for its dependency %s: %w", where, err)
		}
		for _, object := range objects {
			ref := names.NewRef(where.GroupKind(), object.GetNamespace(), object.GetName())
			if ref != workload && Selects(reference, ref, object.GetLabels()) && Sendable(ref, object, hubRunsWorkloads) {
				found = append(found, ref)
			}
		}
	}
	slices.SortFunc(found, func(a, b names.Ref) int { return strings.Compare(a.Key(), b.Key()) })
	if found = slices.Compact(found); max(len(found), len(references)) > MaxDependencies {
		return nil, fmt.Errorf("it has more than %d dependencies: turn propagateDeps off, and give them a policy", MaxDependencies)
	}
	return found, nil
}

// Declare records allowed references on a workload's binding.
func Declare(binding metav1.Object, references []Reference) {
	names.SetRecord(binding, names.DependenciesAnnotation, references)
}

// Declared is the inverse of Declare. It is empty unless the binding has propagateDeps.
func Declared(binding *Binding) []Reference {
	if !binding.Spec.PropagateDeps {
		return nil
	}
	// The annotation could have been written by hand.
	references, _ := Allowed(names.TemplateOf(binding.Spec.Resource), names.Record[[]Reference](binding, names.DependenciesAnnotation))
	return references
}
