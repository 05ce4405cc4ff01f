package interpreter

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// PodCount is a whole number, other than the replicas, that counts a workload's Pods.
type PodCount struct {
	Path  string
	Value int32
	// Protects is set if it counts the Pods that must be left alone. Otherwise it counts those that may be touched at once.
	Protects bool
	// Least is the lowest value with which a copy is valid and can still roll out.
	Least int32
}

// countPaths says where a kind has such numbers. Each may also hold a percentage, which suits every share as it is.
type countPaths struct {
	protected, unavailable, surge string
	// surgesByDefault is set if a rollout may add Pods when the surge is left out.
	surgesByDefault bool
}

var podCountPaths = map[schema.GroupKind]countPaths{
	DisruptionBudget: {protected: "spec.minAvailable", unavailable: "spec.maxUnavailable"},
	Deployment:       {unavailable: "spec.strategy.rollingUpdate.maxUnavailable", surge: "spec.strategy.rollingUpdate.maxSurge", surgesByDefault: true},
	StatefulSet:      {protected: "spec.updateStrategy.rollingUpdate.partition", unavailable: "spec.updateStrategy.rollingUpdate.maxUnavailable"},
	{Group: "apps.kruise.io", Kind: "CloneSet"}: {
		protected: "spec.updateStrategy.partition", unavailable: "spec.updateStrategy.maxUnavailable", surge: "spec.updateStrategy.maxSurge",
	},
	{Group: "argoproj.io", Kind: "Rollout"}: {
		unavailable: "spec.strategy.canary.maxUnavailable", surge: "spec.strategy.canary.maxSurge", surgesByDefault: true,
	},
}

// PodCounts returns those of an object's counts that are above 0.
func PodCounts(object *unstructured.Unstructured) (counts []PodCount) {
	kind := kindOf(object)
	paths, known := podCountPaths[kind]
	if !known {
		return nil
	}
	unavailable := PodCount{Path: paths.unavailable}
	// A rollout that may neither add a Pod nor remove one would never start.
	surge := at[any](object.Object, splitPath(paths.surge)...)
	if kind != DisruptionBudget && (surge == nil && !paths.surgesByDefault || surge == int64(0) || surge == "0%") {
		unavailable.Least = 1
	}
	for _, count := range []PodCount{{Path: paths.protected, Protects: true}, unavailable, {Path: paths.surge, Least: 1}} {
		if value, whole := PodCountAt(object, count.Path); whole && value > 0 {
			count.Value = value
			counts = append(counts, count)
		}
	}
	return counts
}

// PodCountAt reads the field at a PodCount's path. whole is false if that is missing or is a percentage.
func PodCountAt(object *unstructured.Unstructured, path string) (value int32, whole bool) {
	return asCount(at[any](object.Object, splitPath(path)...))
}

// SetPodCount writes the field at a PodCount's path.
func SetPodCount(object *unstructured.Unstructured, path string, value int32) {
	put(object.Object, int64(value), splitPath(path)...)
}

// MayHaveReplicas reports, without the kind's rule, whether its objects can be Divided.
func MayHaveReplicas(kind schema.GroupKind) bool { return HasReplicas(kind) || IsCustom(kind) }

// PodLabels returns the labels of a workload's Pods. If it has no Pod template of its own, only its selector shows them.
func PodLabels(workload *unstructured.Unstructured) labels.Set {
	if kindOf(workload) == Pod {
		return workload.GetLabels()
	}
	found, ok, _ := unstructured.NestedStringMap(workload.Object, "spec", "template", "metadata", "labels")
	if !ok {
		found, _, _ = unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	}
	return found
}

// BudgetSelector returns the selector of a PodDisruptionBudget. One that is missing or invalid matches nothing.
func BudgetSelector(budget *unstructured.Unstructured) labels.Selector {
	var written metav1.LabelSelector
	field := at[map[string]any](budget.Object, "spec", "selector")
	if field == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(field, &written) != nil {
		return labels.Nothing()
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}
