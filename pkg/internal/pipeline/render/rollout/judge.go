package rollout

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// catchUp is the time after the manager's start in which no soak ends. It lets members report what happened while no manager ran.
const catchUp = 20 * time.Second

// judge updates the state of each member that has been given the revision. It stops when one fails.
func (s *step) judge() {
	for i := range s.Members {
		member := &s.Members[i]
		target := s.Targets[member.Name]
		if member.State == v1alpha1.ProgressSkipped && !s.skips(target) {
			move(member, v1alpha1.ProgressPending, "")
			if member.Revision == s.Revision {
				member.State = v1alpha1.ProgressUpdating
			}
		}
		switch {
		case s.Phase != v1alpha1.RolloutProgressing || !underWay(member):
		case s.skips(target):
			move(member, v1alpha1.ProgressSkipped, target.UnavailableReason)
		case target.UnavailableReason != "":
			move(member, v1alpha1.ProgressUpdating, target.UnavailableReason)
		default:
			s.follow(member, s.Observe(member.Name, s.Revision))
		}
	}
}

func (s *step) follow(member *v1alpha1.MemberProgress, health MemberHealth) {
	switch {
	case health.Healthy:
		if member.SoakingSince == nil {
			member.SoakingSince = s.stamp()
		} else if member.UnreadySince != nil {
			// Only the time in which the member was healthy counts for the soak.
			member.SoakingSince = &metav1.MicroTime{Time: member.SoakingSince.Add(s.stamp().Sub(member.UnreadySince.Time))}
		}
		member.State, member.UnreadySince, member.Shape, member.Message = v1alpha1.ProgressSoaking, nil, health.Shape, ""
		soak := ptr.Deref(StageNamed(s.Rules, member.Stage).Soak, metav1.Duration{}).Duration
		if s.due(member.SoakingSince.Add(soak), s.WatchingSince.Add(min(soak, catchUp))) {
			move(member, v1alpha1.ProgressPassed, "")
		}
	// A member whose workload has just been scaled is not failed here. It gets a deadline instead.
	case health.Unhealthy && member.State == v1alpha1.ProgressSoaking && member.UnreadySince == nil && health.Shape == member.Shape:
		s.fail(member, ReasonUnhealthy, "it turned unhealthy in the soak: "+health.Why)
	default:
		s.unready(member, health.Why)
	}
}

// unready fails a member that has not become healthy by its deadline. The deadline starts again when the manager does,
// because the manager may have stopped before it wrote the Work.
func (s *step) unready(member *v1alpha1.MemberProgress, why string) {
	member.Message = why
	if member.UnreadySince == nil {
		member.UnreadySince = s.stamp()
	}
	deadline := ptr.Deref(s.Rules.ProgressDeadline, metav1.Duration{}).Duration
	if s.due(member.UnreadySince.Add(deadline), s.WatchingSince.Add(deadline)) {
		s.fail(member, ReasonDeadline, fmt.Sprintf("it was not healthy within %s: %s", deadline, why))
	}
}

// due reports whether both times have come. If not, it records when the rollout has to be looked at again.
func (s *step) due(at, notBefore time.Time) bool {
	if at.Before(notBefore) {
		at = notBefore
	}
	if !s.Now.Before(at) {
		return true
	}
	if s.wake.IsZero() || at.Before(s.wake) {
		s.wake = at
	}
	return false
}

// stamp is the present time, at the precision with which it is stored.
func (s *step) stamp() *metav1.MicroTime {
	return &metav1.MicroTime{Time: s.Now.Truncate(time.Microsecond)}
}

// failEvicted fails the rollout if a failover has evicted the workload from a member that was trying the revision.
// Otherwise the canary would be gone, and a broken revision would go on to the next stage.
func (s *step) failEvicted() {
	for i := range s.Members {
		if member := &s.Members[i]; s.Phase == v1alpha1.RolloutProgressing && underWay(member) && s.Evicted[member.Name] {
			s.fail(member, ReasonUnhealthy, "it was evicted from there for being unhealthy")
		}
	}
}
