package txn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// An undo is a pass that takes a scope's steps back, newest first. A group's measures come
// before its steps in that order, so they are lifted when its steps have been undone.
type undo struct {
	txn   *Txn
	pass  *pass
	scope ledger.Scope
	// barrier is the step at which it must stop, or nil.
	barrier *journal.Barrier
	// entries are the steps in its reach, in order, and todo those that it has yet to look at.
	entries, todo []*ledger.Entry
	debt          ledger.Debt
	vacancies     []ledger.Vacancy
	// retemplated holds the workloads whose templates those steps may have changed.
	retemplated map[cluster.Key]bool
	// lingering holds those whose terminating pods a step has not waited for.
	lingering []cluster.Ref
	// tried holds the steps that it has taken up, each with how that ended.
	tried map[*ledger.Entry]error
	// stop says why it could not go on safely, or is nil.
	stop *journal.Leftover
	// stale holds the steps whose settings are back, while pods may still have the run's values.
	stale  []*ledger.Entry
	shared effect.Undoing
	// removed holds the fields to restore that somebody had removed before the undo.
	removed map[restorable]bool
	// strays are leftovers that the trails do not show.
	strays []journal.Leftover
}

// AskedFor is the reason of a rollback that no failure led to.
const AskedFor = "a rollback was asked for"

// RollBack undoes the run as far as its last barrier. It fails only if it could not go on at all.
func (t *Txn) RollBack(ctx context.Context, reason string) (Remains, error) {
	t.lastSeen = nil
	if !t.Ledger.Reversed {
		t.Record(journal.Record{Type: journal.Reversed, Reason: reason})
	}
	remains, err := t.newUndo(ctx, ledger.WholeRun).rollBack(ctx)
	if err != nil {
		return Remains{}, cmp.Or(context.Cause(ctx), err)
	}
	return remains, nil
}

func (t *Txn) newUndo(ctx context.Context, scope ledger.Scope) *undo {
	return &undo{
		txn: t, pass: &pass{txn: t, running: ctx, flush: t.FlushToCluster, undo: true},
		scope: scope, tried: map[*ledger.Entry]error{}, removed: map[restorable]bool{},
	}
}

func (u *undo) rollBack(ctx context.Context) (Remains, error) {
	t := u.txn
	u.noteRemovals(ctx)
	if err := t.settle(ctx); err != nil {
		return Remains{}, err
	}
	u.barrier, u.vacancies = t.Ledger.Barrier(), t.Ledger.Vacancies()
	if err := u.stopJobs(); err != nil {
		return Remains{}, err
	}
	if err := t.noteLapsed(ctx, t.Ledger.UnderMeasures()...); err != nil {
		return Remains{}, err
	}
	t.recall(ctx)
	u.reckon()
	remains := Remains{StoppedAt: u.barrier, Lapses: u.lapses(), Replay: u.isReplay()}
	if err := u.sweep(ctx); err != nil {
		return remains, err
	}
	if err := u.handBack(t.Ledger.Trails); err != nil {
		return remains, err
	}
	if err := u.recover(ctx); u.pass.halts(err) {
		return remains, cmp.Or(err, ctx.Err())
	}
	if err := t.settle(ctx); err != nil {
		return remains, err
	}
	left, err := u.remaining(ctx)
	remains.Left, remains.Kept = slices.Concat(left, u.strays), u.kept()
	return remains, err
}

// reaches reports whether the step with that key is for this undo to take back. The steps of
// an undo count as the step that they undo.
func (u *undo) reaches(key string) bool {
	if !u.scope.Holds(key) {
		return false
	}
	if u.barrier == nil {
		return true
	}
	key, _, _ = strings.Cut(key, "."+journal.UndoPart+".")
	if entry := u.txn.Ledger.Known(key); entry != nil && entry.UndoneBy != "" {
		key = entry.UndoneBy
	}
	return ledger.IsBeyond(key, u.barrier.Step)
}

// reckon works out what is to be undone. A measure that a rollback has taken is lifted
// even behind the barrier, and is no part of what the run owes.
func (u *undo) reckon() {
	for _, entry := range u.txn.Ledger.StepsIn(u.scope) {
		switch {
		case journal.KeyHas(entry.Key[len(u.scope):], journal.UndoPart):
		case entry.Rollback:
			u.todo = append(u.todo, entry)
		case u.reaches(entry.Key):
			u.entries = append(u.entries, entry)
		}
	}
	slices.SortStableFunc(u.entries, ledger.ByKey)
	u.debt = u.txn.Ledger.Owed(u.entries, u.precautions)
	u.retemplated = retemplatedBy(u.entries)
	for _, entry := range u.entries {
		u.lingering = append(u.lingering, entry.Care.Lingering...)
	}
	u.enqueue(u.entries...)
}

func (u *undo) enqueue(entries ...*ledger.Entry) {
	u.todo = append(u.todo, entries...)
	slices.SortStableFunc(u.todo, ledger.ByKey)
	u.todo = slices.Compact(u.todo)
}

// owed returns the changes that the automatic undo of a step has to invert.
func (u *undo) owed(entry *ledger.Entry) []journal.Change {
	if entry.Rollback {
		return u.txn.Ledger.Owed([]*ledger.Entry{entry}, u.precautions).Changes[entry.Key]
	}
	return u.debt.Changes[entry.Key]
}

// isDue reports whether undoing a step takes any work.
func (u *undo) isDue(entry *ledger.Entry) bool {
	switch {
	case entry.Undone:
		return false
	case entry.UndoneBy != "":
		return entry.Acted()
	case entry.UndoBegun:
		return true // its writes may be back, and its pods not
	}
	return len(u.owed(entry)) > 0 || len(entry.Restores) > 0 && !u.txn.Ledger.Untouched()
}

func (u *undo) isReplay() bool {
	special := slices.ContainsFunc(u.entries, func(e *ledger.Entry) bool { return e.UndoneBy != "" || e.MeasureOf() != "" })
	return !special && !u.debt.Shortened && u.vacancies == nil && u.txn.Ledger.Barriers() == nil
}

// sweep takes the steps back, until none is left or it must stop. It fails only if the whole
// pass must end.
func (u *undo) sweep(ctx context.Context) error {
	if err := u.sweepDown(ctx, 0); err != nil {
		return err
	}
	return u.refresh(ctx)
}

// sweepDown goes on until only that many steps are left to do.
func (u *undo) sweepDown(ctx context.Context, left int) error {
	for len(u.todo) > left && u.stop == nil {
		entry := u.todo[len(u.todo)-1]
		u.todo = u.todo[:len(u.todo)-1]
		if _, hoisted := u.tried[entry]; u.isDue(entry) && (!hoisted || entry.Rollback) {
			if err := u.takeBack(ctx, entry); u.pass.halts(err) {
				return cmp.Or(err, ctx.Err())
			}
		}
		if err := u.noteStale(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

// takeBack undoes one step under the precautions that it was carried out with.
func (u *undo) takeBack(ctx context.Context, entry *ledger.Entry) error {
	if block := u.txn.script.blocks[ledger.UndoOf(entry.UndoneBy)]; block.Empty && entry.MeasureOf() == "" {
		return u.asWritten(entry) // which is no work, and so needs no precaution
	}
	if entry.UndoneBy != "" || entry.MeasureOf() != "" {
		if err := u.refresh(ctx); err != nil {
			return err
		}
	}
	if u.stop != nil || u.mustStay(ctx, entry) {
		return nil
	}
	if err := u.shelter(ctx, entry); err != nil {
		return err
	}
	if entry.UndoneBy != "" {
		u.tried[entry] = u.asWritten(entry)
		return u.tried[entry]
	}
	for _, each := range append(u.settingsFor(ctx, entry), entry) {
		u.tried[each] = u.gently(ctx, each)
		if u.pass.halts(u.tried[each]) {
			return u.tried[each]
		}
	}
	return nil
}

// halt stops the undo at a step. All that comes before it stays.
func (u *undo) halt(key, format string, args ...any) {
	u.stop = &journal.Leftover{
		Step: key, Reason: "the undo stopped here, because " + fmt.Sprintf(format, args...), Remedy: "mend the cause, and roll back again",
	}
}
