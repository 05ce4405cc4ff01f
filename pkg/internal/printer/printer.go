// Package printer writes text for people, including text from API servers that cannot be trusted.
package printer

import (
	"fmt"
	"strings"
	"unicode"
)

// Plain makes text from an API server safe for one line of a terminal: it can move no cursor and start no line.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

// Objects returns "1 object" or "N objects".
func Objects(n int) string {
	if n == 1 {
		return "1 object"
	}
	return fmt.Sprintf("%d objects", n)
}
