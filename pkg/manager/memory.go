package manager

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// leastGrowth is what the heap may always grow by between collections, in percent.
	leastGrowth = 25
	// lightWork, in bytes allocated in a second, is the load from which growth rises with its square.
	lightWork = 20 << 20
	// roomySeconds between collections make them cheap enough.
	roomySeconds = 3
	// roomyGrowth is the most that is given for that. More would save CPU, but keep more memory for good.
	// Deliveries get more, as most of what they leave alive is soon replaced by versions with a status.
	roomyGrowth, deliveringGrowth = 60, 140
	// burstRoom is how far a burst may grow a heap that is smaller than this. A larger one may double, or grow by deliveringGrowth.
	// What a burst leaves alive is strewn over all the room that it took, so most of that is never given back.
	burstRoom = 40 << 20
	calmAfter = 5
)

// growth is the GOGC for a heap of live bytes. Collecting often costs little while little is allocated.
// It rises with the square of the load, since in a burst the collector takes its time from deliveries.
func growth(allocatedPerSecond, live uint64, delivering bool) int {
	most := max(100, 100*burstRoom/max(live, burstRoom/2))
	load := max(1, float64(allocatedPerSecond)/lightWork)
	roomiest := uint64(roomyGrowth)
	if delivering {
		roomiest = deliveringGrowth
	}
	roomy := min(roomiest, 100*roomySeconds*allocatedPerSecond/max(live, 1))
	return max(int(roomy), int(min(float64(most), leastGrowth*load*load)))
}

// saveMemory keeps the process small until ctx ends.
func (o *processOptions) saveMemory(ctx context.Context) {
	if o.pprofAddress == "0" || o.pprofAddress == "" {
		// Samples that nobody can fetch would take a few MiB.
		runtime.MemProfileRate = 0
	}
	go paceCollections(ctx)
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
		percent := growth(heap[0].Value.Uint64()-before, heap[1].Value.Uint64(), false)
		debug.SetGCPercent(percent)
		if percent > leastGrowth {
			calmSeconds = 0
		} else if calmSeconds++; calmSeconds == calmAfter {
			debug.FreeOSMemory()
		}
	}
}
