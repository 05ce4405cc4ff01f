package lua

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

// capMemory has the kernel refuse what one instruction could allocate before the watchdog looks.
func capMemory() {
	// The limit counts all that is mapped, used or not, so it starts from what is mapped now.
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := bytes.Cut(status, []byte("VmData:"))
	var kib uint64
	if _, err := fmt.Sscan(string(rest), &kib); err == nil {
		limit := kib<<10 + 3*memoryLimit
		_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
	}
	// A child is the cheapest thing to lose when the container runs out.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}
