package e2e

import (
	"context"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Short names for the API's kinds.
type (
	Policy   = policyv1alpha1.PropagationPolicy
	Selector = policyv1alpha1.ResourceSelector
	Binding  = workv1alpha2.ResourceBinding
	Work     = workv1alpha1.Work
)

// Selectors for every object of a kind.
var (
	deployments = Selector{APIVersion: "apps/v1", Kind: "Deployment"}
	configMaps  = Selector{APIVersion: "v1", Kind: "ConfigMap"}
	jobs        = Selector{APIVersion: "batch/v1", Kind: "Job"}
)

// outcome, on a Pod, tells the sandbox's Nodes how it goes: unready, run or fail.
const outcome = "sandbox.navarch.io/outcome"

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func newPolicy(namespace, name string, placement policyv1alpha1.Placement, selectors ...Selector) *Policy {
	return &Policy{ObjectMeta: named(namespace, name), Spec: policyv1alpha1.PropagationSpec{ResourceSelectors: selectors, Placement: placement}}
}

func newClusterPolicy(name string, placement policyv1alpha1.Placement, selectors ...Selector) *policyv1alpha1.ClusterPropagationPolicy {
	return (*policyv1alpha1.ClusterPropagationPolicy)(newPolicy("", name, placement, selectors...))
}

// on is a full copy in each of some members, or with none in all.
func on(members ...*Cluster) policyv1alpha1.Placement {
	affinity := &policyv1alpha1.ClusterAffinity{}
	for _, member := range members {
		affinity.ClusterNames = append(affinity.ClusterNames, member.Name)
	}
	return policyv1alpha1.Placement{ClusterAffinity: affinity}
}

// divided shares replicas by weight, given for member1 onwards. A weight of 0 leaves that member out.
func divided(weights ...int64) policyv1alpha1.Placement {
	preference := &policyv1alpha1.ClusterPreferences{}
	for i, weight := range weights {
		if weight > 0 {
			preference.StaticWeightList = append(preference.StaticWeightList,
				policyv1alpha1.StaticClusterWeight{TargetCluster: *on(fleet.Members[i]).ClusterAffinity, Weight: weight})
		}
	}
	return policyv1alpha1.Placement{ReplicaScheduling: &policyv1alpha1.ReplicaSchedulingStrategy{WeightPreference: preference}}
}

func podTemplate(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
	}
}

func newDeployment(namespace, name string, replicas int32) *appsv1.Deployment {
	template := podTemplate(name)
	return &appsv1.Deployment{ObjectMeta: named(namespace, name), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
	}}
}

func newJob(namespace, name string) *batchv1.Job {
	template := podTemplate(name)
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: named(namespace, name), Spec: batchv1.JobSpec{Template: template, BackoffLimit: new(int32(0))}}
}

func newConfigMap(namespace, name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(namespace, name), Data: map[string]string{"key": value}}
}

// newCRD is a namespaced kind in v1 that takes any content, and has a status subresource.
func newCRD(group, kind string) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", plural+"."+group), Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Served: true, Storage: true,
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		}},
	}}
}

// setImage changes the image of a workload made from podTemplate.
func setImage(ctx context.Context, c *Cluster, workload client.Object, image string) {
	GinkgoHelper()
	patch := `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"` + image + `"}]}}}}`
	Expect(c.Patch(ctx, workload, client.RawPatch(types.StrategicMergePatchType, []byte(patch)))).To(Succeed())
}

// hasReady checks a Deployment's ready replicas.
func hasReady(count int32) func(Gomega, *appsv1.Deployment) {
	return func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Status.ReadyReplicas).To(Equal(count)) }
}

// shares is a binding's placement, by member.
func shares(binding *Binding) map[string]int32 {
	placed := map[string]int32{}
	for _, target := range binding.Spec.Clusters {
		placed[target.Name] = target.Replicas
	}
	return placed
}

// entry is a member's item in a binding's status.
func entry(g Gomega, binding *Binding, member *Cluster) (item workv1alpha2.AggregatedStatusItem) {
	g.Expect(binding.Status.AggregatedStatus).To(ContainElement(HaveField("ClusterName", member.Name), &item))
	return item
}

// worksOf lists a binding's Works in every member, by its ID as clients do.
func worksOf(ctx context.Context, g Gomega, binding *Binding) []Work {
	var list workv1alpha1.WorkList
	const label = workv1alpha2.ResourceBindingPermanentIDLabel
	g.Expect(hub.List(ctx, &list, client.MatchingLabels{label: binding.Labels[label]})).To(Succeed())
	return list.Items
}

// haveCondition matches a list of metav1.Condition.
func haveCondition(kind string, status metav1.ConditionStatus, more ...OmegaMatcher) OmegaMatcher {
	return ContainElement(And(append(more, HaveField("Type", kind), HaveField("Status", status))...))
}
