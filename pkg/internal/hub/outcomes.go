package hub

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// Outcomes is what the controllers that act on bindings tell those that come after them. Keys name bindings.
type Outcomes struct {
	Scheduled syncmap.Map[types.NamespacedName, Scheduled]
	Unwritten syncmap.Map[types.NamespacedName, Unwritten]
	Replans   Replans
}

// Scheduled is the scheduler's verdict on one generation of a binding.
type Scheduled struct {
	UID       types.UID
	Condition metav1.Condition
	// Affinity names the group of spec.placement.clusterAffinities that was used.
	Affinity string
}

// Unwritten says, by member, why a binding's Works could not be written. It is empty if all were.
type Unwritten struct {
	UID     types.UID
	Reasons map[string]string
}
