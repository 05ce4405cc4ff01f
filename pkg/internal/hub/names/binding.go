package names

import (
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// BindingIDLabel is the key of the label that holds a binding's permanent ID.
func BindingIDLabel(binding metav1.Object) string {
	if binding.GetNamespace() == "" {
		return workv1alpha2.ClusterResourceBindingPermanentIDLabel
	}
	return workv1alpha2.ResourceBindingPermanentIDLabel
}

// FinalizerOf is the finalizer that keeps a binding until its Works are deleted.
func FinalizerOf(binding metav1.Object) string {
	if binding.GetNamespace() == "" {
		return ClusterBindingFinalizer
	}
	return BindingFinalizer
}

// BindingOf names the binding that a Work was made from, if any.
func BindingOf(work metav1.Object) (binding types.NamespacedName, ok bool) {
	annotations := work.GetAnnotations()
	binding.Name = annotations[workv1alpha2.ClusterResourceBindingAnnotationKey]
	if name := annotations[workv1alpha2.ResourceBindingNameAnnotationKey]; name != "" {
		binding = types.NamespacedName{Namespace: annotations[workv1alpha2.ResourceBindingNamespaceAnnotationKey], Name: name}
	}
	return binding, binding.Name != ""
}

// Targets are the members that get a binding's object: those it is placed on, then those where a workload needs it.
func Targets(spec *workv1alpha2.ResourceBindingSpec) []workv1alpha2.TargetCluster {
	targets := slices.Clip(spec.Clusters)
	for _, workload := range spec.RequiredBy {
		for _, share := range workload.Clusters {
			if !slices.ContainsFunc(targets, func(s workv1alpha2.TargetCluster) bool { return s.Name == share.Name }) {
				targets = append(targets, workv1alpha2.TargetCluster{Name: share.Name, Replicas: spec.Replicas})
			}
		}
	}
	return targets
}

// IsTarget reports whether a member is among Targets.
func IsTarget(spec *workv1alpha2.ResourceBindingSpec, cluster string) bool {
	return slices.ContainsFunc(Targets(spec), func(s workv1alpha2.TargetCluster) bool { return s.Name == cluster })
}

// Divided reports whether a binding's members share its replicas, rather than each having all.
func Divided(spec *workv1alpha2.ResourceBindingSpec) bool {
	return spec.Placement != nil && spec.Placement.ReplicaSchedulingType() != policyv1alpha1.ReplicaSchedulingTypeDuplicated
}

// Suspended reports whether a binding holds back writes to a member.
func Suspended(spec *workv1alpha2.ResourceBindingSpec, cluster string) bool {
	s := spec.Suspension
	return s != nil && (s.Dispatching != nil && *s.Dispatching ||
		s.DispatchingOnClusters != nil && slices.Contains(s.DispatchingOnClusters.ClusterNames, cluster))
}

// PurgesFirst reports whether a task's old copy must go before its replacement starts.
func PurgesFirst(task workv1alpha2.GracefulEvictionTask) bool {
	direct := task.PurgeMode == policyv1alpha1.PurgeModeDirectly || task.PurgeMode == policyv1alpha1.Immediately //nolint:staticcheck // Older policies use the former name.
	return direct && (task.SuppressDeletion == nil || !*task.SuppressDeletion)
}

// RequiresIn reports whether an entry of a binding's spec.requiredBy names a member.
func RequiresIn(entry workv1alpha2.BindingSnapshot, member string) bool {
	return slices.ContainsFunc(entry.Clusters, func(target workv1alpha2.TargetCluster) bool { return target.Name == member })
}

// These are the messages of an entry in a binding's status that is not applied although nothing has failed.
const (
	WaitingForWork   = "waiting for its Work to be written"
	WaitingForMember = "waiting for the member to apply it"
)
