package status

import (
	"testing"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
)

func seat(state lock.State, summary *journal.Summary) lock.Seat {
	return lock.Seat{Run: "night", State: state, Doing: lock.Activity{Summary: summary}}
}

func TestASuspendedRunIsAttendedOnceAnotherProcessHasItsLock(t *testing.T) {
	suspended := journal.Summary{RunID: "night", Outcome: journal.Suspended}
	for name, c := range map[string]struct {
		holder lock.Seat
		want   State
	}{
		"it has suspended the run":         {seat(lock.Holding, &suspended), Suspended},
		"it rehearses the rest":            {seat(lock.Holding, nil), Running},
		"it is ahead of the journal's end": {seat(lock.Holding, &journal.Summary{RunID: "night", Outcome: journal.Unfinished}), Running},
	} {
		got := Of([]journal.Summary{suspended}, []lock.Seat{c.holder}, "night", time.Now())[0]
		if got.State != c.want || got.Attended() != (c.want == Running) {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestTheLatestSummaryGoesByTheServersClock(t *testing.T) {
	now := time.Now()
	earlier := seat(lock.Left, &journal.Summary{RunID: "night", Outcome: journal.Suspended, UpdatedAt: now.Add(time.Hour)})
	later := seat(lock.Holding, &journal.Summary{RunID: "night", Outcome: journal.Unfinished, UpdatedAt: now})
	earlier.Renewed, later.Renewed = now.Add(-time.Minute), now
	for _, seats := range [][]lock.Seat{{earlier, later}, {later, earlier}} {
		if got := Summaries(seats); len(got) != 1 || got[0].Outcome != journal.Unfinished {
			t.Errorf("got %+v", got)
		}
	}
}
