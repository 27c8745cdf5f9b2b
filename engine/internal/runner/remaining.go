package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

func leftover(object cluster.Ref, f *change.Field, reason string) journal.Leftover {
	remedy := "mend the cause and roll back again, or settle it by hand"
	if f != nil {
		remedy = fmt.Sprintf("if it should not stay, set it to %s by hand", show(object, f.Path, f.Before))
		if f.Before == nil {
			remedy = "if it should not stay, remove it by hand"
		}
	}
	return journal.Leftover{Object: object, Field: f, Reason: reason, Remedy: remedy}
}

// wholes returns the creations, deletions and upgrades that have not been undone.
func (t *trail) wholes() []journal.Change {
	var standing []journal.Change
	for _, w := range t.writes {
		if w.Op != journal.Update && !w.Undo && !t.undid(w.Step, nil) && w.Generated == "" {
			standing = append(slices.DeleteFunc(standing, func(c journal.Change) bool { return c.Step == w.Step }), w)
		}
	}
	// Created and deleted again comes to nothing.
	if n := len(standing); n > 0 && standing[0].Op == journal.Create && standing[n-1].Op == journal.Delete {
		return nil
	}
	return standing
}

var standingWords = map[journal.Op]string{
	journal.Create: "the run created it", journal.Delete: "the run deleted it", journal.Upgrade: "the run upgraded it",
}

// standing lists, from the journal alone, every change that has not been undone.
func (l *ledger) standing(remedy string) (all []journal.Leftover) {
	for _, t := range l.trails {
		for _, w := range t.wholes() {
			all = append(all, journal.Leftover{Object: t.ref, Reason: standingWords[w.Op], Remedy: remedy})
		}
		for _, f := range t.net() {
			all = append(all, journal.Leftover{Object: t.ref, Field: &f, Reason: "the run changed it", Remedy: remedy})
		}
	}
	const unsure = "a write to it was begun, and may or may not have been stored"
	for _, c := range l.openIntents() {
		if c.Op != journal.Update {
			all = append(all, journal.Leftover{Object: c.Object, Reason: unsure, Remedy: remedy})
			continue
		}
		for _, f := range c.Fields {
			all = append(all, journal.Leftover{Object: c.Object, Field: &f, Reason: unsure, Remedy: remedy})
		}
	}
	return all
}

// remaining reads everything that the run has written again, and lists what is
// not as it was before. It trusts the cluster, not the undo steps' own account.
func (b *rollback) remaining(ctx context.Context) ([]journal.Leftover, error) {
	objects, err := b.readTrails(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("checking the rollback: %w", err))
	}
	var all []journal.Leftover
	for _, t := range b.trails {
		live, failure := t.own(objects[t]), b.why[spot{object: t.ref.Key()}]
		lost, err := b.lostDependents(ctx, t)
		if err != nil {
			return nil, fmt.Errorf("checking the rollback: %w", err)
		}
		if all = append(append(all, t.existence(live, failure)...), lost...); live == nil {
			all = append(all, t.inherited(objects[t])...)
			continue
		}
		for _, f := range t.undoneInVain(live) {
			all = append(all, leftover(t.ref, &f, "it was undone, and then set again by "+b.culprit(ctx, t.ref, f.Path, len(all))))
		}
		for _, f := range t.net() {
			value, reason := f.Path.Get(live.Object), cmp.Or(b.why[spot{t.ref.Key(), f.Path.String()}], failure)
			if f.IsUndone(value) || t.onlyRestored(f.Path) {
				continue
			}
			if reason == "" {
				reason = "it was left, because it was changed since by " + b.culprit(ctx, t.ref, f.Path, len(all))
			}
			f.After = value
			all = append(all, leftover(t.ref, &f, reason))
		}
	}
	return append(all, b.strays...), nil
}

// existence lists how an object's being there, or not, differs from before the run.
func (t *trail) existence(live *cluster.Object, failure string) (all []journal.Leftover) {
	for _, w := range t.wholes() {
		if w.Op != journal.Create || live != nil {
			all = append(all, leftover(t.ref, nil, standingWords[w.Op]+"; "+cmp.Or(failure, "that was not undone")))
		}
	}
	created := t.writes[0].Op == journal.Create
	recreated := slices.ContainsFunc(t.writes, func(w journal.Change) bool { return w.Op == journal.Create && w.Undo })
	switch {
	case all != nil:
	case created && live != nil:
		all = append(all, leftover(t.ref, nil, fmt.Sprintf("the run created it; it is being deleted, but is held by the finalizers %v", live.GetFinalizers())))
	case !created && recreated && (live == nil || live.GetDeletionTimestamp() != nil):
		all = append(all, journal.Leftover{Object: t.ref, Reason: "the rollback created it again, and it has been deleted since", Remedy: "find out what deletes it, and create it by hand"})
	}
	if !created && slices.Contains(cluster.Holders, t.ref.Resource) && slices.ContainsFunc(t.writes, isDeletion) {
		all = append(all, journal.Leftover{Object: t.ref, Reason: "what it held when the run deleted it cannot be brought back", Remedy: "restore that from a backup"})
	}
	return all
}

// inherited lists what of the run lives on in another object of the same name, such
// as one that was restored from a copy.
func (t *trail) inherited(successor *cluster.Object) (all []journal.Leftover) {
	const anew = "the object has been deleted and created again since"
	if successor == nil || slices.ContainsFunc(t.writes, isDeletion) {
		return nil
	}
	if t.writes[0].Op == journal.Create {
		return []journal.Leftover{{Object: t.ref, Reason: "the run created it, but " + anew, Remedy: "if it should not stay, delete it by hand"}}
	}
	for _, f := range t.net() {
		if f.After != nil && change.Equal(f.Path.Get(successor.Object), f.After) {
			all = append(all, leftover(t.ref, &f, "it has the run's value, but "+anew))
		}
	}
	return all
}

func isDeletion(w journal.Change) bool { return w.Op == journal.Delete && !w.Undo }

// onlyRestored reports whether only the rollback wrote a field: it restored what
// an operator had changed, or admission added something to one of its writes.
func (t *trail) onlyRestored(path change.Path) bool {
	return !slices.ContainsFunc(t.writes, func(w journal.Change) bool { return !w.Undo && hasPath(w.Fields, path) })
}

// undoneInVain returns the fields that were undone and hold the run's value again.
func (t *trail) undoneInVain(live *cluster.Object) (fields []change.Field) {
	net := t.net()
	for _, w := range t.latest() {
		for _, f := range w.Fields {
			if w.Undo && w.Op == journal.Update && change.Equal(f.Path.Get(live.Object), f.Before) && (!hasPath(net, f.Path) || t.onlyRestored(f.Path)) {
				fields = append(fields, change.Field{Path: f.Path, Before: f.After, After: f.Before})
			}
		}
	}
	return fields
}
