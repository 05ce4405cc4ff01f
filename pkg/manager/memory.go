package manager

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// What the heap may grow by between collections, in percent. Collecting often costs little while little is allocated.
	growthWhenBusy, growthWhenCalm = 100, 25
	// calmBelow is in bytes allocated in a second.
	calmBelow = 8 << 20
	calmAfter = 5
)

// paceCollections keeps the heap small between bursts, unless GOGC says how to collect.
func paceCollections(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	var before uint64
	for calmSeconds := 0; ; before = allocated[0].Value.Uint64() {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		if metrics.Read(allocated); allocated[0].Value.Uint64()-before >= calmBelow {
			calmSeconds = 0
			debug.SetGCPercent(growthWhenBusy)
		} else if calmSeconds++; calmSeconds == calmAfter {
			debug.SetGCPercent(growthWhenCalm)
			debug.FreeOSMemory()
		}
	}
}
