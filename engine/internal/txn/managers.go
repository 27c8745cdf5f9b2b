package txn

import (
	"context"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
)

// handBack restores the managers of the fields that no step's undo had to write, since the run
// had put them back by itself. It fails only if the whole pass must end.
func (u *undo) handBack() error {
	t := u.txn
	if len(t.Ledger.Trails) == 0 {
		return nil
	}
	// The writes are recorded under a step that the journal has already.
	task := &spec.Task{Key: t.Ledger.Trails[0].First().Step}
	err := u.pass.runStep(task, minUndoTimeout, func(ctx context.Context, l *loop) error { return l.Do(ctx, effect.HandBack) })
	if err == nil || u.pass.halts(err) {
		return err
	}
	t.warn("the field managers may not be as they were: %v", err)
	return nil
}
