package interpret

import (
	"fmt"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/resource"
)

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
