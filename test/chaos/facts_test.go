//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	hubName = "hub"
	// lifeLabel tells a template from an earlier one of its name.
	lifeLabel = "chaos.example/life"
	// foreignLabel is on what the hub did not deliver.
	foreignLabel = "chaos.example/foreign"
)

// The kinds that the checker reads.
const (
	deploymentKind = "Deployment"
	configMapKind  = "ConfigMap"
	widgetKind     = "Widget"
	namespaceKind  = "Namespace"
	nodeKind       = "Node"
	clusterKind    = "Cluster"
	policyKind     = "PropagationPolicy"
	bindingKind    = "ResourceBinding"
	workKind       = "Work"
)

var storedAs = map[string]string{
	"deployments/": deploymentKind, "configmaps/": configMapKind, "chaos.example/widgets/": widgetKind, "namespaces/": namespaceKind, "minions/": nodeKind,
	"cluster.karmada.io/clusters/": clusterKind, "policy.karmada.io/propagationpolicies/": policyKind,
	"work.karmada.io/resourcebindings/": bindingKind, "work.karmada.io/works/": workKind,
}

// ref names an object in one cluster.
type ref struct{ cluster, kind, namespace, name string }

func (r ref) in(cluster string) ref { r.cluster = cluster; return r }

func (r ref) String() string {
	return fmt.Sprintf("%s %s in %s", r.kind, strings.TrimPrefix(r.namespace+"/"+r.name, "/"), r.cluster)
}

func refOf(key string) (r ref, known bool) {
	cluster, rest, _ := strings.Cut(strings.TrimPrefix(key, "/"), "/")
	for prefix, kind := range storedAs {
		if name, found := strings.CutPrefix(rest, prefix); found {
			if namespace, name, namespaced := strings.Cut(name, "/"); namespaced {
				return ref{cluster, kind, namespace, name}, true
			}
			return ref{cluster, kind, "", name}, true
		}
	}
	return r, false
}

// fact is what the checker needs of an object.
type fact struct {
	revision, generation int64
	foreign, deleting    bool

	// Of a template or a copy. No two edits have the same content.
	life, content, config string
	replicas              int32
	status                appsv1.DeploymentStatus

	// about is the template of a policy or a binding, or the copy of a Work.
	about ref
	// Of a policy: the members that it names, the preferred first, and their weights.
	members []string
	weights map[string]int64
	// Of a binding: the members that have an eviction task, with its reason.
	leaving map[string]string
	// Of a Cluster.
	ready, tainted, noExecute bool
}

func factOf(r ref, w write) (*fact, error) {
	f := &fact{revision: w.Revision}
	var metadata metav1.Object
	var err error
	switch r.kind {
	case deploymentKind, configMapKind, namespaceKind, nodeKind:
		metadata, err = f.readBuiltIn(w.Value)
	case widgetKind:
		var widget struct {
			Metadata metav1.ObjectMeta
			Spec     struct{ Value string }
		}
		err = json.Unmarshal(w.Value, &widget)
		metadata, f.content = &widget.Metadata, widget.Spec.Value
	case clusterKind:
		var cluster clusterv1alpha1.Cluster
		metadata, err = &cluster, json.Unmarshal(w.Value, &cluster)
		f.ready, f.tainted = meta.IsStatusConditionTrue(cluster.Status.Conditions, "Ready"), len(cluster.Spec.Taints) > 0
		f.noExecute = slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute })
	case policyKind:
		metadata, err = f.readPolicy(w.Value)
	case bindingKind:
		var binding workv1alpha2.ResourceBinding
		metadata, err = &binding, json.Unmarshal(w.Value, &binding)
		f.about, f.leaving = ref{hubName, binding.Spec.Resource.Kind, r.namespace, binding.Spec.Resource.Name}, map[string]string{}
		for _, task := range binding.Spec.GracefulEvictionTasks {
			f.leaving[task.FromCluster] = task.Reason
		}
	case workKind:
		var work workv1alpha1.Work
		var manifest metav1.PartialObjectMetadata
		if metadata, err = &work, json.Unmarshal(w.Value, &work); err == nil && len(work.Spec.Workload.Manifests) > 0 {
			err = json.Unmarshal(work.Spec.Workload.Manifests[0].Raw, &manifest)
		}
		f.about = ref{strings.TrimPrefix(r.namespace, "karmada-es-"), manifest.Kind, manifest.Namespace, manifest.Name}
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", r, err)
	}
	f.generation, f.deleting = metadata.GetGeneration(), metadata.GetDeletionTimestamp() != nil
	f.life, f.foreign = metadata.GetLabels()[lifeLabel], metadata.GetLabels()[foreignLabel] != ""
	return f, nil
}

func (f *fact) readBuiltIn(stored []byte) (metav1.Object, error) {
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(stored, nil, nil)
	if err != nil {
		return nil, err
	}
	switch o := decoded.(type) {
	case *corev1.ConfigMap:
		f.content = o.Data["value"]
	case *appsv1.Deployment:
		container := o.Spec.Template.Spec.Containers[0]
		f.content, f.replicas, f.status = container.Image, *o.Spec.Replicas, o.Status
		for _, source := range container.EnvFrom {
			f.config = source.ConfigMapRef.Name
		}
	}
	return meta.Accessor(decoded)
}

func (f *fact) readPolicy(stored []byte) (metav1.Object, error) {
	var policy policyv1alpha1.PropagationPolicy
	if err := json.Unmarshal(stored, &policy); err != nil {
		return nil, err
	}
	selector, placement := policy.Spec.ResourceSelectors[0], policy.Spec.Placement
	f.about, f.weights = ref{hubName, selector.Kind, policy.Namespace, selector.Name}, map[string]int64{}
	if placement.ClusterAffinity != nil {
		f.members = placement.ClusterAffinity.ClusterNames
	}
	for _, group := range placement.ClusterAffinities {
		f.members = append(f.members, group.ClusterNames...)
	}
	if scheduling := placement.ReplicaScheduling; scheduling != nil && scheduling.WeightPreference != nil {
		for _, weight := range scheduling.WeightPreference.StaticWeightList {
			f.weights[weight.TargetCluster.ClusterNames[0]] = weight.Weight
		}
	}
	return &policy, nil
}
