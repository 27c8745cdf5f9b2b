package cli

import (
	"testing"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/status"
)

func TestASuspensionThatAJobWouldEndIsNotDone(t *testing.T) {
	suspend := halt{kind: journal.Suspend, goal: journal.Suspended}
	for name, c := range map[string]struct {
		standing journal.Standing
		done     bool
	}{
		"on a person's machine":     {journal.Standing{}, true},
		"in a Job, by a person":     {journal.Standing{InJob: true, Parked: true}, true},
		"between two pods of a Job": {journal.Standing{InJob: true}, false},
	} {
		summary := journal.Summary{RunID: "night", Outcome: journal.Suspended, Standing: &c.standing}
		run := status.Of([]journal.Summary{summary}, nil, "night", time.Now())[0]
		if suspend.isDone(run) != c.done || hasListener(run) == c.done {
			t.Errorf("%s: done is %v, and waiting for a process %v", name, suspend.isDone(run), hasListener(run))
		}
	}
}
