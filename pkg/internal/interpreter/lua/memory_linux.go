package lua

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

// capMemory makes the kernel refuse a huge allocation, which one instruction could make before the watchdog notices.
func capMemory() {
	// The limit counts all mapped memory, used or not, so it is added to what is mapped now.
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := bytes.Cut(status, []byte("VmData:"))
	var kib uint64
	if _, err := fmt.Sscan(string(rest), &kib); err == nil {
		limit := kib<<10 + 3*memoryLimit
		_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
	}
	// If the container runs out of memory, the kernel should end a child and not the parent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}
