package render

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
)

// Handover is a replica count that a move sets once in a member, whose autoscaler then goes on from there.
type Handover struct {
	Replicas int32 `json:"replicas"`
	// Generation is the binding's at the time. It tells two handovers of the same count apart.
	Generation int64 `json:"generation"`
}

// String is the value of SetReplicasAnnotation.
func (h Handover) String() string { return fmt.Sprintf("%d@%d", h.Replicas, h.Generation) }

// Handovers returns those that a binding's members have yet to apply, by member.
func Handovers(binding metav1.Object) (handovers map[string]Handover) {
	if text := binding.GetAnnotations()[v1alpha1.HandoverAnnotation]; text != "" && json.Unmarshal([]byte(text), &handovers) != nil {
		return nil
	}
	return handovers
}

// SetHandovers is the reverse of Handovers.
func SetHandovers(binding metav1.Object, handovers map[string]Handover) {
	var text []byte
	if len(handovers) > 0 {
		text, _ = json.Marshal(handovers) // It holds nothing that JSON cannot.
	}
	Annotate(binding, v1alpha1.HandoverAnnotation, string(text))
}

func handOverReplicas(manifest *unstructured.Unstructured, rule interpret.Rule, binding metav1.Object, member string) error {
	handover, due := Handovers(binding)[member]
	if !due {
		return nil
	}
	Annotate(manifest, v1alpha1.SetReplicasAnnotation, handover.String())
	return rule.SetReplicas(manifest, handover.Replicas)
}
