package schedule

import "k8s.io/apimachinery/pkg/types"

// DivideCompletions shares out completions in proportion to the members' replicas.
func DivideCompletions(completions int32, members []Share, uid types.UID) map[string]int32 {
	weights := make([]Weight, len(members))
	for i, member := range members {
		weights[i] = Weight{Name: member.Name, Weight: max(1, int64(member.Replicas))}
	}
	shares := make(map[string]int32, len(members))
	for _, part := range Divide(completions, weights, uid) {
		shares[part.Name] = part.Replicas
	}
	return shares
}
