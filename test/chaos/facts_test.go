//go:build chaos

package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	hubName = "hub"
	// lifeLabel distinguishes a template from an earlier one with the same name.
	lifeLabel = "chaos.example/life"
	// foreignLabel is on what the hub did not deliver.
	foreignLabel = "chaos.example/foreign"
)

// The kinds that the checker reads.
const (
	deploymentKind = "Deployment"
	jobKind        = "Job"
	autoscalerKind = "HorizontalPodAutoscaler"
	claimKind      = "PersistentVolumeClaim"
	configMapKind  = "ConfigMap"
	widgetKind     = "Widget"
	namespaceKind  = "Namespace"
	nodeKind       = "Node"
	clusterKind    = "Cluster"
	policyKind     = "PropagationPolicy"
	overrideKind   = "OverridePolicy"
	bindingKind    = "ResourceBinding"
	workKind       = "Work"
)

var storedAs = map[string]string{
	"deployments/": deploymentKind, "configmaps/": configMapKind, "chaos.example/widgets/": widgetKind, "namespaces/": namespaceKind, "minions/": nodeKind,
	"jobs/": jobKind, "horizontalpodautoscalers/": autoscalerKind, "persistentvolumeclaims/": claimKind,
	"cluster.karmada.io/clusters/": clusterKind, "policy.karmada.io/propagationpolicies/": policyKind, "policy.karmada.io/overridepolicies/": overrideKind,
	"work.karmada.io/resourcebindings/": bindingKind, "work.karmada.io/works/": workKind,
}

// ref names an object in one cluster.
type ref struct{ cluster, kind, namespace, name string }

func (r ref) in(cluster string) ref { r.cluster = cluster; return r }

func (r ref) as(kind string) ref { r.kind = kind; return r }

// isApp reports whether it is an app's template or one of its copies.
func (r ref) isApp() bool {
	return r.kind == deploymentKind || r.kind == widgetKind || r.kind == jobKind
}

func clusterRef(member string) ref { return ref{hubName, clusterKind, "", member} }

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

	// These fields are set for a template or a copy. No two edits have the same content.
	life, content, config string
	replicas              int32
	status                appsv1.DeploymentStatus
	// variant is what an override sets, or has set in a copy.
	variant string
	// retained is set on a Deployment whose replicas Navarch leaves to an autoscaler.
	retained bool
	// These fields are set for a Job. Its indexes finish in order, so those below succeeded have finished.
	completions, succeeded int32
	started, finished      bool
	// This is set for a claim.
	bound bool

	// about is the template of a binding, or the copy of a Work.
	about ref
	// These fields are set for a policy or an override: its templates, the members that it names with the preferred one first, and their weights.
	selects []ref
	members []string
	weights map[string]int64
	// This is set for a binding: the members that have an eviction task, with the task's reason.
	leaving map[string]string
	// These fields are set for a Cluster.
	ready, tainted, noExecute, drained bool
}

// serving counts a copy's ready replicas, without those that it has been told to stop.
func (f *fact) serving() int32 { return min(f.status.ReadyReplicas, f.replicas) }

func factOf(r ref, w write) (*fact, error) {
	f := &fact{revision: w.Revision}
	var metadata metav1.Object
	var err error
	switch r.kind {
	case deploymentKind, jobKind, autoscalerKind, claimKind, configMapKind, namespaceKind, nodeKind:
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
		f.drained = slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "navarch.io/drain" })
	case policyKind:
		metadata, err = f.readPolicy(w.Value)
	case overrideKind:
		var override policyv1alpha1.OverridePolicy
		metadata, err = &override, json.Unmarshal(w.Value, &override)
		for _, rule := range override.Spec.OverrideRules {
			f.members, f.variant = rule.TargetCluster.ClusterNames, rule.Overriders.AnnotationsOverrider[0].Value[variantAnnotation]
		}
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
	f.variant = cmp.Or(f.variant, metadata.GetAnnotations()[variantAnnotation])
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
	case *corev1.PersistentVolumeClaim:
		f.bound = o.Status.Phase == corev1.ClaimBound
	case *batchv1.Job:
		f.content, f.replicas, f.completions = o.Spec.Template.Spec.Containers[0].Image, *o.Spec.Parallelism, *o.Spec.Completions
		f.succeeded, f.started = o.Status.Succeeded, o.Status.StartTime != nil
		f.finished = slices.ContainsFunc(o.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
		})
	case *appsv1.Deployment:
		f.retained = o.Labels["resourcetemplate.karmada.io/retain-replicas"] == "true"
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
	for _, selector := range policy.Spec.ResourceSelectors {
		f.selects = append(f.selects, ref{hubName, selector.Kind, policy.Namespace, selector.Name})
	}
	placement := policy.Spec.Placement
	f.weights = map[string]int64{}
	switch affinity := placement.ClusterAffinity; {
	case affinity == nil:
	case affinity.LabelSelector != nil:
		// Every member should have the label. Removing it is a mistake, and does not ask for any deletion.
		f.members = memberNames
	default:
		f.members = affinity.ClusterNames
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
