package ledger

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
)

// IsBeyond reports whether a step comes after another, and after all the steps inside that.
func IsBeyond(key, other string) bool {
	return !Scope(other).Holds(key) && journal.CompareKeys(key, other) > 0
}

// Loss returns the first of the step's changes that cannot be undone, unless the runbook
// has said what to do about it.
func (e *Entry) Loss() *journal.Change {
	i := slices.IndexFunc(e.Changes, func(c journal.Change) bool { return c.Irreversible != "" })
	if i < 0 || e.Irreversible || e.UndoneBy != "" || journal.KeyHas(e.Key, journal.UndoPart) {
		return nil
	}
	return &e.Changes[i]
}

// Barriers returns the checkpoints and the points of no return that the run has passed, in order.
func (l *Ledger) Barriers() []journal.Barrier {
	barriers := slices.Clone(l.checkpoints)
	lossAllowed := slices.Contains(l.Allowed, string(journal.Irreversible))
	for _, e := range l.Steps {
		switch {
		case e.Irreversible:
			barriers = append(barriers, journal.Barrier{Step: e.Key, Name: e.Name, Kind: journal.NoReturn})
		case e.Loss() != nil && !e.MayLose && !lossAllowed:
			barriers = append(barriers, journal.Barrier{Step: e.Key, Name: e.Name, Kind: journal.Loss})
		}
	}
	// A runbook that an undo or a measure uses may have its own, which mean nothing there.
	barriers = slices.DeleteFunc(barriers, func(b journal.Barrier) bool {
		return journal.KeyHas(b.Step, journal.UndoPart) || journal.KeyHas(b.Step, journal.TemporaryPart)
	})
	slices.SortStableFunc(barriers, func(a, b journal.Barrier) int { return journal.CompareKeys(a.Step+".~", b.Step+".~") })
	return barriers
}

// Barrier returns the one at which a rollback must stop, or nil.
func (l *Ledger) Barrier() *journal.Barrier {
	for _, b := range slices.Backward(l.Barriers()) {
		if b.Kind != journal.Checkpoint || !l.Requested {
			return &b
		}
	}
	return nil
}

// Passed reports whether a checkpoint is on the record.
func (l *Ledger) Passed(checkpoint string) bool {
	return slices.ContainsFunc(l.checkpoints, func(b journal.Barrier) bool { return b.Step == checkpoint })
}
