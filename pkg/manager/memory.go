package manager

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// leastGrowth is what the heap may always grow by between collections, in percent.
	leastGrowth = 25
	// markedPerSecond is how many bytes the collector may be made to mark for the sake of a small heap.
	markedPerSecond = 64 << 20
	// burstRoom is how far a burst may grow a heap that is smaller than this. A larger one may double.
	burstRoom = 96 << 20
	calmAfter = 5
)

// growth is the GOGC for a heap of live bytes. Collecting often costs little while little is allocated.
func growth(allocatedPerSecond, live uint64) int {
	most := max(100, 100*burstRoom/max(live, burstRoom/2))
	return int(min(most, max(leastGrowth, 100*allocatedPerSecond/markedPerSecond)))
}

// paceCollections keeps the heap small between bursts, unless GOGC says how to collect.
func paceCollections(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	var before uint64
	for calmSeconds := 0; ; before = heap[0].Value.Uint64() {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		metrics.Read(heap)
		percent := growth(heap[0].Value.Uint64()-before, heap[1].Value.Uint64())
		debug.SetGCPercent(percent)
		if percent > leastGrowth {
			calmSeconds = 0
		} else if calmSeconds++; calmSeconds == calmAfter {
			debug.FreeOSMemory()
		}
	}
}
