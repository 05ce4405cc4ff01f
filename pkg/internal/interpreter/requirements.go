package interpreter

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/resource"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

// Requirements is what one replica needs of a Node, or nil if nothing.
func Requirements(object *unstructured.Unstructured) (*workv1alpha2.ReplicaRequirements, error) {
	if !HasReplicas(kindOf(object)) {
		return nil, nil
	}
	pod, err := replicaOf(object)
	if err != nil {
		return nil, err
	}
	needs := &workv1alpha2.ReplicaRequirements{}
	if requests := resource.PodRequests(pod, resource.PodResourcesOptions{}); len(requests) > 0 {
		needs.ResourceRequest = requests
	}
	claim := workv1alpha2.NodeClaim{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		claim.HardNodeAffinity = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	needs.NodeClaim = unlessEmpty(&claim)
	return unlessEmpty(needs), nil
}

// Details holds what else, besides its Requirements, decides whether a replica fits in a member.
type Details struct {
	// Limits has only the limits that are above their requests.
	Limits corev1.ResourceList `json:"limits,omitempty"`
	// Node is the nodeName in the template.
	Node string       `json:"node,omitempty"`
	GPU  *vgpu.Demand `json:"gpu,omitempty"`
	// The scopes of a ResourceQuota select Pods by these three.
	PriorityClass  string `json:"priorityClass,omitempty"`
	Terminating    bool   `json:"terminating,omitempty"`
	CrossNamespace bool   `json:"crossNamespace,omitempty"`
}

// PodDetails returns a template's Details as JSON. It is empty if there are none, or if spec.template is not a readable Pod template.
func PodDetails(object *unstructured.Unstructured) string {
	pod, err := replicaOf(object)
	if err != nil || len(pod.Spec.Containers) == 0 {
		return ""
	}
	details := Details{
		Limits: resource.PodLimits(pod, resource.PodResourcesOptions{}), Node: pod.Spec.NodeName, GPU: vgpu.NewDemand(vgpu.AsksOf(&pod.Spec), pod.Annotations),
		PriorityClass: pod.Spec.PriorityClassName, Terminating: pod.Spec.ActiveDeadlineSeconds != nil, CrossNamespace: crossesNamespaces(pod.Spec.Affinity),
	}
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	maps.DeleteFunc(details.Limits, func(name corev1.ResourceName, limit apiresource.Quantity) bool { return limit.Cmp(requests[name]) <= 0 })
	if encoded, err := json.Marshal(details); err == nil && string(encoded) != "{}" {
		return string(encoded)
	}
	return ""
}

// replicaOf returns the Pod that a member would create for an object. It defaults the requests, as an API server does for Pods but not for templates.
func replicaOf(object *unstructured.Unstructured) (*corev1.Pod, error) {
	template := at[map[string]any](object.Object, "spec", "template")
	if kindOf(object) == Pod {
		template = object.Object
	}
	if err := checkQuantities(template["spec"], ""); err != nil {
		return nil, fmt.Errorf("reading the Pod template: %w", err)
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(at[map[string]any](template, "spec"), &pod.Spec); err != nil {
		return nil, fmt.Errorf("reading the Pod template: %w", err)
	}
	pod.Annotations, _, _ = unstructured.NestedStringMap(template, "metadata", "annotations")
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			defaultRequests(&containers[i].Resources, nil)
		}
	}
	if pod.Spec.Resources != nil {
		// A Pod-level limit becomes the request only if no container requests that resource. Huge pages are an exception, as they cannot be overcommitted.
		asked := resource.AggregateContainerRequests(&pod, resource.PodResourcesOptions{})
		maps.DeleteFunc(asked, func(name corev1.ResourceName, _ apiresource.Quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory
		})
		defaultRequests(pod.Spec.Resources, asked)
	}
	return &pod, nil
}

// defaultRequests uses each limit as the request, if neither resources nor asked has a request for that resource.
func defaultRequests(resources *corev1.ResourceRequirements, asked corev1.ResourceList) {
	for name, limit := range resources.Limits {
		_, own := resources.Requests[name]
		if _, elsewhere := asked[name]; !own && !elsewhere {
			if resources.Requests == nil {
				resources.Requests = corev1.ResourceList{}
			}
			resources.Requests[name] = limit
		}
	}
}

func crossesNamespaces(affinity *corev1.Affinity) bool {
	var terms []corev1.PodAffinityTerm
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if affinity != nil && affinity.PodAffinity != nil {
		add(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if affinity != nil && affinity.PodAntiAffinity != nil {
		add(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil })
}

const maxQuantityBytes = 64

var (
	// quantityKeys are the fields that hold quantities, in a Pod's spec and in replica requirements.
	quantityKeys = []string{"requests", "limits", "overhead", "sizeLimit", "divisor", "resourceRequest"}
	hugeExponent = regexp.MustCompile(`[eE][+-]?[0-9]{3,}\s*$`)
)

// checkQuantities must run before decoding input that no API server has validated. The quantity parser computes ten to the
// power of any exponent, which can take hours and cannot be interrupted.
func checkQuantities(field any, within string) error {
	switch field := field.(type) {
	case string:
		if within != "" && (len(field) > maxQuantityBytes || hugeExponent.MatchString(field)) {
			return fmt.Errorf("a quantity in %s is out of range: give it at most %d characters, and an exponent of at most two digits", within, maxQuantityBytes)
		}
	case []any:
		for _, item := range field {
			if err := checkQuantities(item, within); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, value := range field {
			below := within
			// JSON's decoder takes a field's name in any case.
			if i := slices.IndexFunc(quantityKeys, func(name string) bool { return strings.EqualFold(name, key) }); i >= 0 {
				below = quantityKeys[i]
			}
			if err := checkQuantities(value, below); err != nil {
				return err
			}
		}
	}
	return nil
}
