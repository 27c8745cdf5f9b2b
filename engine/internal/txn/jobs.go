package txn

import (
	"context"
	"fmt"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

// stopJob sees to it that a step's Job, if it has one, does no more. Whatever has ended the
// step must not end this too.
func (t *Txn) stopJob(entry *ledger.Entry) error {
	if entry.Action == nil {
		return nil
	}
	p := &pass{txn: t, running: t.run.Life, flush: t.FlushToCluster}
	return p.runStep(&spec.Task{Key: entry.Key, ReadOnly: entry.Action.ReadOnly}, minUndoTimeout, func(ctx context.Context, l *loop) error {
		return l.Do(ctx, effect.StopJob())
	})
}

// clearUp stops the Job of a step that has not succeeded. If it cannot, the failure is no mere warning.
func (w *walk) clearUp(record *journal.Step, failure error) error {
	if record.Status != journal.Failed && record.Status != journal.Warned {
		return failure
	}
	if err := w.txn.stopJob(w.txn.Ledger.Step(record.Key)); err != nil {
		failure = fmt.Errorf("%w\n%w: %w", failure, step.ErrHalfDone, err)
		record.Status, record.Message = journal.Failed, failure.Error()
	}
	return failure
}

// stopJobs ends what an earlier process has left running, since no undo may run beside it.
// The Jobs of an undo are left, to be found again.
func (u *undo) stopJobs() error {
	for _, entry := range u.txn.Ledger.Steps {
		if entry.Rollback || journal.KeyHas(entry.Key, journal.UndoPart) || !u.reaches(entry.Key) {
			continue
		}
		err := u.txn.stopJob(entry)
		if u.pass.halts(err) {
			return err
		}
		if err != nil && !u.txn.world.Excuses(err) {
			u.halt(entry.Key, "the Job of step %s (%s) may still be running: %v", entry.Key, entry.Name, err)
		}
	}
	return nil
}
