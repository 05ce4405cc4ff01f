package rollout

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// catchUp is how long after the manager's start no soak ends, so that what happened meanwhile can be reported first.
const catchUp = 20 * time.Second

// judge moves on the members that have been given the revision, until one fails.
func (s *step) judge() {
	for i := range s.Members {
		member := &s.Members[i]
		target := s.Targets[member.Name]
		if member.State == v1alpha1.ProgressSkipped && !s.skips(target) {
			if move(member, v1alpha1.ProgressPending, ""); member.Revision == s.Revision {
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
			// Only healthy time is soak.
			member.SoakingSince = &metav1.MicroTime{Time: member.SoakingSince.Add(s.stamp().Sub(member.UnreadySince.Time))}
		}
		member.State, member.UnreadySince, member.Shape, member.Message = v1alpha1.ProgressSoaking, nil, health.Shape, ""
		soak := length(StageNamed(s.Rules, member.Stage).Soak)
		if s.due(member.SoakingSince.Add(soak), s.WatchingSince.Add(min(soak, catchUp))) {
			move(member, v1alpha1.ProgressPassed, "")
		}
	// One that has just been scaled gets a deadline instead.
	case health.Unhealthy && member.State == v1alpha1.ProgressSoaking && member.UnreadySince == nil && health.Shape == member.Shape:
		s.fail(member, ReasonUnhealthy, "it turned unhealthy in the soak: "+health.Why)
	default:
		s.unready(member, health.Why)
	}
}

// unready runs a member's deadline. It starts again with the manager, which may have stopped before it wrote the Work.
func (s *step) unready(member *v1alpha1.MemberProgress, why string) {
	if member.Message = why; member.UnreadySince == nil {
		member.UnreadySince = s.stamp()
	}
	if deadline := length(s.Rules.ProgressDeadline); s.due(member.UnreadySince.Add(deadline), s.WatchingSince.Add(deadline)) {
		s.fail(member, ReasonDeadline, fmt.Sprintf("it was not healthy within %s: %s", deadline, why))
	}
}

// due reports whether both times have come. If not, the rollout is to wake when they have.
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

// stamp is the present, as it will read once stored.
func (s *step) stamp() *metav1.MicroTime {
	return &metav1.MicroTime{Time: s.Now.Truncate(time.Microsecond)}
}

// failEvicted keeps a failover from hiding a failure: with its canary gone, a broken revision would go on to the next stage.
func (s *step) failEvicted() {
	for i := range s.Members {
		if member := &s.Members[i]; s.Phase == v1alpha1.RolloutProgressing && underWay(member) && s.Evicted[member.Name] {
			s.fail(member, ReasonUnhealthy, "it was evicted from there for being unhealthy")
		}
	}
}
