//go:build chaos

package chaos

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type object = map[string]any

// style is how an app is placed. An app's name begins with its style, which tells the checker what may happen to the app.
type style string

const (
	// pinned has a full copy in each of its members, and tolerates their failure.
	pinned style = "pinned"
	// duplicated is pinned, but leaves a member that fails.
	duplicated style = "duplicated"
	// weighted is divided by static weights, fails over and fails back. It has a replica for each member, or none at all.
	weighted style = "weighted"
	// dynamic is divided by available capacity, and fails over.
	dynamic style = "dynamic"
	// single has one member at a time, and at least one replica.
	single style = "single"
	// standby is single, with a second member to fail over to and back from.
	standby style = "standby"
	// widget is pinned, of a custom kind.
	widget style = "widget"
	// herd is one of many widgets that share a policy. The policy picks members by a label and tolerates every taint.
	herd style = "herd"
	// autoscaled is weighted, with an autoscaler in each member that sets the copy's replicas.
	autoscaled style = "autoscaled"
	// indexed is an Indexed Job under a policy that divides. It tolerates a member's failure, after which it would have to start again.
	indexed style = "indexed"
)

// shared reports whether each member has a part of a Deployment's replicas.
func (s style) shared() bool { return s == weighted || s == dynamic || s == autoscaled }

func styleOf(name string) style {
	prefix, _, _ := strings.Cut(name, "-")
	return style(prefix)
}

const (
	// downTaint is on the members that are not ready.
	downTaint = "chaos.example/down"
	// envLabel is "prod" on each Cluster, unless an operator has mistyped it.
	envLabel = "chaos.example/env"
	// variantAnnotation is what overrides set.
	variantAnnotation = "chaos.example/variant"
	volumesAnnotation = "navarch.io/volumes"

	// herdSize is more than the brake lets one edit remove.
	herdSize = 22
	// An autoscaled app is created with autoscaledStart replicas. Its autoscalers raise that to autoscaledTotal, and never lower it.
	autoscaledStart, autoscaledTotal = 8, 24
	jobCompletions, jobParallelism   = 6, 2
)

// volumes has the apps that mount a claim of their own name, each with its value of navarch.io/volumes.
var volumes = map[string]string{"single-claim": "", "standby-kept": "Keep", "standby-disposable": "Disposable"}

func mountsClaim(name string) bool { _, mounts := volumes[name]; return mounts }
func disposable(name string) bool  { return volumes[name] == "Disposable" }

// app is a template and its policy, as their user last wrote them.
type app struct {
	name string
	// life, policy and claim count how often the template, the policy and the claim's template were created. Each is 0 while its object does not exist.
	life, policy, claim int
	content, config     string
	replicas            int
	members             []string
	weights             []int
	patience            int
}

func manifest(apiVersion, kind, namespace, name string, fields object) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: fields}
	u.SetAPIVersion(apiVersion)
	u.SetKind(kind)
	u.SetNamespace(namespace)
	u.SetName(name)
	return u
}

func configMap(namespace, name, value string) *unstructured.Unstructured {
	return manifest("v1", configMapKind, namespace, name, object{"data": object{"value": value}})
}

func (a app) template(namespace string) (u *unstructured.Unstructured) {
	switch styleOf(a.name) {
	case widget, herd:
		u = manifest("chaos.example/v1", widgetKind, namespace, a.name, object{"spec": object{"value": a.content}})
	case indexed:
		u = manifest("batch/v1", jobKind, namespace, a.name, object{"spec": object{
			"completionMode": "Indexed", "completions": jobCompletions, "parallelism": jobParallelism, "template": a.pod("Never"),
		}})
	default:
		u = manifest("apps/v1", deploymentKind, namespace, a.name, object{"spec": object{
			"replicas": a.replicas, "selector": object{"matchLabels": object{"app": a.name}}, "template": a.pod("Always"),
		}})
	}
	if disposable(a.name) {
		u.SetAnnotations(map[string]string{volumesAnnotation: volumes[a.name]})
	}
	return withLife(u, a.life)
}

func withLife(u *unstructured.Unstructured, life int) *unstructured.Unstructured {
	u.SetLabels(map[string]string{lifeLabel: fmt.Sprint(life)})
	return u
}

func (a app) pod(restartPolicy string) object {
	container := object{"name": "main", "image": a.content}
	if a.config != "" {
		container["envFrom"] = []object{{"configMapRef": object{"name": a.config}}}
	}
	spec := object{"restartPolicy": restartPolicy, "containers": []object{container}}
	if mountsClaim(a.name) {
		spec["volumes"] = []object{{"name": "data", "persistentVolumeClaim": object{"claimName": a.name}}}
	}
	return object{"metadata": object{"labels": object{"app": a.name}}, "spec": spec}
}

func (a app) volumeClaim(namespace string) *unstructured.Unstructured {
	return withLife(manifest("v1", claimKind, namespace, a.name, object{"spec": object{
		"accessModes": []string{"ReadWriteOnce"}, "resources": object{"requests": object{"storage": "1Gi"}},
	}}), a.claim)
}

func (a app) autoscaler(namespace string) *unstructured.Unstructured {
	return withLife(manifest("autoscaling/v2", autoscalerKind, namespace, a.name, object{"spec": object{
		"scaleTargetRef": a.selector(), "minReplicas": 1, "maxReplicas": 1000,
	}}), a.life)
}

func (a app) override(namespace, variant string, members []string) *unstructured.Unstructured {
	return manifest("policy.karmada.io/v1alpha1", overrideKind, namespace, a.name, object{"spec": object{
		"resourceSelectors": []object{a.selector()},
		"overrideRules": []object{{
			"targetCluster": object{"clusterNames": members},
			"overriders":    object{"annotationsOverrider": []object{{"operator": "add", "value": object{variantAnnotation: variant}}}},
		}},
	}})
}

// herdOf returns the herd's templates, and the policy that sends them to every member.
func herdOf(namespace string) (templates []*unstructured.Unstructured, policy *unstructured.Unstructured) {
	var selectors []object
	for i := range herdSize {
		a := app{name: fmt.Sprintf("%s-%d", herd, i+1), life: 1, content: "app:0"}
		templates, selectors = append(templates, a.template(namespace)), append(selectors, a.selector())
	}
	return templates, manifest("policy.karmada.io/v1alpha1", policyKind, namespace, string(herd), object{"spec": object{
		"resourceSelectors": selectors,
		"placement": object{
			"clusterAffinity":    object{"labelSelector": object{"matchLabels": object{envLabel: "prod"}}},
			"clusterTolerations": []object{{"operator": "Exists"}},
		},
	}})
}

func (a app) propagation(namespace string) *unstructured.Unstructured {
	toleration := object{"key": downTaint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": a.patience}
	placement := object{"clusterAffinity": object{"clusterNames": a.members}, "clusterTolerations": []object{toleration}}
	divided := func(preference object) object {
		return object{"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted", "weightPreference": preference}
	}
	style := styleOf(a.name)
	switch style {
	case pinned, widget:
		delete(toleration, "tolerationSeconds")
	case indexed:
		delete(toleration, "tolerationSeconds")
		fallthrough
	case weighted, autoscaled:
		var weights []object
		for i, member := range a.members {
			weights = append(weights, object{"targetCluster": object{"clusterNames": []string{member}}, "weight": a.weights[i]})
		}
		placement["replicaScheduling"] = divided(object{"staticWeightList": weights})
	case dynamic:
		placement["replicaScheduling"] = divided(object{"dynamicWeight": "AvailableReplicas"})
	case standby:
		delete(placement, "clusterAffinity")
		placement["clusterAffinities"] = []object{{"affinityName": "primary", "clusterNames": a.members[:1]}, {"affinityName": "backup", "clusterNames": a.members[1:]}}
	}
	selectors := []object{a.selector()}
	if style == autoscaled {
		selectors = append(selectors, object{"apiVersion": "autoscaling/v2", "kind": autoscalerKind, "name": a.name})
	}
	policy := manifest("policy.karmada.io/v1alpha1", policyKind, namespace, fmt.Sprintf("%s-%d", a.name, a.policy), object{"spec": object{
		"resourceSelectors": selectors, "propagateDeps": true, "placement": placement,
	}})
	annotations := map[string]string{}
	if style == weighted || style == standby {
		annotations["navarch.io/failback-after"] = "2s"
	}
	if volumes[a.name] == "Keep" {
		annotations[volumesAnnotation] = "Keep"
	}
	policy.SetAnnotations(annotations)
	return policy
}

func (a app) selector() object {
	template := a.template("")
	return object{"apiVersion": template.GetAPIVersion(), "kind": template.GetKind(), "name": a.name}
}
