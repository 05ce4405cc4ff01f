package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/failover"
)

// Drifted returns a binding's Drifted condition, or nil if no reachable member has drifted.
// It quotes the message of one member, preferring the first that is in a fight, and names the other members.
func Drifted(fleet Fleet) *metav1.Condition {
	var members []string
	var quoted *metav1.Condition
	for _, name := range slices.Sorted(maps.Keys(fleet.Works)) {
		work := fleet.Works[name]
		own := meta.FindStatusCondition(work.Status.Conditions, v1alpha1.ConditionDrifted)
		switch {
		case own == nil || !work.DeletionTimestamp.IsZero() || failover.Unreachable(fleet.Clusters[name]) != "":
		case quoted == nil || own.Reason == v1alpha1.DriftFight && quoted.Reason != own.Reason:
			quoted, members = own, slices.Insert(members, 0, name)
		default:
			members = append(members, name)
		}
	}
	if quoted == nil {
		return nil
	}
	message := fmt.Sprintf("in %s, %s", members[0], quoted.Message)
	if len(members) > 1 {
		message += "; it has also drifted in " + strings.Join(slices.Sorted(slices.Values(members[1:])), ", ")
	}
	return &metav1.Condition{Type: v1alpha1.ConditionDrifted, Status: metav1.ConditionTrue, Reason: quoted.Reason, Message: message}
}
