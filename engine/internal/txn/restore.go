package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// A restorable is a field that an operator changes on the run's behalf, and does not
// change back.
type restorable struct {
	object cluster.Key
	path   string
}

func (t *Txn) note(restores journal.Change) {
	t.Record(journal.Record{Type: journal.Noted, StepKey: restores.Step, Changes: []journal.Change{restores}})
}

// eachRestore calls visit with each object that has fields to restore, as it is now.
func (t *Txn) eachRestore(ctx context.Context, entries []*ledger.Entry, visit func(noted journal.Change, live map[string]any)) error {
	for _, entry := range entries {
		for _, noted := range slices.Clone(entry.Restores) {
			live, err := cluster.Get(ctx, t.world, noted.Object)
			if err != nil {
				return err
			}
			visit(noted, cmp.Or(live, &cluster.Object{}).Object)
		}
	}
	return nil
}

// ObserveRestores records, when a run stops going forward, what operators have made
// of the fields to restore, so that an undo can tell that from somebody's later edit.
func (t *Txn) ObserveRestores(ctx context.Context) error {
	return t.eachRestore(ctx, t.Ledger.Steps, func(noted journal.Change, live map[string]any) {
		noted.Fields = slices.Clone(noted.Fields)
		for i, f := range noted.Fields {
			noted.Fields[i].After = f.Path.Get(live)
		}
		t.note(noted)
	})
}

// noteRemovals finds the fields that have gone before anything is undone. Later, an
// absent field is the operator's answer to the undoing.
func (u *undo) noteRemovals(ctx context.Context) {
	steps := u.txn.Ledger.Steps
	if slices.ContainsFunc(steps, func(e *ledger.Entry) bool { return e.UndoBegun && e.MeasureOf() == "" }) {
		return
	}
	// Restoring them says what cannot be read.
	_ = u.txn.eachRestore(ctx, steps, func(noted journal.Change, live map[string]any) {
		for _, f := range noted.Fields {
			u.removed[restorable{noted.Object.Key(), f.Path.String()}] = f.Path.Get(live) == nil && f.After != nil
		}
	})
}

// restore puts back what an operator changed on behalf of the loop's step, or a later one.
func (u *undo) restore(ctx context.Context, l *loop) error {
	entry := l.step.Entry
	if len(entry.Restores) == 0 {
		return nil
	}
	later := u.since(entry)
	if !slices.ContainsFunc(later, func(e *ledger.Entry) bool { return len(e.Changes) > 0 }) {
		return nil
	}
	operators := u.operators(ctx, later)
	var failures []error
	for _, noted := range entry.Restores {
		var conflicts []change.Field
		err := l.Do(ctx, effect.Reinstate(effect.Edit{Ref: noted.Object, Named: true, Mutate: func(object map[string]any) error {
			conflicts = u.restoreFields(object, noted, operators)
			return nil
		}}))
		if l.Halts(err) {
			return err
		}
		if err != nil && !errors.Is(err, effect.ErrVanished) {
			u.strays = append(u.strays, effect.Leftover(noted.Object, nil, "restoring it failed: "+err.Error()))
			failures = append(failures, fmt.Errorf("%s: %w", noted.Object, err))
		}
		for _, f := range conflicts {
			u.strays = append(u.strays, effect.Leftover(noted.Object, &f, effect.ChangedSince))
			failures = append(failures, fmt.Errorf("%s: %s: %s", noted.Object, f.Path, effect.ChangedSince))
		}
	}
	return errors.Join(failures...)
}

// restoreFields gives the fields their old values, and returns those that somebody
// other than an operator has changed.
func (u *undo) restoreFields(object map[string]any, noted journal.Change, operators map[string]bool) (conflicts []change.Field) {
	for _, f := range noted.Fields {
		live := f.Path.Get(object)
		byOperator := slices.ContainsFunc(change.Managers(&cluster.Object{Object: object}, f.Path), func(m string) bool { return operators[m] })
		cleared := live == nil && !u.removed[restorable{noted.Object.Key(), f.Path.String()}]
		if byOperator || cleared || change.Equal(live, f.After) || change.Equal(live, f.Before) {
			f.Path.Set(object, f.Before)
		} else {
			conflicts = append(conflicts, change.Field{Path: f.Path, Before: f.Before, After: live})
		}
	}
	return conflicts
}

// operators returns the field managers that write the workloads behind the custom
// resources that those steps changed.
func (u *undo) operators(ctx context.Context, entries []*ledger.Entry) map[string]bool {
	managers := map[string]bool{}
	for _, entry := range entries {
		if !slices.ContainsFunc(entry.Changes, func(c journal.Change) bool { return c.Object.IsCustom() }) {
			continue
		}
		for _, baseline := range entry.Baselines {
			// If it cannot be read, its operator's value is left and reported.
			if object, _ := cluster.Get(ctx, u.txn.world, baseline.Workload); object != nil {
				for _, manager := range change.Managers(object, change.Keys("metadata", "ownerReferences")) {
					managers[manager] = true
				}
			}
		}
	}
	return managers
}
