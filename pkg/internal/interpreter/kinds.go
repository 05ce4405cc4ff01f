// Package interpreter holds what Navarch knows about each kind: which fields are not sent to members, which fields
// a member keeps, where the replicas are, and what the status means.
package interpreter

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds that have rules.
var (
	Deployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	StatefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	ReplicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	DaemonSet             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	Job                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	CronJob               = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	Ingress               = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	DisruptionBudget      = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}
	Autoscaler            = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	ClusterRole           = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	CRD                   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	Pod                   = schema.GroupKind{Kind: "Pod"}
	Service               = schema.GroupKind{Kind: "Service"}
	ServiceAccount        = schema.GroupKind{Kind: "ServiceAccount"}
	Secret                = schema.GroupKind{Kind: "Secret"}
	Namespace             = schema.GroupKind{Kind: "Namespace"}
	PersistentVolume      = schema.GroupKind{Kind: "PersistentVolume"}
	PersistentVolumeClaim = schema.GroupKind{Kind: "PersistentVolumeClaim"}
)

var volcanoJob = schema.GroupKind{Group: "batch.volcano.sh", Kind: "Job"}

// builtInGroups are Kubernetes' own API groups that have a dot in their name, as every CRD's group must.
var builtInGroups = []string{
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io", "coordination.k8s.io",
	"discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io", "internal.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io",
	"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "storagemigration.k8s.io",
}

// IsCustom reports whether a kind is not one of Kubernetes' own. It does not read the CRD, as a member's controllers may lack that right.
func IsCustom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !slices.Contains(builtInGroups, kind.Group)
}

func kindOf(object *unstructured.Unstructured) schema.GroupKind {
	return object.GroupVersionKind().GroupKind()
}

// at returns the value at path, or T's zero value. Maps and lists are the object's own, not copies.
func at[T any](object map[string]any, path ...string) T {
	field, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	typed, _ := field.(T)
	return typed
}

// items returns the maps in the list at path.
func items(object map[string]any, path ...string) []map[string]any {
	var maps []map[string]any
	for _, item := range at[[]any](object, path...) {
		if m, ok := item.(map[string]any); ok {
			maps = append(maps, m)
		}
	}
	return maps
}

// put sets the value at path. It does nothing if a field on the path is not a map, and the member will then refuse the manifest.
func put(object map[string]any, value any, path ...string) {
	_ = unstructured.SetNestedField(object, value, path...)
}

// drop removes keys from the map at path, and the map too if that empties it.
func drop(object map[string]any, path []string, keys ...string) {
	m := at[map[string]any](object, path...)
	before := len(m)
	for _, key := range keys {
		delete(m, key)
	}
	if before > 0 && len(m) == 0 {
		unstructured.RemoveNestedField(object, path...)
	}
}

// HoldsOthers reports whether deleting an object of a kind also deletes other objects.
func HoldsOthers(kind schema.GroupKind) bool { return kind == Namespace || kind == CRD }

// Label reads one label. Unlike GetLabels, it does not copy the map.
func Label(object *unstructured.Unstructured, key string) string {
	return at[string](object.Object, "metadata", "labels", key)
}

// Annotation does the same for an annotation.
func Annotation(object *unstructured.Unstructured, key string) string {
	return at[string](object.Object, "metadata", "annotations", key)
}

func pick(from map[string]any, keys ...string) map[string]any {
	picked := map[string]any{}
	for _, key := range keys {
		if field, ok := from[key]; ok {
			picked[key] = field
		}
	}
	return picked
}
