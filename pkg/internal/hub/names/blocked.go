package names

// Blocked says why a stage of the pipeline does not pass a change on. A nil *Blocked means that nothing is in the way.
// It is a value and not an error, because the stage has worked correctly.
type Blocked struct {
	Reason BlockedReason `json:"reason"`
	// Message is for the user. It names the cause and, if there is one, the remedy.
	Message string `json:"message"`
}

// BlockedReason is a CamelCase word that code can compare. Each stage declares its own.
type BlockedReason string

// Is reports whether b, which may be nil, has the given reason.
func (b *Blocked) Is(reason BlockedReason) bool { return b != nil && b.Reason == reason }

// String returns the message, or "" if b is nil.
func (b *Blocked) String() string {
	if b == nil {
		return ""
	}
	return b.Message
}
