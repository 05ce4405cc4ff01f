package drift

import "time"

const (
	// fightAfter is how many repairs in a row make a fight.
	fightAfter = 10
	// memory is the longest gap between repairs that are in a row. It takes in controllers that act only at each resync.
	memory = 5 * time.Minute
	// The wait between a fight's repairs grows by firstWait each time.
	firstWait   = 10 * time.Second
	longestWait = 30 * time.Second
)

// Streak is the recent repairs of one object. A fight is all successful writes, which no back-off would slow. The zero value is ready.
type Streak struct {
	repairs int
	last    time.Time
	// reaction is how long the object stayed right after the last repair but one, or after the last if it has drifted since.
	reaction time.Duration
	drifted  bool
}

// Drifted notes that the object is not as it should be, and returns how long its repair must wait.
func (s *Streak) Drifted(now time.Time) time.Duration {
	if !s.drifted {
		if s.drifted, s.reaction = true, now.Sub(s.last); s.reaction > memory {
			s.repairs = 0
		}
	}
	if !s.Fighting() {
		return 0
	}
	wait := min(firstWait*time.Duration(1+s.repairs-fightAfter), longestWait)
	return max(0, wait-now.Sub(s.last))
}

// Repaired notes a repair.
func (s *Streak) Repaired(now time.Time) { s.repairs, s.last, s.drifted = s.repairs+1, now, false }

// Fighting reports whether repairs are being slowed.
func (s *Streak) Fighting() bool { return s.repairs >= fightAfter }

// Settled notes that the object is as it should be, and returns how long it must stay so before a fight counts as over.
func (s *Streak) Settled(now time.Time) time.Duration {
	if s.drifted = false; !s.Fighting() {
		return 0
	}
	return max(0, min(max(3*s.reaction, firstWait), memory)-now.Sub(s.last))
}
