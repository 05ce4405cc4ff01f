package drift

import "time"

const (
	// fightAfter is how many repairs in a row count as a fight with another controller.
	fightAfter = 10
	// resetAfter is the longest gap between two repairs in a row. It is long enough for controllers that act only at each resync.
	resetAfter = 5 * time.Minute
	// In a fight, the wait between repairs grows by firstWait each time, up to longestWait.
	firstWait   = 10 * time.Second
	longestWait = 30 * time.Second
)

// Backoff slows the repairs of one object. The queue's own back-off cannot do that, because every repair succeeds. The zero value is ready.
type Backoff struct {
	repairs int
	last    time.Time
	// reaction is how long the object stayed in sync before it last drifted.
	reaction time.Duration
	drifted  bool
}

// Drifted records that the object has drifted, and returns how long its repair must wait.
func (b *Backoff) Drifted(now time.Time) time.Duration {
	if !b.drifted {
		b.drifted, b.reaction = true, now.Sub(b.last)
		if b.reaction > resetAfter {
			b.repairs = 0
		}
	}
	if !b.Fighting() {
		return 0
	}
	wait := min(firstWait*time.Duration(1+b.repairs-fightAfter), longestWait)
	return max(0, wait-now.Sub(b.last))
}

// Repaired records a repair.
func (b *Backoff) Repaired(now time.Time) { b.repairs, b.last, b.drifted = b.repairs+1, now, false }

// Fighting reports whether repairs are being slowed.
func (b *Backoff) Fighting() bool { return b.repairs >= fightAfter }

// InSync records that the object matches its manifest, and returns how long it must stay so before a fight counts as over.
func (b *Backoff) InSync(now time.Time) time.Duration {
	b.drifted = false
	if !b.Fighting() {
		return 0
	}
	return max(0, min(max(3*b.reaction, firstWait), resetAfter)-now.Sub(b.last))
}
