package interpreter

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ArgoRollout is the kind whose controller edits other objects that its author has written.
var ArgoRollout = schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Rollout"}

var (
	virtualService  = schema.GroupKind{Group: "networking.istio.io", Kind: "VirtualService"}
	destinationRule = schema.GroupKind{Group: "networking.istio.io", Kind: "DestinationRule"}
)

// Steerable reports whether Steered can return anything for a kind.
func Steerable(kind schema.GroupKind) bool {
	return kind == Deployment || kind == virtualService || kind == destinationRule
}

// Steered lists the fields that an ArgoRollout's controller sets in an object of the same namespace.
func Steered(rollout *unstructured.Unstructured, kind schema.GroupKind, name string) (paths []FieldPath) {
	routing := at[map[string]any](rollout.Object, "spec", "strategy", "canary", "trafficRouting")
	switch kind {
	case Deployment:
		// With no scaleDown, it is the author who scales the Deployment down.
		workload := at[map[string]any](rollout.Object, "spec", "workloadRef")
		if workload["name"] == name && workload["kind"] == Deployment.Kind && at[string](workload, "scaleDown") != "" && workload["scaleDown"] != "never" {
			return []FieldPath{{"spec", "replicas"}}
		}
	case destinationRule:
		if at[string](routing, "istio", "destinationRule", "name") == name {
			return []FieldPath{{"spec", "subsets", "*", "labels", "rollouts-pod-template-hash"}}
		}
	case virtualService:
		services := append(items(routing, "istio", "virtualServices"), at[map[string]any](routing, "istio", "virtualService"))
		if !slices.ContainsFunc(services, func(service map[string]any) bool {
			return strings.TrimSuffix(at[string](service, "name"), "."+rollout.GetNamespace()) == name
		}) {
			return nil
		}
		paths = []FieldPath{{"spec", "*", "*", "route", "*", "weight"}}
		for _, route := range items(routing, "managedRoutes") {
			paths = append(paths, FieldPath{"spec", "http", "[name=" + at[string](route, "name") + "]"})
		}
	}
	return paths
}
