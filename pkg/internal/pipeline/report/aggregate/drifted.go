package aggregate

import "strings"

// DriftedMembers returns the members that the message of a binding's Drifted condition names. It is for users who may not read Works.
func DriftedMembers(message string) []string {
	first, rest, _ := strings.Cut(strings.TrimPrefix(message, "in "), ", ")
	parts := strings.Split(rest, "; it has also drifted in ")
	if len(parts) == 1 {
		return []string{first}
	}
	return append(strings.Split(parts[len(parts)-1], ", "), first)
}
