//go:build chaos

package chaos

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type object = map[string]any

// style is how an app is placed. It begins the app's name, which is how the checker learns what may happen to it.
type style string

const (
	// pinned has a full copy in each of its members, and tolerates their failure.
	pinned style = "pinned"
	// duplicated is pinned, but leaves a member that fails.
	duplicated style = "duplicated"
	// weighted is divided by static weights, fails over and fails back. It has a replica for each member, or none at all.
	weighted style = "weighted"
	// dynamic is divided by room, and fails over.
	dynamic style = "dynamic"
	// single has one member at a time, and at least one replica.
	single style = "single"
	// standby is single, with a second member to fail over to and back from.
	standby style = "standby"
	// widget is pinned, of a custom kind.
	widget style = "widget"
)

func styleOf(name string) style {
	prefix, _, _ := strings.Cut(name, "-")
	return style(prefix)
}

// downTaint is on the members that are not ready.
const downTaint = "chaos.example/down"

// app is a template and its policy, as their user last wrote them.
type app struct {
	name string
	// life and policy number the template and the policy. They are 0 while there is none.
	life, policy    int
	content, config string
	replicas        int
	members         []string
	weights         []int
	patience        int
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
	if styleOf(a.name) == widget {
		u = manifest("chaos.example/v1", widgetKind, namespace, a.name, object{"spec": object{"value": a.content}})
	} else {
		labels, container := object{"app": a.name}, object{"name": "main", "image": a.content}
		if a.config != "" {
			container["envFrom"] = []object{{"configMapRef": object{"name": a.config}}}
		}
		u = manifest("apps/v1", deploymentKind, namespace, a.name, object{"spec": object{
			"replicas": a.replicas, "selector": object{"matchLabels": labels},
			"template": object{"metadata": object{"labels": labels}, "spec": object{"containers": []object{container}}},
		}})
	}
	u.SetLabels(map[string]string{lifeLabel: fmt.Sprint(a.life)})
	return u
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
	case weighted:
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
	policy := manifest("policy.karmada.io/v1alpha1", policyKind, namespace, fmt.Sprintf("%s-%d", a.name, a.policy), object{"spec": object{
		"resourceSelectors": []object{a.selector()}, "propagateDeps": true, "placement": placement,
	}})
	if style == weighted || style == standby {
		policy.SetAnnotations(map[string]string{"navarch.io/failback-after": "2s"})
	}
	return policy
}

func (a app) selector() object {
	template := a.template("")
	return object{"apiVersion": template.GetAPIVersion(), "kind": template.GetKind(), "name": a.name}
}
