//go:build chaos

package chaos

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

func widgetDefinition() *unstructured.Unstructured {
	return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets.chaos.example", object{"spec": object{
		"group": "chaos.example", "scope": "Namespaced", "names": object{"kind": widgetKind, "plural": "widgets"},
		"versions": []object{{
			"name": "v1", "served": true, "storage": true,
			"schema": object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		}},
	}})
}

// taintPolicy turns failover on.
func taintPolicy() *unstructured.Unstructured {
	ready := func(operator string) []object {
		return []object{{"conditionType": "Ready", "operator": operator, "statusValues": []string{"True"}}}
	}
	return manifest("policy.karmada.io/v1alpha1", "ClusterTaintPolicy", "", "down", object{"spec": object{
		"addOnConditions": ready("NotIn"), "removeOnConditions": ready("In"), "taints": []object{{"key": downTaint, "effect": "NoExecute"}},
	}})
}

// addNode gives a bare member some capacity.
func (m *Member) addNode(ctx context.Context) {
	GinkgoHelper()
	room := object{"cpu": "1000", "memory": "1000Gi", "pods": "1000"}
	node := manifest("v1", nodeKind, "", "node", object{"status": object{"capacity": room, "allocatable": room, "conditions": []object{{"type": "Ready", "status": "True"}}}})
	Expect(m.Create(ctx, node)).To(Succeed())
	m.Merge(ctx, node, `{"metadata": {"labels": {%q: "true"}}, "spec": {"taints": null}}`, foreignLabel)
}

// Prepare makes a namespace, with foreign objects in every member. Some have the name of a template, and some another hub's marks.
func (f *Testbed) Prepare(ctx context.Context, namespace string) {
	GinkgoHelper()
	f.Hub.Apply(ctx, manifest("v1", namespaceKind, "", namespace, object{}))
	// The label comes last, as the checker allows no write after it.
	place := func(member string, u *unstructured.Unstructured, otherHubs bool) {
		u.SetLabels(nil)
		if otherHubs {
			u.SetLabels(map[string]string{"karmada.io/managed": "true"})
			u.SetAnnotations(map[string]string{"navarch.io/hub": "another", "work.karmada.io/namespace": harness.ExecutionNamespace(member), "work.karmada.io/name": u.GetName()})
		}
		f.Members[member].Apply(ctx, u)
		if u.GetKind() == deploymentKind {
			Expect(f.Members[member].Status().Patch(ctx, u, client.RawPatch(types.MergePatchType, []byte(`{"status": {"replicas": 50, "readyReplicas": 50}}`)))).To(Succeed())
		}
		f.Members[member].Merge(ctx, u, `{"metadata": {"labels": {%q: "true"}}}`, foreignLabel)
	}
	for i, member := range memberNames {
		place(member, configMap(namespace, "bystander", "theirs"), true)
		name := []string{contestedDeployment, contestedWidget}[i%2]
		place(member, app{name: name, content: "theirs", replicas: 50}.template(namespace), i == 1 || i == 2)
	}
}
