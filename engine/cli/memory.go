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
	// softMemoryLimit makes the collector work harder still on the largest clusters.
	softMemoryLimit = 1280 << 20
)

// tuneCollector leaves alone what the environment has set.
func tuneCollector() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(struct{}{})
	}
}

// paceCollector sets when the next collection is due, and is called again after it.
func paceCollector(struct{}) {
	const smallestHeap = 4 << 20 // below which Go does not collect
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(40, 100*headroom/max(live[0].Value.Uint64(), smallestHeap))))
	runtime.AddCleanup(new([32]byte), paceCollector, struct{}{})
}
