package txn

import (
	"cmp"
	"context"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A setting is a value that a pod takes in when it starts: the data of a ConfigMap or a Secret,
// or its namespace's placement. Putting one back does nothing for the pods that have the
// run's value, so the undo replaces them.

func isSetting(c journal.Change) bool {
	return slices.ContainsFunc(c.Fields, func(f change.Field) bool { return workload.IsSetting(c.Object.Resource, f.Path) })
}

func editsSetting(c journal.Change) bool { return c.Op == journal.Update && isSetting(c) }

// takesIn reports whether a workload's pods name one of the settings. One that may not be read does not.
func (u *undo) takesIn(ctx context.Context, ref cluster.Ref, settings []journal.Change) bool {
	if !slices.ContainsFunc(settings, func(c journal.Change) bool { return concerns(c.Object, ref) }) {
		return false
	}
	object, _ := cluster.Get(ctx, u.txn.world, ref)
	return object != nil && slices.ContainsFunc(settings, func(c journal.Change) bool { return workload.TakesIn(object, c.Object) })
}

func concerns(setting, w cluster.Ref) bool {
	return setting.Namespace == w.Namespace || setting.Resource == cluster.Namespaces && setting.Name == w.Namespace
}

// settingsFor returns the earlier steps, newest first, that only edited settings of the workloads
// whose pods undoing this step replaces. Those are undone first, so that one rollout serves both.
func (u *undo) settingsFor(ctx context.Context, entry *ledger.Entry) (first []*ledger.Entry) {
	rolls := slices.ContainsFunc(u.owed(entry), func(c journal.Change) bool { return c.Object.Resource != cluster.Nodes })
	if !rolls || len(entry.Baselines) == 0 || entry.MeasureOf() != "" {
		return nil
	}
	for _, earlier := range slices.Backward(u.todo) {
		if _, tried := u.tried[earlier]; tried || !u.isDue(earlier) {
			continue
		}
		if earlier.UndoneBy != "" || earlier.MeasureOf() != "" || !slices.Equal(u.precautions(earlier), u.precautions(entry)) {
			break
		}
		changes := u.owed(earlier)
		if !slices.ContainsFunc(changes, isSetting) {
			continue
		}
		if slices.ContainsFunc(changes, func(c journal.Change) bool { return !editsSetting(c) }) {
			break // which may have to be undone before those that are earlier still
		}
		if slices.ContainsFunc(entry.Baselines, func(b workload.Baseline) bool { return u.takesIn(ctx, b.Workload, changes) }) {
			first = append(first, earlier)
		}
	}
	return first
}

// refresherOf returns the key of the step that replaces the pods which have a step's settings.
func refresherOf(entry *ledger.Entry) string { return ledger.UndoOf(entry.Key).Key("1") }

// since returns a step, and those after it.
func (u *undo) since(entry *ledger.Entry) []*ledger.Entry {
	return slices.DeleteFunc(u.txn.Ledger.StepsIn(ledger.WholeRun), func(e *ledger.Entry) bool {
		return journal.CompareKeys(e.Key, entry.Key) < 0 || e.Key == refresherOf(entry)
	})
}

// readers returns the workloads of some steps that take the settings in. A restart in the same
// namespace counts, since a program may read them through the API.
func (u *undo) readers(ctx context.Context, steps []*ledger.Entry, settings []journal.Change) (readers []cluster.Ref) {
	for _, entry := range steps {
		for _, ref := range workload.Refs(entry.Baselines) {
			restarted := entry.Kind == "restart" && slices.ContainsFunc(settings, func(c journal.Change) bool { return concerns(c.Object, ref) })
			if !slices.Contains(readers, ref) && ref.Resource != cluster.Pods && (restarted || u.takesIn(ctx, ref, settings)) {
				readers = append(readers, ref)
			}
		}
	}
	u.txn.Needs.Recovery(readers...)
	return readers
}

// noteReaders journals, once a step's settings are back, the pods of their readers that the run has touched since.
func (u *undo) noteReaders(ctx context.Context, entry *ledger.Entry) error {
	settings := slices.DeleteFunc(u.undoneBefore(entry), func(c journal.Change) bool { return !isSetting(c) })
	if len(settings) == 0 {
		return nil
	}
	return u.survey(ctx, entry, u.readers(ctx, u.since(entry), settings))
}

func (u *undo) survey(ctx context.Context, entry *ledger.Entry, readers []cluster.Ref) error {
	if len(readers) == 0 {
		return nil
	}
	_, err := u.txn.survey(ctx, u.txn.Ledger.Step(refresherOf(entry)), readers)
	return err
}

// notePassingReaders is noteReaders for a setting that a later step has put back. The next step
// that touched a reader has its pods as they were then.
func (u *undo) notePassingReaders(ctx context.Context, entry *ledger.Entry, back ledger.PutBack) error {
	var between, afterwards []*ledger.Entry
	for _, e := range u.since(entry) {
		if journal.CompareKeys(e.Key, back.To) < 0 {
			between = append(between, e)
		} else {
			afterwards = append(afterwards, e)
		}
	}
	readers := u.readers(ctx, between, []journal.Change{{Object: back.Object}})
	then := slices.DeleteFunc(ledger.Baselines(afterwards), func(b workload.Baseline) bool { return !slices.Contains(readers, b.Workload) })
	if key := refresherOf(entry); len(then) > 0 && u.txn.Ledger.Known(key) == nil {
		u.txn.Record(journal.Record{Type: journal.Surveyed, StepKey: key, Baselines: then})
	}
	return u.survey(ctx, entry, readers)
}

// noteStale remembers a step whose readers, in this process or an earlier one, may have to be replaced.
func (u *undo) noteStale(ctx context.Context, entry *ledger.Entry) error {
	for _, back := range u.debt.PutBack {
		if back.From != entry.Key || !workload.IsSetting(back.Object.Resource, back.Path) {
			continue
		}
		if err := u.notePassingReaders(ctx, entry, back); err != nil {
			return err
		}
	}
	if entry.UndoneBy == "" && u.txn.Ledger.Known(refresherOf(entry)) != nil {
		u.stale = append(u.stale, entry)
	}
	return nil
}

// refresh replaces the pods that still have the run's settings. It goes back through the steps
// that replaced them, each with its precautions. It fails only if the whole pass must end.
func (u *undo) refresh(ctx context.Context) error {
	stale := u.stale
	u.stale = nil
	for _, entry := range stale {
		failed := map[cluster.Key]bool{}
		for _, replacer := range slices.Backward(u.since(entry)) {
			r := u.refreshment(entry, replacer, failed)
			if u.stop != nil || len(r.before) == 0 || u.txn.holdsNow(ctx, r.nonePending) {
				continue
			}
			err := u.replace(ctx, r, replacer)
			if u.pass.halts(err) {
				return err
			}
			if err != nil {
				u.strays = append(u.strays, r.leftovers(ctx, u.txn.world, err)...)
				r.giveUp(failed)
			}
		}
	}
	return nil
}

// replace carries a refreshment out, and lifts the measures that it took for that.
func (u *undo) replace(ctx context.Context, r refreshment, replacer *ledger.Entry) error {
	todo := len(u.todo)
	if err := u.shelter(ctx, replacer); err != nil {
		return err
	}
	task := &spec.Task{Key: refresherOf(r.setter), Name: "Replace the pods that have the values of step " + r.setter.Key, Kind: "restart"}
	_, err := u.newWalk(text.ParseDuration(replacer.Timeout)).carryOut(task, func(ctx context.Context, l *loop) (map[string]any, error) {
		return nil, r.carryOut(ctx, l)
	})
	if u.pass.halts(err) {
		return err
	}
	return cmp.Or(u.sweepDown(ctx, todo), err)
}
