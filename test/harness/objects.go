package harness

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Selectors for every object of a kind.
var (
	Deployments = policyv1alpha1.ResourceSelector{APIVersion: "apps/v1", Kind: "Deployment"}
	ConfigMaps  = policyv1alpha1.ResourceSelector{APIVersion: "v1", Kind: "ConfigMap"}
	Jobs        = policyv1alpha1.ResourceSelector{APIVersion: "batch/v1", Kind: "Job"}
)

// Named is the metadata of a new object.
func Named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// NewPolicy is a PropagationPolicy.
func NewPolicy(namespace, name string, placement policyv1alpha1.Placement, selectors ...policyv1alpha1.ResourceSelector) *policyv1alpha1.PropagationPolicy {
	return &policyv1alpha1.PropagationPolicy{ObjectMeta: Named(namespace, name), Spec: policyv1alpha1.PropagationSpec{ResourceSelectors: selectors, Placement: placement}}
}

// NewClusterPolicy is a ClusterPropagationPolicy.
func NewClusterPolicy(name string, placement policyv1alpha1.Placement, selectors ...policyv1alpha1.ResourceSelector) *policyv1alpha1.ClusterPropagationPolicy {
	return (*policyv1alpha1.ClusterPropagationPolicy)(NewPolicy("", name, placement, selectors...))
}

// On places a full copy in each of the named members, or in every member if none is named.
func On(members ...string) policyv1alpha1.Placement {
	return policyv1alpha1.Placement{ClusterAffinity: &policyv1alpha1.ClusterAffinity{ClusterNames: members}}
}

// Divided shares the replicas among members by weight.
func Divided(weights map[string]int64) policyv1alpha1.Placement {
	preference := &policyv1alpha1.ClusterPreferences{}
	for _, member := range slices.Sorted(maps.Keys(weights)) {
		preference.StaticWeightList = append(preference.StaticWeightList,
			policyv1alpha1.StaticClusterWeight{TargetCluster: *On(member).ClusterAffinity, Weight: weights[member]})
	}
	return policyv1alpha1.Placement{ReplicaScheduling: &policyv1alpha1.ReplicaSchedulingStrategy{WeightPreference: preference}}
}

// PodTemplate has the label app, and one container named main with the image app:1.
func PodTemplate(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
	}
}

// NewDeployment runs PodTemplate.
func NewDeployment(namespace, name string, replicas int32) *appsv1.Deployment {
	template := PodTemplate(name)
	return &appsv1.Deployment{ObjectMeta: Named(namespace, name), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
	}}
}

// NewJob runs PodTemplate once, with no retries.
func NewJob(namespace, name string) *batchv1.Job {
	template := PodTemplate(name)
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: Named(namespace, name), Spec: batchv1.JobSpec{Template: template, BackoffLimit: new(int32(0))}}
}

// NewConfigMap has one entry, named key.
func NewConfigMap(namespace, name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: Named(namespace, name), Data: map[string]string{"key": value}}
}

// NewCRD defines a namespaced kind in v1 that takes any content, and has a status subresource.
func NewCRD(group, kind string) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: Named("", plural+"."+group), Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Served: true, Storage: true,
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		}},
	}}
}

// NewNode is a Ready Node with 8 CPUs, 32 GiB and 110 Pods. An API server keeps the status of a Node that it creates.
func NewNode(name string) *corev1.Node {
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110")}
	return &corev1.Node{ObjectMeta: Named("", name), Status: corev1.NodeStatus{
		Capacity: size, Allocatable: size.DeepCopy(),
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}},
	}}
}

// NewCluster is a Cluster in push mode, with no endpoint and no status.
func NewCluster(name string) *clusterv1alpha1.Cluster {
	return &clusterv1alpha1.Cluster{ObjectMeta: Named("", name), Spec: clusterv1alpha1.ClusterSpec{SyncMode: clusterv1alpha1.Push}}
}

// ExecutionNamespace is the namespace of the hub that holds a member's Works.
func ExecutionNamespace(member string) string { return "karmada-es-" + member }

// NewWork is a Work that belongs to no binding, as if a user had written it.
func NewWork(member, name string, objects ...client.Object) *workv1alpha1.Work {
	GinkgoHelper()
	work := &workv1alpha1.Work{ObjectMeta: Named(ExecutionNamespace(member), name)}
	for _, object := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
		Expect(err).NotTo(HaveOccurred())
		manifest := &unstructured.Unstructured{Object: content}
		manifest.SetGroupVersionKind(kindOf(object))
		delete(content, "status")
		raw, err := json.Marshal(manifest)
		Expect(err).NotTo(HaveOccurred())
		work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1alpha1.Manifest{RawExtension: runtime.RawExtension{Raw: raw}})
	}
	return work
}

// NewBinding is a ResourceBinding that places a stored template, with a number of replicas for each member. It names no policy.
func NewBinding(template client.Object, shares map[string]int32) *workv1alpha2.ResourceBinding {
	GinkgoHelper()
	kind := kindOf(template)
	binding := &workv1alpha2.ResourceBinding{ObjectMeta: Named(template.GetNamespace(), template.GetName()+"-"+strings.ToLower(kind.Kind))}
	binding.Labels = map[string]string{workv1alpha2.ResourceBindingPermanentIDLabel: string(uuid.NewUUID())}
	binding.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(template, kind)}
	binding.Spec.Resource = workv1alpha2.ObjectReference{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: template.GetNamespace(), Name: template.GetName(),
		UID: template.GetUID(), ResourceVersion: template.GetResourceVersion(),
	}
	for _, member := range slices.Sorted(maps.Keys(shares)) {
		binding.Spec.Clusters = append(binding.Spec.Clusters, workv1alpha2.TargetCluster{Name: member, Replicas: shares[member]})
		binding.Spec.Replicas += shares[member]
	}
	return binding
}

func kindOf(object client.Object) schema.GroupVersionKind {
	GinkgoHelper()
	kind, err := apiutil.GVKForObject(object, scheme)
	Expect(err).NotTo(HaveOccurred())
	return kind
}

// SetImage changes the image of a workload that was made from PodTemplate.
func SetImage(ctx context.Context, c *Cluster, workload client.Object, image string) {
	GinkgoHelper()
	patch := `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"` + image + `"}]}}}}`
	Expect(c.Patch(ctx, workload, client.RawPatch(types.StrategicMergePatchType, []byte(patch)))).To(Succeed())
}

// Shares is the number of replicas that a binding places in each member.
func Shares(binding *workv1alpha2.ResourceBinding) map[string]int32 {
	placed := map[string]int32{}
	for _, target := range binding.Spec.Clusters {
		placed[target.Name] = target.Replicas
	}
	return placed
}
