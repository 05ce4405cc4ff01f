package health

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
)

// Streak is the latest series of probes that all had the same result.
type Streak struct {
	Ready bool
	// Since is when its first probe began, and Until when its latest ended.
	Since, Until time.Time
	// Rejected is when the last probe that the member rejected for its credential ended, or zero.
	Rejected time.Time
	// First is set while all probes since the start have had the same result.
	First bool
}

// After returns the streak with one more probe.
func (s Streak) After(ready bool, began, ended time.Time) Streak {
	if s.Since.IsZero() || s.Ready != ready {
		s = Streak{Ready: ready, Since: began, First: s.Since.IsZero()}
	}
	s.Until = ended
	return s
}

// failureDeadline returns when a failure will reach the threshold, and whether that is still ahead. Probes and waits end then, so that
// a member that hangs is reported at the same time as those that refuse connections. Failover counts how many fail at once.
func (o Options) failureDeadline(streak Streak) (at time.Time, ahead bool) {
	at = streak.Since.Add(o.FailureThreshold)
	return at, !streak.Ready && !streak.Since.IsZero() && streak.Until.Before(at)
}

// Next is when the next probe begins.
func (o Options) Next(streak Streak) time.Time {
	if streak.Ready {
		return streak.Until.Add(o.Period)
	}
	next := streak.Until.Add(min(o.Period, retryInterval))
	if at, ahead := o.failureDeadline(streak); ahead && at.Before(next) {
		return at
	}
	return next
}

// Timeout is how long the next probe may take.
func (o Options) Timeout(streak Streak, now time.Time) time.Duration {
	if at, ahead := o.failureDeadline(streak); ahead {
		return min(probeTimeout, max(at.Sub(now), retryInterval))
	}
	return probeTimeout
}

// Due reports whether the latest probe may replace the published condition, which is nil if there is none.
// After a restart a success is published at once, but a failure must reach the threshold, because one slow probe is not an outage.
func (o Options) Due(published *metav1.Condition, streak Streak) bool {
	switch held := streak.Until.Sub(streak.Since); {
	case availability.IsRejection(published) && !streak.Ready && streak.Rejected.Before(streak.Until):
		// Unlike a rejected credential, any other failure lets evictions begin, so it must reach the threshold too.
		return min(held, streak.Until.Sub(streak.Rejected)) >= o.FailureThreshold
	case published == nil || (published.Status == metav1.ConditionTrue) == streak.Ready:
		return true
	case streak.Ready:
		return streak.First || held >= o.SuccessThreshold
	default:
		return held >= o.FailureThreshold
	}
}
