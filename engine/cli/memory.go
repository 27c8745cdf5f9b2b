package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// headroom is how far a small heap may grow between collections.
	headroom = 48 << 20
	// softMemoryLimit makes the collector work harder still on the largest clusters. It gives way
	// to a heap that nearly fills it, which would otherwise be collected without pause.
	softMemoryLimit = 880 << 20
)

// offline is set in a process that works on a snapshot. That is all computation, and no Job.
var offline atomic.Bool

// growth is the percentage by which a larger heap may grow between collections.
func growth(live int64) int64 {
	if offline.Load() && live < softMemoryLimit/3 {
		return 100
	}
	return 40
}

// tuneCollector sets when the next collection is due, and is called again after it. It leaves
// alone what the environment has set.
func tuneCollector() {
	const smallestHeap = 4 << 20 // below which Go does not collect
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := int64(max(sample[0].Value.Uint64(), smallestHeap))
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(softMemoryLimit, live+live/5))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(int(max(growth(live), 100*headroom/live)))
	}
	runtime.AddCleanup(new([32]byte), func(struct{}) { tuneCollector() }, struct{}{})
}
