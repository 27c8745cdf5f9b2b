package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// headroom is how far a small heap may grow between collections. A large one may
	// grow by 40%, where Go's default would let it double.
	headroom = 48 << 20
	// softMemoryLimit makes the collector work harder still on the largest clusters. It gives way
	// to a heap that nearly fills it, which would otherwise be collected without pause.
	softMemoryLimit = 880 << 20
)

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
		debug.SetGCPercent(int(max(40, 100*headroom/live)))
	}
	runtime.AddCleanup(new([32]byte), func(struct{}) { tuneCollector() }, struct{}{})
}
