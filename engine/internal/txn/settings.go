package txn

import (
	"context"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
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

// noteReaders journals, once settings are back, the pods of the workloads that the run has touched
// since it changed them. A restart in the same namespace counts, since a program may read them
// through the API.
func (u *undo) noteReaders(ctx context.Context, l *loop, changes []journal.Change) error {
	entry := l.step.Entry
	settings := slices.DeleteFunc(slices.Clone(changes), func(c journal.Change) bool {
		return !isSetting(c) || !l.step.Ledger.Trail(c.Object).Undid(c.Step, nil)
	})
	if len(settings) == 0 {
		return nil
	}
	var readers []cluster.Ref
	for _, later := range u.since(entry) {
		for _, ref := range workload.Refs(later.Baselines) {
			restarted := later.Kind == "restart" && slices.ContainsFunc(settings, func(c journal.Change) bool { return concerns(c.Object, ref) })
			if !slices.Contains(readers, ref) && ref.Resource != cluster.Pods && (restarted || u.takesIn(ctx, ref, settings)) {
				readers = append(readers, ref)
			}
		}
	}
	if readers == nil {
		return nil
	}
	u.txn.Needs.Recovery(readers...)
	_, err := l.survey(ctx, u.txn.Ledger.Step(refresherOf(entry)), readers)
	return err
}

// noteStale remembers a step whose readers, in this process or an earlier one, are yet to be replaced.
func (u *undo) noteStale(entry *ledger.Entry) {
	key := refresherOf(entry)
	if _, finished := u.txn.Ledger.Finished(key); entry.UndoneBy == "" && !finished && u.txn.Ledger.Known(key) != nil {
		u.stale = append(u.stale, entry)
	}
}

// refresh replaces the pods that still have the run's settings. It fails only if the whole pass must end.
func (u *undo) refresh(ctx context.Context) error {
	stale := u.stale
	u.stale = nil
	for _, entry := range stale {
		r := u.refreshment(entry)
		if u.txn.holdsNow(ctx, r.nonePending) {
			continue
		}
		task := &spec.Task{Key: refresherOf(entry), Name: "Replace the pods that have the values of step " + entry.Key, Kind: "restart"}
		_, err := u.newWalk(0).carryOut(task, func(ctx context.Context, l *loop) (map[string]any, error) {
			return nil, r.carryOut(ctx, l)
		})
		if u.pass.halts(err) {
			return err
		}
		if err != nil {
			u.strays = append(u.strays, r.leftovers(ctx, u.txn.world, err)...)
		}
	}
	return nil
}
