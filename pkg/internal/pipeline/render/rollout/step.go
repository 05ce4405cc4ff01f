package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// The reasons in a Status.
const (
	ReasonUpdating         = "Updating"
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonPaused           = "Paused"
	ReasonWaiting          = "WaitingForMember"
	ReasonComplete         = "Complete"
	ReasonDeadline         = "ProgressDeadlineExceeded"
	ReasonUnhealthy        = "Unhealthy"
	ReasonUndone           = "Undone"
	ReasonNoPolicy         = "NoPolicy"
)

// Target is a member that the object is placed on.
type Target struct {
	Stage string
	// UnavailableReason says why nothing can be delivered to the member, or learned about it, at present.
	UnavailableReason string
	// Unreachable is set if the cause is an outage, and not a pause or a suspension.
	Unreachable bool
}

// Facts is the input of a Step. Its functions are called only for the members whose answer is needed.
type Facts struct {
	Rules     *v1alpha1.RolloutSpec
	Requested v1alpha1.StagedRolloutSpec
	// OnHold is set if no policy selects the object. Rules are then from HoldRules.
	OnHold  bool
	Targets map[string]Target
	// Approvers has, by stage, who has approved the template's revision.
	Approvers map[string]string
	// Evicted has the members that the object is leaving because it is unhealthy there.
	Evicted map[string]bool
	// WatchingSince is when the manager started. What happened before is not known.
	Now, WatchingSince time.Time

	// Same reports whether the template's revision gives a member just what an earlier one does.
	Same func(member string, revision int64) bool
	// Observe returns the health of a revision in a member.
	Observe func(member string, revision int64) MemberHealth
	// Idle reports whether nothing runs in a member that a bad revision could harm.
	Idle func(member string) bool
	// Prerequisite says what else must reach a member before the template's revision does, or is empty.
	Prerequisite func(member string) string
}

type step struct {
	*Status
	Facts
	wake time.Time
}

// Step takes a rollout as far as the facts allow. wake is when the passing of time will take it further, or zero.
func Step(status *Status, facts Facts) (wake time.Time) {
	s := &step{Status: status, Facts: facts}
	s.failEvicted()
	s.regroup()
	s.undo()
	if s.Phase == v1alpha1.RolloutProgressing && s.OnHold {
		// The time without a policy counts towards no deadline and no soak.
		s.resetTimers()
		s.say(ReasonNoPolicy, "is on hold")
	} else if s.Phase == v1alpha1.RolloutProgressing {
		s.requireApprovals()
		s.judge()
	}
	if s.Phase == v1alpha1.RolloutProgressing && !s.OnHold {
		s.advance()
	}
	if s.Phase == v1alpha1.RolloutFailed && s.Rules.OnFailure != v1alpha1.OnFailurePause {
		s.rollBack()
	}
	if s.Phase == v1alpha1.RolloutRollingBack {
		s.awaitReturn()
	}
	trim(status, int(s.Rules.RevisionHistoryLimit))
	if !Active(status) {
		return time.Time{}
	}
	return s.wake
}

// regroup brings stages and members in line with the policy and the placement.
func (s *step) regroup() {
	stages := slices.Clip(s.Rules.Stages)
	for _, target := range s.Targets {
		if target.Stage == v1alpha1.OtherMembersStage {
			stages = append(stages, v1alpha1.Stage{Name: target.Stage})
			break
		}
	}
	progress := make([]v1alpha1.StageProgress, len(stages))
	for i, stage := range stages {
		progress[i] = v1alpha1.StageProgress{Name: stage.Name, State: v1alpha1.ProgressPending, Revision: s.GoodRevision}
		if before := s.stage(stage.Name); before != nil {
			progress[i] = *before
		} else if s.Phase == v1alpha1.RolloutComplete {
			progress[i].State = v1alpha1.ProgressPassed
		}
	}
	s.Stages = progress

	known := make(map[string]v1alpha1.MemberProgress, len(s.Members))
	for _, member := range s.Members {
		known[member.Name] = member
	}
	s.Members = nil
	for _, name := range slices.Sorted(maps.Keys(s.Targets)) {
		member, listed := known[name]
		member.Name, member.Stage = name, s.Targets[name].Stage
		if !listed {
			member.Revision = cmp.Or(s.stage(member.Stage).Revision, s.Revision)
			member.GoodRevision = cmp.Or(s.GoodRevision, member.Revision)
		}
		if member.State == "" {
			s.enter(&member)
		}
		s.Members = append(s.Members, member)
	}
}

// enter gives a member its first state in a rollout.
func (s *step) enter(member *v1alpha1.MemberProgress) {
	switch {
	case s.Phase == v1alpha1.RolloutComplete:
		member.State = v1alpha1.ProgressPassed
	case s.Phase != v1alpha1.RolloutProgressing:
		member.State = v1alpha1.ProgressPending
	// The comparison is with the member's last good revision. The one that it has now may be superseded, and was then never proved.
	case member.GoodRevision == s.Revision || s.Same(member.Name, member.GoodRevision):
		member.State, member.Revision = v1alpha1.ProgressUnchanged, s.Revision
	case member.Revision == s.Revision:
		member.State = v1alpha1.ProgressUpdating
	default:
		member.State = v1alpha1.ProgressPending
	}
}

func (s *step) stage(name string) *v1alpha1.StageProgress {
	return find(s.Stages, func(stage v1alpha1.StageProgress) bool { return stage.Name == name })
}

func (s *step) any(states ...v1alpha1.Progress) bool {
	return slices.ContainsFunc(s.Members, func(m v1alpha1.MemberProgress) bool { return slices.Contains(states, m.State) })
}

func underWay(member *v1alpha1.MemberProgress) bool {
	return member.State == v1alpha1.ProgressUpdating || member.State == v1alpha1.ProgressSoaking
}

// move gives a member a state, and resets its deadline and its soak.
func move(member *v1alpha1.MemberProgress, state v1alpha1.Progress, message string) {
	member.State, member.Message = state, message
	member.UnreadySince, member.SoakingSince, member.Shape = nil, nil, ""
}

// resetTimers starts the deadline and the soak of each member that is under way again.
func (s *step) resetTimers() {
	for i := range s.Members {
		if member := &s.Members[i]; underWay(member) {
			move(member, v1alpha1.ProgressUpdating, "")
		}
	}
}
