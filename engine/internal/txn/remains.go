package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
)

// Remains are what is not as it was, after an undo.
type Remains struct {
	// Left holds what the undo should have put back, and could not.
	Left []journal.Leftover
	// Kept holds what it was not to put back, since that is no later than StoppedAt.
	Kept      []journal.Leftover
	StoppedAt *journal.Barrier
	// Lapses are the precautions of the way forward that the undo did not take.
	Lapses []journal.Finding
	// Replay is set if the undo inverted each write by itself, and did nothing else.
	Replay bool
}

// All returns what was left and what was kept.
func (r Remains) All() []journal.Leftover { return slices.Concat(r.Left, r.Kept) }

// remaining has everything that the undo should have put back read again. It trusts the
// cluster, not the undo's own account, unless the undo has stopped half way.
func (u *undo) remaining(ctx context.Context) (all []journal.Leftover, _ error) {
	t := u.txn
	const remedy = "it is undone when the rollback goes on"
	if u.stop != nil {
		return append([]journal.Leftover{*u.stop}, effect.StandingOf(t.Ledger, u.reaches, remedy)...), nil
	}
	for kind, trails := range byEffect(t.Ledger.TrailsOf(u.answersFor)) {
		left, err := kind.Remains(ctx, t.run, &u.shared, trails)
		if err != nil {
			return nil, fmt.Errorf("checking the rollback: %w", err)
		}
		all = append(all, left...)
	}
	return append(all, effect.StandingActions(t.Ledger, u.reaches, "settle it by hand")...), nil
}

// answersFor leaves out the measures that were lifted earlier. Their fields are others' again.
func (u *undo) answersFor(key string) bool {
	entry := u.txn.Ledger.Known(key)
	_, tried := u.tried[entry]
	lifted := entry.MeasureOf() != "" && !tried && (entry.Undone || entry.Changes == nil)
	return tried || !lifted && u.reaches(key)
}

// kept lists what lies behind the barrier.
func (u *undo) kept() []journal.Leftover {
	if u.barrier == nil {
		return nil
	}
	id := u.txn.run.ID
	at := journal.Leftover{Step: u.barrier.Step}
	switch u.barrier.Kind {
	case journal.Checkpoint:
		at.Reason = "is a checkpoint"
		at.Remedy = fmt.Sprintf("`runbook resume %[1]s` goes on from the checkpoint, and `runbook rollback %[1]s` goes back past it", id)
	case journal.NoReturn:
		at.Reason, at.Remedy = "is a point of no return", "no rollback goes back past the point of no return; settle it by hand"
	case journal.Loss:
		loss := u.txn.Ledger.Known(u.barrier.Step).Loss()
		at.Object, at.Reason = loss.Object, "cannot be undone: "+loss.Irreversible
		at.Remedy = fmt.Sprintf("`runbook rollback %s --allow irreversible` goes back past it, and lists what is lost", id)
	}
	at.Reason = fmt.Sprintf("step %s (%s) %s", u.barrier.Step, u.barrier.Name, at.Reason)
	behind := func(key string) bool { return !u.reaches(key) && !u.answersFor(key) }
	return append([]journal.Leftover{at}, effect.StandingOf(u.txn.Ledger, behind, at.Remedy)...)
}
