package volume

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// The reasons of a kept Work's Applied condition.
const (
	ReasonKept = "Kept"
	// ReasonNothingKept says that the claim or volume has gone from the member, or was never bound.
	ReasonNothingKept = "NothingKept"
)

// KeptMessage is the message in a binding's status for a member in which its claim or volume is kept.
const KeptMessage = "kept for its data"

const (
	reasonOwnClaims = "OwnClaims"
	// maxNamed is how many claims a Work's condition names.
	maxNamed = 10
	// maxMessage is the API's limit for a condition. A longer list of members is replaced by everyMember.
	maxMessage  = 32768
	everyMember = "every member"
	separator   = ", "
)

// NothingKept reports whether a member has found no data behind a kept Work.
func NothingKept(work *workv1alpha1.Work) bool {
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	return Kept(work) && applied != nil && applied.Reason == ReasonNothingKept
}

// WorkCondition says which bound claims a workload has in its member: its own, or else those that it mounts. It is nil if there is none.
func WorkCondition(own, mounted []string) *metav1.Condition {
	reason, claims := reasonOwnClaims, own
	if len(own) == 0 {
		reason, claims = "MountedClaims", mounted
	}
	if len(claims) == 0 {
		return nil
	}
	message := strings.Join(slices.Sorted(slices.Values(claims))[:min(len(claims), maxNamed)], separator)
	if len(claims) > maxNamed {
		message += fmt.Sprintf(" and %d more", len(claims)-maxNamed)
	}
	return &metav1.Condition{Type: v1alpha1.ConditionVolumesBound, Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// Unreadable is the condition of a workload whose claims Navarch may not read. They count as bound.
func Unreadable() *metav1.Condition {
	return &metav1.Condition{
		Type: v1alpha1.ConditionVolumesBound, Status: metav1.ConditionTrue, Reason: "ClaimsUnreadable",
		Message: "the member's claims cannot be listed, so they count as bound",
	}
}

// OwnClaims names the bound claims that a member has made for a Work's workload, or is empty.
func OwnClaims(work *workv1alpha1.Work) string {
	if bound := meta.FindStatusCondition(work.Status.Conditions, v1alpha1.ConditionVolumesBound); bound != nil && bound.Reason == reasonOwnClaims {
		return bound.Message
	}
	return ""
}

// BindingCondition lists the members in which a workload has a bound claim. It comes from the Works, which keep their status
// while a member is down. It is nil for a binding that has never had one.
func BindingCondition(binding *Binding, works map[string]*workv1alpha1.Work) *metav1.Condition {
	members := slices.DeleteFunc(slices.Sorted(maps.Keys(works)), func(member string) bool {
		work := works[member]
		// A Work that was made again has not reported yet, and its claims are still there.
		unreported := len(work.Status.Conditions) == 0 && BoundIn(binding, member)
		return !work.DeletionTimestamp.IsZero() || !unreported && !meta.IsStatusConditionTrue(work.Status.Conditions, v1alpha1.ConditionVolumesBound)
	})
	condition := &metav1.Condition{Type: v1alpha1.ConditionVolumesBound, Status: metav1.ConditionTrue, Reason: "ClaimsBound", Message: strings.Join(members, separator)}
	switch {
	case len(condition.Message) > maxMessage:
		condition.Message = everyMember
	case len(members) > 0:
	case !Reported(binding):
		return nil
	default:
		condition.Status, condition.Reason = metav1.ConditionFalse, "NoBoundClaim"
	}
	return condition
}

// Reported reports whether a binding's workload has, or has had, a bound claim.
func Reported(binding *Binding) bool {
	return meta.FindStatusCondition(binding.Status.Conditions, v1alpha1.ConditionVolumesBound) != nil
}

// BoundIn reports whether a binding's workload has a bound claim in a member.
func BoundIn(binding *Binding, member string) bool {
	bound := meta.FindStatusCondition(binding.Status.Conditions, v1alpha1.ConditionVolumesBound)
	return bound != nil && (bound.Message == everyMember || slices.Contains(strings.Split(bound.Message, separator), member))
}

// Pins reports whether a workload's volumes keep it in a member.
func Pins(binding *Binding, member string) bool {
	return Mode(binding) == v1alpha1.VolumesPinned && BoundIn(binding, member)
}
