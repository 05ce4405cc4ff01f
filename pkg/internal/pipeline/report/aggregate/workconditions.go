package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
)

// Pending returns a binding's TaintsTolerated condition, or nil if no reachable member has Pods that are Pending on a taint.
func Pending(fleet Fleet) *metav1.Condition {
	members, found := workConditions(fleet, v1alpha1.ConditionTaintsTolerated)
	if len(found) == 0 {
		return nil
	}
	if len(found) > 1 {
		found[0].Message += fmt.Sprintf("; Pods are Pending on a taint in %d more members", len(members)-1)
	}
	return &found[0]
}

// Drifted returns a binding's Drifted condition, or nil if no reachable member has drifted.
// It quotes the message of one member, preferring the first that is in a fight, and names the other members.
func Drifted(fleet Fleet) *metav1.Condition {
	members, found := workConditions(fleet, v1alpha1.ConditionDrifted)
	if len(found) == 0 {
		return nil
	}
	quoted := max(0, slices.IndexFunc(found, func(c metav1.Condition) bool { return c.Reason == v1alpha1.DriftFight }))
	if len(found) > 1 {
		found[quoted].Message += "; it has also drifted in " + strings.Join(slices.Delete(members, quoted, quoted+1), ", ")
	}
	return &found[quoted]
}

// workConditions returns the reachable members whose Work has a condition, in order, and their conditions with the member's name in the message.
func workConditions(fleet Fleet, conditionType string) (members []string, found []metav1.Condition) {
	for _, name := range slices.Sorted(maps.Keys(fleet.Works)) {
		work := fleet.Works[name]
		own := meta.FindStatusCondition(work.Status.Conditions, conditionType)
		if own != nil && work.DeletionTimestamp.IsZero() && availability.Unreachable(fleet.Clusters[name]) == "" {
			members = append(members, name)
			found = append(found, metav1.Condition{Type: own.Type, Status: own.Status, Reason: own.Reason, Message: "in " + name + ", " + own.Message})
		}
	}
	return members, found
}
