package journal

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A Status is how a step ended.
type Status string

// The statuses of a step.
const (
	Running    Status = "running"
	Passed     Status = "passed"    // a check held
	Changed    Status = "changed"   // something was written, evicted or run
	Unchanged  Status = "unchanged" // all was already as asked
	Skipped    Status = "skipped"
	Warned     Status = "warned" // failed, under onFailure: warn
	Failed     Status = "failed"
	Unverified Status = "unverified" // a rehearsal cannot know
	Undone     Status = "undone"
)

// A Step is one step that was carried out, or undone.
type Step struct {
	Key     string `json:"key"`
	Name    string `json:"name"`
	Kind    string `json:"kind,omitempty"`
	Status  Status `json:"status"`
	Message string `json:"message,omitempty"`
	// Loops holds the keys of the loops around the step, the outermost first.
	Loops []string `json:"loops,omitempty"`
	// Undo is set where this is the undoing of the step with that key.
	Undo bool `json:"undo,omitempty"`
	// Rollback is set on all that a rollback does, such as taking a temporary measure again.
	Rollback bool `json:"rollback,omitempty"`
	// Irreversible is set if the runbook calls the step a point of no return, and MayLose
	// if it allows the finding of that name.
	Irreversible bool `json:"irreversible,omitempty"`
	MayLose      bool `json:"mayLose,omitempty"`
	// UndoneBy is the key of the step, this one or a group around it, whose `undo` replaces
	// the automatic one.
	UndoneBy  string    `json:"undoneBy,omitempty"`
	Timeout   string    `json:"timeout,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Outputs is what later steps see of it. It is always sealed.
	Outputs json.RawMessage `json:"outputs,omitempty"`
}

// Care is how a step spares the cluster.
type Care struct {
	// Batch is how many objects it changes at a time, and Pause how long it waits in between.
	Batch int    `json:"batch,omitempty"`
	Pause string `json:"pause,omitempty"`
	// Drained holds nodes that it clears.
	Drained []string `json:"drained,omitempty"`
	// Lingering holds workloads whose terminating pods it does not wait for.
	Lingering []cluster.Ref `json:"lingering,omitempty"`
}

// The parts of a key that are no numbers. "2.temporary.1" is the first temporary measure of
// step 2, and "2.undo.1" the first of the steps that undo it.
const (
	TemporaryPart = "temporary"
	UndoPart      = "undo"
)

// KeyHas reports whether a step's key has that part.
func KeyHas(key, part string) bool { return strings.Contains(key, part) }

// CompareKeys orders steps as the runbook has them carried out. A group's measures come
// before its steps, and whatever else has no number after them.
func CompareKeys(a, b string) int {
	for a != "" && b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		if x != y {
			return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x, y))
		}
	}
	return cmp.Compare(len(a), len(b))
}

func rank(part string) int {
	const last = 1 << 30
	if part == TemporaryPart {
		return -1
	}
	if n, err := strconv.Atoi(part); err == nil {
		return n
	}
	return last
}
