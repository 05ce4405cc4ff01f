package place

import (
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// Delay is a move to or from a member that has not been made yet.
type Delay struct {
	Member string
	Kind   DelayKind
	// Why completes a sentence whose subject is the member.
	Why string
}

func (d Delay) String() string { return d.Member + " " + d.Why }

// DelayKind says what a delayed move waits for.
type DelayKind int

const (
	// Pending waits only for time to pass.
	Pending DelayKind = iota
	// Blocked waits for a change in the fleet, and is worth a warning.
	Blocked
	// Running waits for a batch workload to end. The delay then becomes Finished.
	Running
	// Exempt means that the user does not want the move. The binding's condition does not mention it.
	Exempt
	// Finished is like Exempt, for a batch workload that has ended.
	Finished
)

func describeDelays(delays []Delay) (text string) {
	const most = 3
	told := 0
	for _, delay := range delays {
		if delay.Kind >= Exempt {
			continue
		}
		if told++; told > most {
			return text + "; …"
		}
		text += "; " + delay.String()
	}
	return text
}

// HasObstacle reports whether the message of a Scheduled condition says that something is in the way although the object is placed:
// a member cannot take it, or keeps it although it should lose it.
func HasObstacle(message string) bool { return strings.Contains(message, but) }

// but joins the cause of a move to its obstacle.
const but = scheduler.But
