//go:build !linux

package lua

// capMemory leaves it to the watchdog: other systems have no limit that a Go program can run under.
func capMemory() {}
