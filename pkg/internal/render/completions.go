package render

import (
	"encoding/json"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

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
	text := binding.Annotations[v1alpha1.CompletionsAnnotation]
	if text == "" {
		return nil
	}
	var record Completions
	if json.Unmarshal([]byte(text), &record) != nil || record.UID != binding.Spec.Resource.UID || !Divided(&binding.Spec) {
		return nil
	}
	return &record
}

// SetCompletions stores a record on a binding.
func SetCompletions(binding *workv1alpha2.ResourceBinding, record *Completions) {
	text, _ := json.Marshal(record) // It holds nothing that JSON cannot.
	Annotate(binding, v1alpha1.CompletionsAnnotation, string(text))
}

// DivideCompletions shares out completions in proportion to the members' replicas.
func DivideCompletions(completions int32, members []schedule.Share, uid types.UID) map[string]int32 {
	weights := make([]schedule.Weight, len(members))
	for i, member := range members {
		weights[i] = schedule.Weight{Name: member.Name, Weight: max(1, int64(member.Replicas))}
	}
	shares := make(map[string]int32, len(members))
	for _, part := range schedule.Divide(completions, weights, uid) {
		shares[part.Name] = part.Replicas
	}
	return shares
}
