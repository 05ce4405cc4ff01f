package render

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// urgentAnnotation is "true" on a Work that a failover or a drain has written, until that move is over.
// It tells the member's controllers, which cannot see bindings, to take the Work first.
const urgentAnnotation = "navarch.io/urgent"

// markUrgent sets or clears the mark on want, the next version of stored. A Work that does not change is not marked, as that would cost a write.
func markUrgent(want, stored *workv1alpha1.Work, failingOver bool) {
	if !failingOver {
		names.Annotate(want, urgentAnnotation, "")
	} else if !Same(stored.Spec, want.Spec) {
		names.Annotate(want, urgentAnnotation, "true")
	}
}

// Urgent reports whether a Work has the mark.
func Urgent(work *workv1alpha1.Work) bool { return work.Annotations[urgentAnnotation] == "true" }
