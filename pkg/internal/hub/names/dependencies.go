package names

import "k8s.io/apimachinery/pkg/types"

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
