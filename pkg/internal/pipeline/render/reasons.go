package render

import (
	"fmt"
	"slices"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// The reasons why no member can be given new content.
const (
	// ReasonCatchingUp means that the binding is still to be made from the template's latest version.
	ReasonCatchingUp names.BlockedReason = "CatchingUp"
	// ReasonNotSynced means that a cache or the interpreter could not answer for the moment.
	ReasonNotSynced names.BlockedReason = "NotSynced"
	// ReasonNoTemplate means that the template does not exist, or that its kind cannot be read.
	ReasonNoTemplate names.BlockedReason = "NoTemplate"
	// ReasonLoadFailed means that the rule of the template's kind, or its override policies, could not be loaded.
	ReasonLoadFailed        names.BlockedReason = "LoadFailed"
	ReasonInvalidAnnotation names.BlockedReason = "InvalidAnnotation"
	// ReasonReleased means that the template was edited after it lost its policy.
	ReasonReleased         names.BlockedReason = "Released"
	ReasonMissingOverrides names.BlockedReason = "MissingOverrides"
	// ReasonPreviousRollout means that the StagedRollout of an earlier object of the same name is still being deleted.
	ReasonPreviousRollout names.BlockedReason = "PreviousRollout"
	// ReasonPurging means that an old copy has to go before its replacement starts.
	ReasonPurging names.BlockedReason = "Purging"
)

// The reasons why one target does not get new content.
const (
	// ReasonFailed is for an error that is retried.
	ReasonFailed         names.BlockedReason = "Failed"
	ReasonOverrideFailed names.BlockedReason = "OverrideFailed"
	// ReasonPreviousCopy means that the member is still removing the copy that it had before.
	ReasonPreviousCopy names.BlockedReason = "PreviousCopy"
	// ReasonAutoscaler means that the template has lost the label that protects an autoscaler's replica count.
	ReasonAutoscaler names.BlockedReason = "Autoscaler"
	// ReasonPrerequisite means that the Work of another object has to be updated first.
	ReasonPrerequisite names.BlockedReason = "Prerequisite"
	// ReasonPrerequisiteRollout means that the rollout of another object has to reach the member first, which can take days.
	ReasonPrerequisiteRollout names.BlockedReason = "PrerequisiteRollout"
)

// The reasons why a copy stays in a member that is no longer a target. Package removal has more.
const (
	ReasonNotReplaced       names.BlockedReason = "NotReplaced"
	ReasonEvicting          names.BlockedReason = "Evicting"
	ReasonReplacementPaused names.BlockedReason = "ReplacementPaused"
	ReasonSuspended         names.BlockedReason = "Suspended"
)

// CatchingUp is the reason for a binding that is about to be updated.
func CatchingUp() *names.Blocked {
	return blocked(ReasonCatchingUp, "the binding is catching up with its template")
}

// harmlessIfCurrent reports whether a reason only keeps back a later version of the template.
// It is not reported for a Work that has the version that the binding was made from.
func harmlessIfCurrent(why *names.Blocked) bool {
	return slices.Contains([]names.BlockedReason{ReasonCatchingUp, ReasonNoTemplate, ReasonLoadFailed, ReasonReleased, ReasonPurging}, why.Reason)
}

func blocked(reason names.BlockedReason, format string, args ...any) *names.Blocked {
	return &names.Blocked{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
