package rollout

import (
	"cmp"
	"fmt"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

func (s *step) fail(failed *v1alpha1.MemberProgress, reason, why string) {
	s.Phase, s.Stage = v1alpha1.RolloutFailed, failed.Stage
	s.say(reason, "failed in %s (stage %s): %s", failed.Name, failed.Stage, why)
	record := Record(s.Status, s.Revision)
	record.Outcome, record.Message = v1alpha1.RolloutFailed, s.Message
	s.resetTimers()
	move(failed, v1alpha1.ProgressFailed, why)
	for i := range s.Stages {
		stage := &s.Stages[i]
		stage.Revision = s.GoodRevision
		if stage.Name == failed.Stage {
			stage.State = v1alpha1.ProgressFailed
		}
	}
}

// undo carries out the request in spec.undo. The request may stay in the spec, because a second call changes nothing.
func (s *step) undo() {
	asked := s.Requested.Undo
	if asked == nil || asked.From != s.Revision {
		return
	}
	to := cmp.Or(asked.To, s.GoodRevision)
	if to == s.GoodRevision && Returning(s.Status) || to != 0 && !CanReturnTo(s.Status, to) {
		return
	}
	if to != s.GoodRevision {
		if good := Record(s.Status, s.GoodRevision); good != nil {
			good.Outcome = v1alpha1.RolloutUndone
		}
		s.GoodRevision = to
		for i := range s.Members {
			s.Members[i].GoodRevision = to
		}
	}
	if record := Record(s.Status, s.Revision); record.Outcome == v1alpha1.RolloutProgressing {
		record.Outcome = v1alpha1.RolloutUndone
	}
	// If the revision has failed, its message is kept, because that says where and why.
	if !Stopped(s.Status) {
		s.Stage = ""
		s.say(ReasonUndone, "was undone")
	}
	s.rollBack()
}

// rollBack returns all members to their last good revision at once. Going stage by stage would leave the fault in place for longer.
func (s *step) rollBack() {
	s.Phase = v1alpha1.RolloutRollingBack
	if record := Record(s.Status, s.Revision); record.Outcome == v1alpha1.RolloutFailed {
		record.Outcome = v1alpha1.RolloutRolledBack
	}
	for i := range s.Stages {
		stage := &s.Stages[i]
		stage.Revision = s.GoodRevision
		switch stage.State {
		case v1alpha1.ProgressPassed, v1alpha1.ProgressUpdating:
			stage.State = v1alpha1.ProgressRolledBack
		case v1alpha1.ProgressAwaitingApproval:
			stage.State = v1alpha1.ProgressPending
		}
	}
	for i := range s.Members {
		member := &s.Members[i]
		if member.Revision != member.GoodRevision && member.State != v1alpha1.ProgressFailed {
			move(member, v1alpha1.ProgressRolledBack, "")
		}
		member.Revision = member.GoodRevision
	}
}

// awaitReturn ends a rollback once every available member has applied its revision. The others apply it when they are back.
func (s *step) awaitReturn() {
	done := true
	for i := range s.Members {
		member := &s.Members[i]
		if member.State != v1alpha1.ProgressRolledBack && member.State != v1alpha1.ProgressFailed || s.Targets[member.Name].UnavailableReason != "" {
			continue
		}
		health := s.Observe(member.Name, member.Revision)
		done = done && health.Applied
		if health.Applied {
			health.Why = ""
		}
		if member.State == v1alpha1.ProgressRolledBack {
			member.Message = health.Why
		}
	}
	if done {
		s.Phase = v1alpha1.RolloutRolledBack
	}
}

// Summary is a rollout's message, with what became of the members if it has stopped.
func Summary(status *Status) string {
	if OnHold(status) {
		return Outcome(status) + "; " + HoldAdvice
	}
	return Outcome(status)
}

// Outcome is Summary without the advice for a rollout on hold.
func Outcome(status *Status) string {
	good := "their last good revisions"
	if status.GoodRevision != 0 {
		good = fmt.Sprintf("revision %d", status.GoodRevision)
	}
	switch status.Phase {
	case v1alpha1.RolloutFailed:
		return status.Message + "; the members stay as they are"
	case v1alpha1.RolloutRollingBack:
		return status.Message + "; the members are being rolled back to " + good
	case v1alpha1.RolloutRolledBack:
		return status.Message + "; the members are rolled back to " + good
	}
	return status.Message
}
