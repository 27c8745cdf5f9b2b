package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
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

// AskedFor is the reason of a rollback that no failure led to.
const AskedFor = "a rollback was asked for"

// RollBack undoes the run as far as its last barrier. It fails only if it could not go on at all.
func (t *Txn) RollBack(ctx context.Context, reason string) (Remains, error) {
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

// Lift implements spec.Keeper. No guard cuts it short, or the measures would be in no known state.
func (w *walk) Lift(group *spec.Task) error {
	t, ctx := w.txn, w.unguarded
	if err := context.Cause(w.pass.running); err != nil {
		return err
	}
	if err := t.settle(ctx); err != nil {
		return err
	}
	if !t.Ledger.Lifted(group.Key) {
		t.Record(journal.Record{Type: journal.Lifting, StepKey: group.Key})
	}
	u := t.newUndo(ctx, ledger.MeasuresOf(group.Key))
	u.reckon()
	if err := u.sweep(ctx); err != nil || len(u.tried) == 0 {
		return cmp.Or(context.Cause(ctx), err)
	}
	left, err := u.remaining(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if left != nil {
		return fmt.Errorf("step %s (%s) has succeeded, but %w: %s", group.Key, group.Name, ErrHeld, describe(left))
	}
	if err := u.failure(); err != nil {
		return fmt.Errorf("step %s (%s) failed once its measures were lifted: %w", group.Key, group.Name, err)
	}
	return nil
}

func describe(leftovers []journal.Leftover) string {
	lines := make([]string, len(leftovers))
	for i, left := range leftovers {
		lines[i] = left.String()
	}
	return text.Fold(lines, "\n")
}

// failure returns the first thing that went wrong.
func (u *undo) failure() error {
	for _, entry := range slices.Backward(u.entries) {
		if err := u.tried[entry]; err != nil {
			return err
		}
	}
	if u.strays != nil {
		return errors.New(describe(u.strays))
	}
	return nil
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
	slices.SortStableFunc(u.entries, byKey)
	u.debt = u.txn.Ledger.Owed(u.entries, u.precautions)
	u.retemplated = retemplatedBy(u.entries)
	u.enqueue(u.entries...)
}

func byKey(a, b *ledger.Entry) int { return journal.CompareKeys(a.Key, b.Key) }

func (u *undo) enqueue(entries ...*ledger.Entry) {
	u.todo = append(u.todo, entries...)
	slices.SortStableFunc(u.todo, byKey)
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
	for len(u.todo) > 0 && u.stop == nil {
		entry := u.todo[len(u.todo)-1]
		u.todo = u.todo[:len(u.todo)-1]
		if _, hoisted := u.tried[entry]; u.isDue(entry) && (!hoisted || entry.Rollback) {
			if err := u.takeBack(ctx, entry); u.pass.halts(err) {
				return cmp.Or(err, ctx.Err())
			}
		}
		u.noteStale(entry)
	}
	if u.stop != nil {
		return nil
	}
	return u.refresh(ctx)
}

// takeBack undoes one step under the precautions that it was carried out with.
func (u *undo) takeBack(ctx context.Context, entry *ledger.Entry) error {
	if entry.UndoneBy != "" || entry.MeasureOf() != "" {
		if err := u.refresh(ctx); err != nil {
			return err
		}
	}
	if u.mustStay(ctx, entry) {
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
