package estimator_test

import (
	"encoding/json"
	"fmt"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode[T any](text string) (value T) {
	return *must(&value, yaml.UnmarshalStrict([]byte(text), &value))
}

// list reads "cpu=8 memory=1Gi".
func list(text string) corev1.ResourceList {
	parsed := corev1.ResourceList{}
	for _, field := range strings.Fields(text) {
		name, amount, _ := strings.Cut(field, "=")
		parsed[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return parsed
}

type option func(*nodesummary.Node)

// nodes are Ready, with room for 110 Pods unless allocatable says otherwise. memberOf names them.
func nodes(count int, allocatable string, options ...option) []nodesummary.Node {
	made := make([]nodesummary.Node, count)
	for i := range made {
		made[i] = nodesummary.Node{Used: map[corev1.ResourceName]int64{}, Node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}},
			Status: corev1.NodeStatus{
				Allocatable: list("pods=110 " + allocatable), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			},
		}}
		for _, apply := range options {
			apply(&made[i])
		}
	}
	return made
}

func label(key, value string) option { return func(n *nodesummary.Node) { n.Labels[key] = value } }

func tainted(key string, effect corev1.TaintEffect) option {
	return func(n *nodesummary.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: effect})
	}
}

func ready(status corev1.ConditionStatus) option {
	return func(n *nodesummary.Node) { n.Status.Conditions[0].Status = status }
}

func cordoned(n *nodesummary.Node) { n.Spec.Unschedulable = true }

func using(text string) option {
	return func(n *nodesummary.Node) {
		for name, quantity := range list(text) {
			n.Used[name] += nodesummary.Amount(name, quantity)
		}
	}
}

// numbered gives each Node its own value of a label.
func numbered(key string) option {
	var next int
	return func(n *nodesummary.Node) { n.Labels[key], next = fmt.Sprint(next), next+1 }
}

// sharing gives a Node cards, and Pods that hold parts of them.
func sharing(register string, given ...string) option {
	return func(n *nodesummary.Node) {
		n.Annotations[vgpu.NodeAnnotation] = register
		for _, name := range []corev1.ResourceName{vgpu.Number, vgpu.Memory, vgpu.Cores} {
			n.Status.Allocatable[name] = resource.MustParse("1M")
		}
		for i, cards := range given {
			n.Holders = append(n.Holders, vgpu.Holder{Pod: fmt.Sprint("shop/holder", i), Given: cards})
		}
	}
}

func named(sets ...[]nodesummary.Node) (all []nodesummary.Node) {
	for _, set := range sets {
		for _, n := range set {
			n.Name = fmt.Sprintf("n%d", len(all)+1)
			n.Labels[corev1.LabelHostname] = n.Name
			all = append(all, n)
		}
	}
	return all
}

// memberOf passes the summary through JSON, as the hub does.
func memberOf(sets ...[]nodesummary.Node) *v1alpha1.Member {
	member := &v1alpha1.Member{}
	stored := must(json.Marshal(nodesummary.Summarize(named(sets...))))
	return must(member, json.Unmarshal(stored, &member.Status.Capacity))
}

func bindingOf(name string, template corev1.PodTemplateSpec) *workv1alpha2.ResourceBinding {
	object := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment", "spec": map[string]any{"template": must(runtime.DefaultUnstructuredConverter.ToUnstructured(&template))},
	}}
	return &workv1alpha2.ResourceBinding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Labels: map[string]string{workv1alpha2.ResourceBindingPermanentIDLabel: "id"},
			Annotations: map[string]string{v1alpha1.PodDetailsAnnotation: interpreter.PodDetails(object)},
		},
		Spec: workv1alpha2.ResourceBindingSpec{
			Resource:            workv1alpha2.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: name},
			ReplicaRequirements: must(interpreter.Requirements(object)),
		},
	}
}

// template has a container for each part of requests between bars, and the fields of a Pod's spec in YAML.
func template(requests string, spec ...string) corev1.PodTemplateSpec {
	made := corev1.PodTemplateSpec{Spec: decode[corev1.PodSpec]("{" + strings.Join(spec, ", ") + "}")}
	for container := range strings.SplitSeq(requests, "|") {
		made.Spec.Containers = append(made.Spec.Containers, corev1.Container{Resources: corev1.ResourceRequirements{Requests: list(container)}})
	}
	return made
}

func asking(requests string, spec ...string) *estimator.Workload {
	return estimator.Parse(bindingOf("web", template(requests, spec...)), map[string]string{"app": "web"})
}

func reservation(pods int64, requests string, spec ...string) estimator.Reservation {
	return estimator.Reservation{Workload: estimator.Parse(bindingOf("other", template(requests, spec...)), nil), Pods: pods}
}

func affinity(terms string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
}

// setOf has a component for each "REPLICAS REQUESTS".
func setOf(components ...string) *estimator.Workload {
	binding := bindingOf("set", template(""))
	for i, component := range components {
		var replicas int32
		must(fmt.Sscan(component, &replicas))
		_, requests, _ := strings.Cut(component, " ")
		binding.Spec.Components = append(binding.Spec.Components, workv1alpha2.Component{
			Name: fmt.Sprint("c", i+1), Replicas: replicas, ReplicaRequirements: &workv1alpha2.ComponentReplicaRequirements{ResourceRequest: list(requests)},
		})
	}
	return estimator.Parse(binding, nil)
}
