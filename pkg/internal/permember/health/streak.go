package health

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/failover"
)

// Streak is the run of like probes that ends with the latest.
type Streak struct {
	Ready bool
	// Since is when its first probe began, and Until when its latest ended.
	Since, Until time.Time
	// Rejected is when the last of its probes ended whose credential the member rejected, or zero.
	Rejected time.Time
	// First is set while every probe so far has been alike.
	First bool
}

// After adds a probe.
func (s Streak) After(ready bool, began, ended time.Time) Streak {
	if s.Since.IsZero() || s.Ready != ready {
		s = Streak{Ready: ready, Since: began, First: s.Since.IsZero()}
	}
	s.Until = ended
	return s
}

// verdict is when a failure will have held for long enough, if that is yet to come. Probes and pauses end with it, so that
// a member that hangs is found out together with those that refuse: failover counts how many have failed at once.
func (o Options) verdict(streak Streak) (at time.Time, ahead bool) {
	at = streak.Since.Add(o.FailureThreshold)
	return at, !streak.Ready && !streak.Since.IsZero() && streak.Until.Before(at)
}

// Next is when the next probe begins.
func (o Options) Next(streak Streak) time.Time {
	if streak.Ready {
		return streak.Until.Add(o.Period)
	}
	next := streak.Until.Add(min(o.Period, retryPause))
	if at, ahead := o.verdict(streak); ahead && at.Before(next) {
		return at
	}
	return next
}

// Patience is how long the next probe may take.
func (o Options) Patience(streak Streak, now time.Time) time.Duration {
	if at, ahead := o.verdict(streak); ahead {
		return min(probeTimeout, max(at.Sub(now), retryPause))
	}
	return probeTimeout
}

// Due reports whether the latest probe may replace the published condition, which is nil if there is none.
// After a restart good news is published at once, but bad news must hold: one slow probe is not an outage.
func (o Options) Due(published *metav1.Condition, streak Streak) bool {
	switch held := streak.Until.Sub(streak.Since); {
	case failover.IsRejection(published) && !streak.Ready && streak.Rejected.Before(streak.Until):
		// Any other failure lets evictions begin, so it must hold too.
		return min(held, streak.Until.Sub(streak.Rejected)) >= o.FailureThreshold
	case published == nil || (published.Status == metav1.ConditionTrue) == streak.Ready:
		return true
	case streak.Ready:
		return streak.First || held >= o.SuccessThreshold
	default:
		return held >= o.FailureThreshold
	}
}
