package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// advance moves past the stages that are done, and starts members of the first stage that is not.
func (s *step) advance() {
	for i := range s.Stages {
		if !s.pass(i) {
			s.Stage = s.Stages[i].Name
			return
		}
	}
	if s.any(v1alpha1.ProgressSkipped) && !s.any(v1alpha1.ProgressPassed) {
		s.Stage = ""
		s.say(ReasonWaiting, "waits, as none of the members that it changes can be reached")
		return
	}
	s.Phase, s.GoodRevision, s.Stage = v1alpha1.RolloutComplete, s.Revision, ""
	s.say(ReasonComplete, "is rolled out")
	Record(s.Status, s.Revision).Outcome = v1alpha1.RolloutComplete
	for i := range s.Stages {
		s.Stages[i].Revision = s.Revision
	}
	for i := range s.Members {
		s.Members[i].Revision, s.Members[i].GoodRevision = s.Revision, s.Revision
	}
}

func (s *step) say(reason, format string, args ...any) {
	s.Reason, s.Message = reason, fmt.Sprintf("revision %d ", s.Revision)+fmt.Sprintf(format, args...)
}

// pass reports whether a stage is done. If it is not, pass records why in the status.
func (s *step) pass(index int) bool {
	stage := &s.Stages[index]
	if stage.Manual && stage.ApprovedBy == "" {
		stage.State = v1alpha1.ProgressAwaitingApproval
		s.say(ReasonAwaitingApproval, "waits for approval of stage %s", stage.Name)
		return false
	}
	// A pause also stops a stage that has no members now, because a member that joined it later would be given the revision.
	paused := s.Requested.Paused && stage.Revision != s.Revision &&
		s.any(v1alpha1.ProgressPending, v1alpha1.ProgressUpdating, v1alpha1.ProgressSoaking, v1alpha1.ProgressPassed, v1alpha1.ProgressSkipped)
	if paused && stage.State != v1alpha1.ProgressUpdating {
		stage.State = v1alpha1.ProgressPending
		s.say(ReasonPaused, "is paused before stage %s", stage.Name)
		return false
	}
	var members []*v1alpha1.MemberProgress
	for i := range s.Members {
		if s.Members[i].Stage == stage.Name {
			members = append(members, &s.Members[i])
		}
	}
	s.start(members, slots(StageNamed(s.Rules, stage.Name), len(members)), index > 0)

	var working, waiting []string
	open := paused
	for _, member := range members {
		switch pending := member.State == v1alpha1.ProgressPending; {
		case underWay(member) && s.Targets[member.Name].UnavailableReason == "":
			working = append(working, member.Name)
		case underWay(member) || pending && member.Message != "":
			waiting = append(waiting, member.Name+": "+member.Message)
		case !pending:
			continue
		}
		open = true
	}
	stage.State = v1alpha1.ProgressUpdating
	switch {
	case !open:
		stage.State = v1alpha1.ProgressPassed
		// A member that joins a stage gets the stage's revision at once, so that must not be one that still lacks an approval.
		if !slices.ContainsFunc(s.Stages[:index+1], s.unapproved) {
			stage.Revision = s.Revision
		}
	case s.Requested.Paused:
		s.say(ReasonPaused, "is paused in stage %s", stage.Name)
	case len(working) == 0 && len(waiting) > 0:
		s.say(ReasonWaiting, "waits in stage %s for %s", stage.Name, waiting[0])
	case len(working) > 3:
		s.say(ReasonUpdating, "is in stage %s, at %d members", stage.Name, len(working))
	default:
		s.say(ReasonUpdating, "is in stage %s, at %s", stage.Name, strings.Join(working, ", "))
	}
	return !open
}

// unapproved reports whether the policy makes a stage manual and nobody has approved it, even if no member waits for that.
func (s *step) unapproved(stage v1alpha1.StageProgress) bool {
	return StageNamed(s.Rules, stage.Name).Approval == v1alpha1.ApprovalManual && stage.ApprovedBy == ""
}

// awaitedFrom reports whether a stage, or one after it, has a member that is yet to be given the revision.
func (s *step) awaitedFrom(index int) bool {
	return slices.ContainsFunc(s.Members, func(member v1alpha1.MemberProgress) bool {
		return member.Revision != s.Revision &&
			slices.ContainsFunc(s.Stages[index:], func(stage v1alpha1.StageProgress) bool { return stage.Name == member.Stage })
	})
}

// requireApprovals makes a manual stage wait for approval once a member in it, or in a later stage, needs the revision.
// The stage still waits if that member leaves, as it does in a failover.
func (s *step) requireApprovals() {
	for i := range s.Stages {
		stage := &s.Stages[i]
		stage.Manual = StageNamed(s.Rules, stage.Name).Approval == v1alpha1.ApprovalManual && (stage.Manual || s.awaitedFrom(i))
		if stage.Manual {
			stage.ApprovedBy = cmp.Or(stage.ApprovedBy, s.Approvers[stage.Name])
		}
	}
}

// tried reports whether a member in one of the states runs a workload that would show a fault of the revision.
func (s *step) tried(states ...v1alpha1.Progress) bool {
	return slices.ContainsFunc(s.Members, func(m v1alpha1.MemberProgress) bool { return slices.Contains(states, m.State) && !s.Idle(m.Name) })
}

// start gives the revision to as many of a stage's members as may have it. later is set for all stages but the first.
func (s *step) start(members []*v1alpha1.MemberProgress, slots int, later bool) {
	for _, member := range members {
		if underWay(member) {
			slots--
		}
	}
	// If no workload has run the revision in an earlier stage, one member of this stage goes alone, as the canary.
	alone := later && !s.tried(v1alpha1.ProgressPassed)
	taken := alone && s.tried(v1alpha1.ProgressUpdating, v1alpha1.ProgressSoaking)
	// The members that have a superseded revision go first, because this revision may be its repair.
	proved := func(member *v1alpha1.MemberProgress) int {
		if member.Revision == member.GoodRevision {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(members, func(a, b *v1alpha1.MemberProgress) int { return cmp.Compare(proved(a), proved(b)) })
	for _, member := range members {
		if member.State != v1alpha1.ProgressPending {
			continue
		}
		target := s.Targets[member.Name]
		member.Message = target.UnavailableReason
		switch {
		case s.skips(target):
			member.State = v1alpha1.ProgressSkipped
		case target.UnavailableReason != "" || slots <= 0 || s.Requested.Paused || taken && !s.Idle(member.Name):
		default:
			member.Message = s.Prerequisite(member.Name)
			if member.Message == "" {
				slots--
				taken = taken || alone && !s.Idle(member.Name)
				member.State, member.Revision = v1alpha1.ProgressUpdating, s.Revision
				s.unready(member, names.WaitingForWork)
			}
		}
	}
}

func (s *step) skips(target Target) bool {
	return target.Unreachable && s.Rules.OnUnreachable == v1alpha1.OnUnreachableSkip
}
