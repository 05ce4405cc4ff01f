package interpreter

import (
	"cmp"
	"slices"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ServiceImport is the one kind whose dependencies are always propagated with it.
var ServiceImport = schema.GroupKind{Group: "multicluster.x-k8s.io", Kind: "ServiceImport"}

// KnowsDependencies reports whether an empty answer from Dependencies means that there are none.
func (r Rule) KnowsDependencies() bool {
	return r.has(GetDependencies) ||
		slices.Contains([]schema.GroupKind{Pod, Deployment, ReplicaSet, DaemonSet, Job, CronJob, StatefulSet, Ingress, ServiceImport}, r.kind)
}

// Dependencies lists the objects that an object of a built-in kind needs in the same member.
func Dependencies(object *unstructured.Unstructured) []configv1alpha1.DependentObjectReference {
	o, namespace := object.Object, object.GetNamespace()
	switch kindOf(object) {
	case Pod:
		return PodDependencies(at[map[string]any](o, "spec"), namespace)
	case Deployment, ReplicaSet, DaemonSet, Job:
		return PodDependencies(at[map[string]any](o, "spec", "template", "spec"), namespace)
	case CronJob:
		return PodDependencies(at[map[string]any](o, "spec", "jobTemplate", "spec", "template", "spec"), namespace)
	case StatefulSet:
		all := PodDependencies(at[map[string]any](o, "spec", "template", "spec"), namespace)
		// The member makes these claims itself, one for each Pod.
		return slices.DeleteFunc(all, func(d configv1alpha1.DependentObjectReference) bool {
			return d.Kind == PersistentVolumeClaim.Kind && slices.ContainsFunc(items(o, "spec", "volumeClaimTemplates"), func(claim map[string]any) bool {
				return at[string](claim, "metadata", "name") == d.Name
			})
		})
	case Ingress:
		found := references{namespace: namespace}
		for _, tls := range items(o, "spec", "tls") {
			found.add("Secret", tls, "secretName")
		}
		return found.sorted()
	case ServiceImport:
		derived := "derived-" + object.GetName()
		return []configv1alpha1.DependentObjectReference{
			{APIVersion: "v1", Kind: Service.Kind, Namespace: namespace, Name: derived},
			{
				APIVersion: discoveryv1.SchemeGroupVersion.String(), Kind: "EndpointSlice", Namespace: namespace,
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{discoveryv1.LabelServiceName: derived}},
			},
		}
	}
	return nil
}

// PodDependencies lists the ConfigMaps, Secrets, ServiceAccount and claims that a Pod's spec names.
func PodDependencies(podSpec map[string]any, namespace string) []configv1alpha1.DependentObjectReference {
	found := references{namespace: namespace}
	for _, volume := range items(podSpec, "volumes") {
		found.add("ConfigMap", volume, "configMap", "name")
		found.add("PersistentVolumeClaim", volume, "persistentVolumeClaim", "claimName")
		found.add("Secret", volume, "secret", "secretName")
		found.add("Secret", volume, "azureFile", "secretName")
		found.add("Secret", volume, "csi", "nodePublishSecretRef", "name")
		for _, driver := range []string{"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"} {
			found.add("Secret", volume, driver, "secretRef", "name")
		}
		for _, source := range items(volume, "projected", "sources") {
			found.add("ConfigMap", source, "configMap", "name")
			found.add("Secret", source, "secret", "name")
		}
	}
	for _, container := range slices.Concat(items(podSpec, "containers"), items(podSpec, "initContainers"), items(podSpec, "ephemeralContainers")) {
		for _, variable := range items(container, "env") {
			found.add("ConfigMap", variable, "valueFrom", "configMapKeyRef", "name")
			found.add("Secret", variable, "valueFrom", "secretKeyRef", "name")
		}
		for _, source := range items(container, "envFrom") {
			found.add("ConfigMap", source, "configMapRef", "name")
			found.add("Secret", source, "secretRef", "name")
		}
	}
	for _, secret := range items(podSpec, "imagePullSecrets") {
		found.add("Secret", secret, "name")
	}
	account := "serviceAccountName"
	if at[string](podSpec, account) == "" {
		account = "serviceAccount"
	}
	if at[string](podSpec, account) != "default" {
		found.add("ServiceAccount", podSpec, account)
	}
	return found.sorted()
}

// references gathers objects of the core group in one namespace.
type references struct {
	namespace string
	all       []configv1alpha1.DependentObjectReference
}

// add records the object whose name is at path, if there is one.
func (r *references) add(kind string, from map[string]any, path ...string) {
	if name := at[string](from, path...); name != "" {
		r.all = append(r.all, configv1alpha1.DependentObjectReference{APIVersion: "v1", Kind: kind, Namespace: r.namespace, Name: name})
	}
}

func (r *references) sorted() []configv1alpha1.DependentObjectReference {
	slices.SortFunc(r.all, func(a, b configv1alpha1.DependentObjectReference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(r.all)
}
