package aggregate

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/failover"
)

// Pending is a binding's TaintsTolerated condition, or nil if no member that can be reached has Pods Pending on a taint.
func Pending(fleet Fleet) *metav1.Condition {
	var first *metav1.Condition
	var others int
	for _, name := range slices.Sorted(maps.Keys(fleet.Works)) {
		work := fleet.Works[name]
		own := meta.FindStatusCondition(work.Status.Conditions, v1alpha1.ConditionTaintsTolerated)
		switch {
		case own == nil || !work.DeletionTimestamp.IsZero() || failover.Unreachable(fleet.Clusters[name]) != "":
		case first == nil:
			first = &metav1.Condition{Type: own.Type, Status: own.Status, Reason: own.Reason, Message: "in " + name + ", " + own.Message}
		default:
			others++
		}
	}
	if others > 0 {
		first.Message += fmt.Sprintf("; Pods are Pending on a taint in %d more members", others)
	}
	return first
}
