package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// A HeldError says that a group's steps have succeeded, and a measure could not be undone. The
// run is not rolled back for that, since it would end with the same measure.
type HeldError struct {
	group *spec.Task
	// Left is what the measures have left.
	Left []journal.Leftover
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("step %s (%s) has succeeded, but a temporary measure could not be undone: %s", e.group.Key, e.group.Name, describe(e.Left))
}

// Beside reports whether a step is none of those measures.
func (e *HeldError) Beside(key string) bool { return !ledger.MeasuresOf(e.group.Key).Holds(key) }

// noteLapsed finds the measures that should be in force, and that somebody has undone.
func (t *Txn) noteLapsed(ctx context.Context, groups ...string) error {
	for _, group := range groups {
		faults, err := t.overruled(ctx, ledger.MeasuresOf(group).Holds)
		if err != nil {
			return err
		}
		if faults != nil {
			t.warn("a temporary measure has not lasted: %s", text.Fold(faults, "\n"))
			t.Record(journal.Record{Type: journal.Lapsed, StepKey: group})
		}
	}
	return nil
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
		if err := t.noteLapsed(ctx, group.Key); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		t.Record(journal.Record{Type: journal.Lifting, StepKey: group.Key})
	}
	u := t.newUndo(ctx, ledger.MeasuresOf(group.Key))
	u.reckon()
	if err := u.sweep(ctx); err != nil || len(u.tried) == 0 {
		return cmp.Or(context.Cause(ctx), err, u.failure())
	}
	left, err := u.remaining(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if left != nil {
		blameOwnSteps(t.Ledger, left)
		if u.stop != nil {
			for i := range left {
				left[i].Remedy = fmt.Sprintf("mend the cause; `runbook resume %s --repeat` then lifts the measure and goes on", t.run.ID)
			}
		}
		return &HeldError{group: group, Left: left}
	}
	if err := u.failure(); err != nil {
		return fmt.Errorf("step %s (%s) failed once its measures were lifted: %w", group.Key, group.Name, err)
	}
	return nil
}

// blameOwnSteps names the step that has overwritten a measure, where one has.
func blameOwnSteps(l *ledger.Ledger, leftovers []journal.Leftover) {
	for i, left := range leftovers {
		if left.Field == nil {
			continue
		}
		for _, w := range l.Trail(left.Object).Latest() {
			if change.Has(w.Fields, left.Field.Path) && !journal.KeyHas(w.Step, journal.TemporaryPart) {
				leftovers[i].Reason = fmt.Sprintf("step %s changes %s, which the measure holds; make that change after the group", w.Step, left.Field.Path)
			}
		}
	}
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
