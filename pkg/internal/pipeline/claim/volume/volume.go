// Package volume decides what stored data means for a move: whether its workload may leave, and what becomes of its claims.
package volume

import (
	"slices"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Binding is a ResourceBinding or, with no namespace, a ClusterResourceBinding.
type Binding = workv1alpha2.ResourceBinding

// Stores reports whether deleting an object of a kind can delete stored data.
func Stores(kind schema.GroupKind) bool {
	return kind == interpreter.PersistentVolumeClaim || kind == interpreter.PersistentVolume
}

// Bound reports whether a member's claim or volume may hold data.
func Bound(object *unstructured.Unstructured) bool {
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	volume, _, _ := unstructured.NestedString(object.Object, "spec", "volumeName")
	return volume != "" || !slices.Contains([]string{"", "Pending", "Available"}, phase)
}

// Kept reports whether a Work stays only for the data of its claim or volume.
func Kept(work metav1.Object) bool { return work.GetAnnotations()[v1alpha1.KeptAnnotation] == "true" }

// Mode is the value of navarch.io/volumes that is in force for a binding.
func Mode(binding *Binding) string {
	switch mode := binding.Annotations[v1alpha1.VolumesAnnotation]; {
	case mode != "":
		return mode
	case binding.Spec.Failover != nil:
		return v1alpha1.VolumesKeep
	}
	return v1alpha1.VolumesPinned
}

// maxMounters bounds the record on a claim's Work. Past it, unknownMounter stands for the rest.
const (
	maxMounters    = 20
	unknownMounter = "*"
)

// NoteMounters adds to a claim's Work the workloads that need it in that member now. Any of them may have written its data.
func NoteMounters(work metav1.Object, binding *Binding, member string) {
	if !Stores(names.TemplateOf(binding.Spec.Resource).GroupKind()) {
		return
	}
	known := mounters(work)
	for _, entry := range binding.Spec.RequiredBy {
		if known.Has(entry.Name) || !names.RequiresIn(entry, member) {
			continue
		}
		if known.Len() < maxMounters {
			known.Insert(entry.Name)
		} else {
			known.Insert(unknownMounter)
		}
	}
	if known.Len() > 0 {
		work.SetAnnotations(labels.Merge(work.GetAnnotations(), labels.Set{v1alpha1.MountedByAnnotation: strings.Join(sets.List(known), ",")}))
	}
}

func mounters(work metav1.Object) sets.Set[string] {
	return sets.New(strings.Split(work.GetAnnotations()[v1alpha1.MountedByAnnotation], ",")...).Delete("")
}

// Disposable reports whether a claim or volume is deleted when it leaves the member of its Work. template has the annotations
// of its own template, which win. Otherwise every workload that mounts it, or has mounted it there, must still exist and agree.
// Its own policy decides if there is none. Once it has been kept, only its template can give it up.
func Disposable(binding *Binding, template map[string]string, work metav1.Object, workloads []*Binding) bool {
	if mode, set := template[v1alpha1.VolumesAnnotation]; set || Kept(work) {
		return mode == v1alpha1.VolumesDisposable
	}
	claim, missing := names.TemplateOf(binding.Spec.Resource), mounters(work)
	var deciders []*Binding
	for _, workload := range workloads {
		if workload.Namespace == claim.Namespace && missing.Has(workload.Name) || mounts(workload, claim) {
			deciders = append(deciders, workload)
			missing.Delete(workload.Name)
		}
	}
	if len(deciders) == 0 {
		deciders = []*Binding{binding}
	}
	return missing.Len() == 0 && !slices.ContainsFunc(deciders, func(decider *Binding) bool {
		return Mode(decider) != v1alpha1.VolumesDisposable || !decider.DeletionTimestamp.IsZero()
	})
}

func mounts(workload *Binding, claim names.Ref) bool {
	return workload.Namespace == claim.Namespace && claim.GroupKind() == interpreter.PersistentVolumeClaim &&
		slices.Contains(strings.Split(workload.Annotations[v1alpha1.ClaimsAnnotation], ","), claim.Name)
}
