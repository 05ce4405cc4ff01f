package dependency

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Indirect returns the references in the Pod templates of those dependencies that are workloads themselves, such as
// the Deployment from which an Argo Rollout takes its Pods. get returns nil for an object that is not on the hub.
func Indirect(workload names.Ref, references []Reference, get func(names.Ref) (*unstructured.Unstructured, error)) (indirect []Reference, err error) {
	allowed, _ := Allowed(workload, references)
	for _, reference := range allowed {
		where := Where(reference)
		if where.Name == "" || !interpreter.HasReplicas(where.GroupKind()) {
			continue
		}
		object, err := get(where)
		if err != nil {
			return nil, err
		}
		if object != nil {
			indirect = append(indirect, interpreter.Dependencies(object)...)
		}
	}
	return indirect, nil
}
