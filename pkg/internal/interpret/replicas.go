package interpret

import (
	"fmt"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/resource"
)

// HasReplicas reports whether objects of a kind have replicas that can be divided.
func HasReplicas(kind schema.GroupKind) bool {
	return kind == Deployment || kind == StatefulSet || kind == ReplicaSet || kind == Job || kind == Pod
}

// Replicas is how many Pods an object runs at once, or 0 if its kind has no replicas.
func Replicas(object *unstructured.Unstructured) int32 {
	switch kindOf(object) {
	case Deployment, StatefulSet, ReplicaSet:
		return specCount(object, "replicas", 1)
	case Job:
		parallelism := specCount(object, "parallelism", 1)
		return min(parallelism, specCount(object, "completions", parallelism))
	case Pod:
		return 1
	}
	return 0
}

// SetReplicas gives an object its share.
func SetReplicas(object *unstructured.Unstructured, replicas int32) {
	switch kindOf(object) {
	case Deployment, StatefulSet, ReplicaSet:
		put(object.Object, int64(replicas), "spec", "replicas")
	case Job:
		put(object.Object, int64(replicas), "spec", "parallelism")
	}
}

// Completions is how many Pods of a Job must succeed, if it says so.
func Completions(object *unstructured.Unstructured) (count int32, ok bool) {
	count = specCount(object, "completions", -1)
	return count, kindOf(object) == Job && count >= 0
}

// SetCompletions gives a Job its share of the completions.
func SetCompletions(job *unstructured.Unstructured, count int32) {
	put(job.Object, int64(count), "spec", "completions")
}

// Requirements is what one replica needs of a Node, or nil if nothing.
func Requirements(object *unstructured.Unstructured) (*workv1alpha2.ReplicaRequirements, error) {
	if !HasReplicas(kindOf(object)) {
		return nil, nil
	}
	spec := at[map[string]any](object.Object, "spec", "template", "spec")
	if kindOf(object) == Pod {
		spec = at[map[string]any](object.Object, "spec")
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod.Spec); err != nil {
		return nil, fmt.Errorf("reading the Pod template: %w", err)
	}
	defaultRequests(pod.Spec.Containers)
	defaultRequests(pod.Spec.InitContainers)

	needs := &workv1alpha2.ReplicaRequirements{}
	if requests := resource.PodRequests(&pod, resource.PodResourcesOptions{}); len(requests) > 0 {
		needs.ResourceRequest = requests
	}
	claim := workv1alpha2.NodeClaim{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		claim.HardNodeAffinity = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if len(claim.NodeSelector) > 0 || len(claim.Tolerations) > 0 || claim.HardNodeAffinity != nil {
		needs.NodeClaim = &claim
	}
	if needs.NodeClaim == nil && needs.ResourceRequest == nil {
		return nil, nil
	}
	return needs, nil
}

// defaultRequests does what an API server does to a Pod, though not to a template: a limit stands in for a missing request.
func defaultRequests(containers []corev1.Container) {
	for i := range containers {
		resources := &containers[i].Resources
		for name, limit := range resources.Limits {
			if _, ok := resources.Requests[name]; !ok {
				if resources.Requests == nil {
					resources.Requests = corev1.ResourceList{}
				}
				resources.Requests[name] = limit
			}
		}
	}
}

func specCount(object *unstructured.Unstructured, key string, absent int32) int32 {
	if count, ok := at[any](object.Object, "spec", key).(int64); ok {
		return int32(count)
	}
	return absent
}
