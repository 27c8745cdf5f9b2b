package spec

import "time"

// The limits on what is read. Each is far above what people write.
const (
	MaxFileSize = 1 << 20
	// MaxManifestsSize is how large all the files that apply steps name may be together.
	MaxManifestsSize = 8 << 20
	MaxNesting       = 100
	// MaxValues is how many values a file may hold once its aliases are expanded,
	// and a template may give to a typed field. Text counts by bytesPerValue.
	MaxValues     = 500_000
	bytesPerValue = 16
	// MaxNames is how many parameters, vars or step ids one file may declare.
	MaxNames    = 1000
	MaxUseDepth = 16
	// MaxSteps is how many steps a runbook may have, counting those that it uses.
	MaxSteps = 10_000
	// MaxRounds is how many elements a forEach may have, and how many steps a run
	// may come to.
	MaxRounds = 100_000
	// MaxGuards is how many guards one file may have, and MinEvery how often one may be asked.
	MaxGuards = 100
	MinEvery  = 100 * time.Millisecond
	// MaxFaults is how many faults are reported at once.
	MaxFaults = 100
)
