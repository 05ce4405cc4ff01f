package interpreter

import (
	"encoding/base64"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

var annotations = []string{"metadata", "annotations"}

// Prune returns a copy of an object without the fields that belong to the cluster that stores it.
func Prune(object *unstructured.Unstructured) *unstructured.Unstructured {
	pruned := &unstructured.Unstructured{Object: map[string]any{}}
	for key, field := range object.Object {
		if key != "status" && key != "metadata" {
			pruned.Object[key] = runtime.DeepCopyJSONValue(field)
		}
	}
	for _, key := range []string{"name", "namespace", "labels", "annotations"} {
		if field := at[any](object.Object, "metadata", key); field != nil {
			put(pruned.Object, field, "metadata", key)
		}
	}
	o := pruned.Object
	// kubectl's copy would double the object's size, and repeat a Secret's data.
	drop(o, annotations, corev1.LastAppliedConfigAnnotation)
	dropEmptyTimestamps(at[map[string]any](o, "spec"))

	switch kindOf(object) {
	case Deployment:
		drop(o, annotations, "deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history")
	case DaemonSet:
		drop(o, annotations, "deprecated.daemonset.template.generation")
	case Service:
		pruneService(o, writtenIn(object))
	case Job:
		pruneJob(o)
	case volcanoJob:
		// The member would delete the finished Job, and it would be delivered and run again.
		drop(o, []string{"spec"}, "ttlSecondsAfterFinished")
	case Pod:
		prunePod(o, writtenIn(object))
	case ServiceAccount:
		keepItems(o, "secrets", func(name string) bool { return !strings.HasPrefix(name, object.GetName()+"-token-") })
	case Secret:
		foldStringData(o)
		if at[string](o, "type") == string(corev1.SecretTypeServiceAccountToken) {
			delete(o, "data")
			drop(o, annotations, corev1.ServiceAccountUIDKey)
			drop(o, []string{"metadata", "labels"}, "kubernetes.io/legacy-token-last-used", "kubernetes.io/legacy-token-invalid-since")
		}
	case PersistentVolumeClaim:
		drop(o, annotations, "volume.kubernetes.io/selected-node", "pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller",
			"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner")
		writtenIn(object).dropUnwritten(o, "volumeName", "storageClassName")
	case PersistentVolume:
		drop(o, annotations, "pv.kubernetes.io/bound-by-controller")
		drop(o, []string{"spec", "claimRef"}, "uid", "resourceVersion")
		if !writtenIn(object)("spec", "claimRef", "name") {
			unstructured.RemoveNestedField(o, "spec", "claimRef")
		}
	case ClusterRole:
		if o["aggregationRule"] != nil {
			delete(o, "rules")
		}
	case Namespace:
		delete(o, "spec")
	}
	return pruned
}

// Plain reports whether neither Prune nor the rule ever reads the managedFields of the kind's objects.
func (r Rule) Plain() bool {
	return r.definition == nil && slices.Contains([]schema.GroupKind{Deployment, StatefulSet, DaemonSet, {Kind: "ConfigMap"}, Secret}, r.kind)
}

// written reports whether a user wrote the field at a path, rather than the cluster allocating it.
type written func(path ...any) bool

func writtenIn(object *unstructured.Unstructured) written {
	entries := object.GetManagedFields()
	if len(entries) == 0 {
		// No API server has stored this manifest, so its author wrote every field.
		return func(...any) bool { return true }
	}
	set := managedfields.Written(entries)
	return func(path ...any) bool { return set.Has(fieldpath.MakePathOrDie(path...)) }
}

func (w written) dropUnwritten(object map[string]any, specKeys ...string) {
	for _, key := range specKeys {
		if !w("spec", key) {
			unstructured.RemoveNestedField(object, "spec", key)
		}
	}
}

func pruneService(service map[string]any, w written) {
	if at[string](service, "spec", "clusterIP") != corev1.ClusterIPNone {
		drop(service, []string{"spec"}, "clusterIP", "clusterIPs")
	}
	w.dropUnwritten(service, "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy")
	// A dual-stack hub adds the second family, which a single-stack member would refuse. A dual-stack member adds it again.
	// A Service with neither an address nor a selector has both families in any cluster.
	if families := at[[]any](service, "spec", "ipFamilies"); len(families) == 2 &&
		at[string](service, "spec", "ipFamilyPolicy") == string(corev1.IPFamilyPolicyPreferDualStack) &&
		(at[any](service, "spec", "clusterIP") == nil || at[any](service, "spec", "selector") != nil) {
		put(service, families[:1], "spec", "ipFamilies")
	}
	for _, port := range items(service, "spec", "ports") {
		if !w("spec", "ports", fieldpath.KeyByFields("port", port["port"], "protocol", port["protocol"]), "nodePort") {
			delete(port, "nodePort")
		}
	}
}

// foldStringData moves stringData into data, as the server will. Server-side apply cannot detect drift in stringData, or remove a key from it.
func foldStringData(secret map[string]any) {
	for key, field := range at[map[string]any](secret, "stringData") {
		if text, ok := field.(string); ok && unstructured.SetNestedField(secret, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) == nil {
			drop(secret, []string{"stringData"}, key)
		}
	}
}

func pruneJob(job map[string]any) {
	// The hub deletes the finished Job, once it has the result.
	drop(job, []string{"spec"}, "ttlSecondsAfterFinished")
	if at[bool](job, "spec", "manualSelector") {
		return
	}
	drop(job, []string{"spec"}, "selector")
	drop(job, []string{"spec", "template", "metadata", "labels"}, managedfields.GeneratedJobLabels...)
	// A Job with no labels of its own is given those of its Pods.
	drop(job, []string{"metadata", "labels"}, managedfields.GeneratedJobLabels...)
}

func prunePod(pod map[string]any, w written) {
	w.dropUnwritten(pod, "nodeName", "priority", "preemptionPolicy", "tolerations")
	drop(pod, []string{"spec"}, "ephemeralContainers")
	notInjected := func(name string) bool { return !strings.HasPrefix(name, "kube-api-access-") }
	keepItems(at[map[string]any](pod, "spec"), "volumes", notInjected)
	for _, container := range slices.Concat(items(pod, "spec", "containers"), items(pod, "spec", "initContainers")) {
		keepItems(container, "volumeMounts", notInjected)
	}
}

func keepItems(parent map[string]any, key string, keep func(name string) bool) {
	var kept []any
	for _, item := range items(parent, key) {
		if keep(at[string](item, "name")) {
			kept = append(kept, item)
		}
	}
	if len(kept) == 0 {
		delete(parent, key)
		return
	}
	parent[key] = kept
}

// dropEmptyTimestamps removes the null creationTimestamp that API servers before 1.34 print in embedded templates,
// so that an upgrade of the hub does not change any hash.
func dropEmptyTimestamps(spec map[string]any) {
	for _, template := range append(items(spec, "volumeClaimTemplates"), at[map[string]any](spec, "template"), at[map[string]any](spec, "jobTemplate")) {
		if metadata := at[map[string]any](template, "metadata"); metadata["creationTimestamp"] == nil {
			delete(metadata, "creationTimestamp")
		}
		if template != nil {
			dropEmptyTimestamps(at[map[string]any](template, "spec"))
		}
	}
}
