package txn

import (
	"context"
	"slices"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
)

// handBack restores the managers of the fields that have their old values again, although no
// undo has written them. It fails only if the whole pass must end.
func (u *undo) handBack(trails []*ledger.Trail) error {
	if len(trails) == 0 {
		return nil
	}
	// The writes are recorded under a step that the journal has already.
	task := &spec.Task{Key: trails[0].First().Step}
	err := u.pass.runStep(task, minUndoTimeout, func(ctx context.Context, l *loop) error { return l.Do(ctx, effect.HandBack(trails)) })
	if err == nil || u.pass.halts(err) {
		return err
	}
	u.txn.warn("the field managers may not be as they were: %v", err)
	return nil
}

// handBack is for the fields that the run has put back by itself, which are none of its changes.
func (w *walk) handBack(ctx context.Context) error {
	rewritten := slices.DeleteFunc(slices.Clone(w.txn.Ledger.Trails), func(t *ledger.Trail) bool { return t.First().Step == t.Last().Step })
	return w.txn.newUndo(ctx, ledger.WholeRun).handBack(rewritten)
}
