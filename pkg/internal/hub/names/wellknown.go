package names

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// FieldManager is the name under which Navarch writes, on the hub and in members.
const FieldManager = "navarch"

// DefaultClusterNamespace holds members' credentials on the hub, and Navarch's account in a member.
const DefaultClusterNamespace = "karmada-cluster"

// Labels that Karmada's API uses and its Go module does not declare.
const (
	ManagedLabel        = "karmada.io/managed"
	SystemLabel         = "karmada.io/system"
	ClaimedByLabel      = "resourcetemplate.karmada.io/claimed-by"
	RetainReplicasLabel = "resourcetemplate.karmada.io/retain-replicas"

	AppliedPlacementAnnotation = "policy.karmada.io/applied-placement"
)

// Finalizers.
const (
	PolicyFinalizer         = "karmada.io/propagation-policy-controller"
	ClusterPolicyFinalizer  = "karmada.io/cluster-propagation-policy-controller"
	BindingFinalizer        = "karmada.io/binding-controller"
	ClusterBindingFinalizer = "karmada.io/cluster-resource-binding-controller"
	WorkFinalizer           = "karmada.io/execution-controller"
	ClusterFinalizer        = "karmada.io/cluster-controller"
)

// Reserved reports whether a hub namespace belongs to the control plane. Nothing in it is ever propagated.
func Reserved(namespace string) bool {
	return namespace == v1alpha1.SystemNamespace || namespace == "karmada-system" ||
		namespace == DefaultClusterNamespace || strings.HasPrefix(namespace, executionPrefix)
}

// Kubernetes reports whether every cluster has its own namespace of this name.
func Kubernetes(namespace string) bool { return strings.HasPrefix(namespace, "kube-") }

// Keys of Karmada's API for dependencies, which its Go module does not declare.
const (
	DependenciesAnnotation = "resourcebinding.karmada.io/dependencies"
	DependenciesFinalizer  = "karmada.io/binding-dependencies-distributor"
	DependedByPrefix       = "resourcebinding.karmada.io/depended-by-"
)

// DependedByLabel is the key under which a dependency's binding holds the ID of a workload's.
func DependedByLabel(workload types.NamespacedName) string {
	if workload.Namespace == "" {
		return DependedByPrefix + shortHash(workload.Name)
	}
	return DependedByPrefix + shortHash(workload.String())
}
