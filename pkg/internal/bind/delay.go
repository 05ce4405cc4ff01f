package bind

// Delay is a move to or from a member that has not been made.
type Delay struct {
	Member string
	Kind   DelayKind
	// Why completes a sentence whose subject is the member.
	Why string
}

func (d Delay) String() string { return d.Member + " " + d.Why }

// DelayKind says what it takes for a delayed move to be made.
type DelayKind int

const (
	// Pending takes only time.
	Pending DelayKind = iota
	// Blocked takes a change in the fleet, and is worth a warning.
	Blocked
	// Running takes the end of a batch workload, which then stays as Finished.
	Running
	// Exempt is as the user wants it. The binding does not mention it.
	Exempt
	// Finished is Exempt for a batch workload that has run to its end.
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
