package interpreter

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"unicode"
)

// CauseKey holds the Cause in a reflected status. It reaches the binding with that status, so it costs no write of its own there.
const CauseKey = "navarch.io/cause"

// maxCauseBytes bounds a Cause's message.
const maxCauseBytes = 512

// Cause says why a member's object is not well. The zero value means that none is known.
type Cause struct {
	// Reason is one word, such as ImagePullBackOff.
	Reason string `json:"reason"`
	// Message is one line. It names no Pod of a workload, so that it is the same for all Pods that have the same trouble.
	Message string `json:"message,omitempty"`
}

var oneWord = regexp.MustCompile(`^[A-Za-z][\w.-]{0,63}$`)

// NewCause makes a Cause from a member's text, which may have any length and any characters.
func NewCause(reason, message string) Cause {
	if !oneWord.MatchString(reason) {
		reason = "Unhealthy"
	}
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(message) > maxCauseBytes {
		message = message[:maxCauseBytes-len("…")] + "…"
	}
	return Cause{Reason: reason, Message: strings.ToValidUTF8(message, "")}
}

func (c Cause) String() string { return strings.TrimSuffix(c.Reason+": "+c.Message, ": ") }

// WithCause adds a cause, which may be zero, to a reflected status. status may be nil, and is not changed.
func WithCause(status map[string]any, cause Cause) map[string]any {
	if cause.Reason == "" {
		return status
	}
	marked := map[string]any{}
	maps.Copy(marked, status)
	marked[CauseKey] = cause
	return marked
}

func hasCause(reflected []byte) bool { return bytes.Contains(reflected, []byte(CauseKey)) }

// ReflectedCause reads the cause in a reflected status.
func ReflectedCause(reflected []byte) Cause {
	var status struct {
		Cause Cause `json:"navarch.io/cause"`
	}
	if !hasCause(reflected) || json.Unmarshal(reflected, &status) != nil || status.Cause.Reason == "" {
		return Cause{}
	}
	// An agent may have written anything.
	return NewCause(status.Cause.Reason, status.Cause.Message)
}
