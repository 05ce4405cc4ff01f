package names

import (
	"encoding/json"
	"fmt"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Record reads an annotation that holds JSON. One that is missing or damaged gives the zero value.
func Record[T any](object metav1.Object, key string) (none T) {
	text := object.GetAnnotations()[key]
	if text == "" {
		return none
	}
	var record T
	if json.Unmarshal([]byte(text), &record) != nil {
		return none
	}
	return record
}

// SetRecord is the inverse of Record. It removes the annotation if the record is empty.
func SetRecord[T any](object metav1.Object, key string, record T) {
	text, _ := json.Marshal(record) // No record holds anything that JSON cannot.
	switch string(text) {
	case "null", "{}", "[]":
		text = nil
	}
	Annotate(object, key, string(text))
}

// The records below are those that the place stage keeps on a binding, and that the render stage reads.

// Completions records where each of a Divided Job's completions runs. A member's share is fixed, as its Job's field is immutable.
type Completions struct {
	// UID is the Job's. A binding can outlive it.
	UID types.UID `json:"uid"`
	// Shares are by member.
	Shares map[string]int32 `json:"shares,omitempty"`
	// Succeeded has the counts of members that have finished or are not ready, since a member's report goes when it leaves.
	Succeeded map[string]int32 `json:"succeeded,omitempty"`
	// Departed is how many succeeded in copies that have been removed.
	Departed int32 `json:"departed,omitempty"`
	// Unplaced is how many have yet to be given to a member.
	Unplaced int32 `json:"unplaced,omitempty"`
	// Failed is set once a member in which the Job has failed has left. Nothing more is placed then.
	Failed bool `json:"failed,omitempty"`
}

// CompletionsOf returns a binding's record, or nil.
func CompletionsOf(binding *workv1alpha2.ResourceBinding) *Completions {
	record := Record[*Completions](binding, v1alpha1.CompletionsAnnotation)
	if record == nil || record.UID != binding.Spec.Resource.UID || !Divided(&binding.Spec) {
		return nil
	}
	return record
}

// SetCompletions stores a record on a binding.
func SetCompletions(binding *workv1alpha2.ResourceBinding, record *Completions) {
	SetRecord(binding, v1alpha1.CompletionsAnnotation, record)
}

// CronMove says which members' copies of a CronJob are suspended while it leaves a member in which it has active Jobs.
type CronMove struct {
	// Stopped are the members that it is leaving.
	Stopped []string `json:"stopped,omitempty"`
	// Waiting are its new members. Their copies are suspended only if its runs must not overlap.
	Waiting []string `json:"waiting,omitempty"`
}

// CronMoveOf returns a binding's record, which is empty if it has none.
func CronMoveOf(binding *workv1alpha2.ResourceBinding) CronMove {
	if TemplateOf(binding.Spec.Resource).GroupKind() != (schema.GroupKind{Group: "batch", Kind: "CronJob"}) {
		return CronMove{}
	}
	return Record[CronMove](binding, v1alpha1.CronMoveAnnotation)
}

// Handover is a replica count that a move sets once in a member, whose autoscaler then goes on from there.
type Handover struct {
	Replicas int32 `json:"replicas"`
	// Generation is the binding's at the time. It tells two handovers of the same count apart.
	Generation int64 `json:"generation"`
}

// String is the value of SetReplicasAnnotation.
func (h Handover) String() string { return fmt.Sprintf("%d@%d", h.Replicas, h.Generation) }

// Handovers returns those that a binding's members have yet to apply, by member.
func Handovers(binding metav1.Object) map[string]Handover {
	return Record[map[string]Handover](binding, v1alpha1.HandoverAnnotation)
}

// SetHandovers is the reverse of Handovers.
func SetHandovers(binding metav1.Object, handovers map[string]Handover) {
	SetRecord(binding, v1alpha1.HandoverAnnotation, handovers)
}
