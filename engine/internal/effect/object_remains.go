package effect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// Remains trusts the cluster, not the undo's own account.
func (objects) Remains(ctx context.Context, run *Run, u *Undoing, trails []*ledger.Trail) (all []journal.Leftover, _ error) {
	named, err := run.readTrails(ctx, trails)
	if err != nil {
		return nil, err
	}
	who := &detective{source: run.Aside}
	for i, t := range trails {
		lost, err := lostDependents(ctx, run.Aside, t)
		if err != nil {
			return nil, err
		}
		left, err := remainsOf(ctx, run, who, u, t, named[i])
		if err != nil {
			return nil, err
		}
		all = append(append(all, left...), lost...)
	}
	return withoutConsumed(all, trails, named), nil
}

// remainsOf lists what is left of one trail. Named is what now has its object's name.
func remainsOf(ctx context.Context, run *Run, who *detective, u *Undoing, t *ledger.Trail, named *cluster.Object) ([]journal.Leftover, error) {
	if !slices.ContainsFunc(t.Writes, func(w ledger.Write) bool { return !w.Undo }) && t.Ref.Resource == cluster.Volumes {
		return nil, nil // it was only reserved for its claim
	}
	live, err := run.revived(ctx, t.Ref, named)
	if err != nil {
		return nil, err
	}
	all := existence(u, t, live)
	if live == nil {
		all = append(all, inherited(t, named)...)
	} else {
		all = append(all, fieldsLeft(ctx, who, u, t, live)...)
	}
	all, err = blameLater(ctx, run, t, live, all)
	return append(all, losses(run.Ledger, u, t, live)...), err
}

// blameLater names the later run that is to blame for each leftover. It adds what only seems
// undone, since the rollback of such a run would bring it back.
func blameLater(ctx context.Context, run *Run, t *ledger.Trail, live *cluster.Object, all []journal.Leftover) ([]journal.Leftover, error) {
	var unsure []journal.Leftover
	wholes := t.Wholes()
	if live == nil && all == nil && len(wholes) > 0 {
		unsure = append(unsure, Leftover(t.Ref, nil, ""))
	}
	for _, f := range change.Parts(t.Net()) {
		listed := slices.ContainsFunc(all, func(left journal.Leftover) bool { return left.Field == nil || f.Path.Under(left.Field.Path) })
		if !listed && t.Last().Op != journal.Delete && !onlyRestored(t, f.Path) {
			unsure = append(unsure, Leftover(t.Ref, &f, ""))
		}
	}
	all = append(all, unsure...)
	for i, left := range all {
		fields := t.First().Fields
		if left.Field != nil {
			fields = []change.Field{*left.Field}
		} else if live != nil {
			fields = change.Diff(nil, live.Object)
		}
		later, err := run.inTheWay(ctx, t.Ref, fields)
		if err != nil {
			return nil, err
		}
		all[i] = later.blame(run, left)
	}
	return slices.DeleteFunc(all, func(left journal.Leftover) bool { return left.Reason == "" }), nil
}

// losses lists what a deleted object does not have again, though it may be back.
func losses(l *ledger.Ledger, u *Undoing, t *ledger.Trail, live *cluster.Object) []journal.Leftover {
	i := slices.IndexFunc(t.Writes, ledger.Write.IsDeletion)
	if i < 0 || t.First().Op == journal.Create || t.Ref.Resource == cluster.Nodes {
		return nil
	}
	deletion := t.Writes[i].Change
	if live != nil && slices.ContainsFunc(t.Writes, ledger.Write.IsRecreation) {
		left := unlikeBefore(u, deletion, live)
		// A claim that has its volume again has its data, whatever was feared.
		if left != nil || t.Ref.Resource == cluster.Claims {
			return left
		}
	}
	return contentsLost(l, t.Ref, deletion.Irreversible)
}

// existence lists how an object's being there, or not, differs from before the run.
func existence(u *Undoing, t *ledger.Trail, live *cluster.Object) (all []journal.Leftover) {
	for _, w := range t.Wholes() {
		if w.Op != journal.Create || live != nil {
			all = append(all, u.NotUndone(t, w))
		}
	}
	created := t.First().Op == journal.Create
	recreated := slices.ContainsFunc(t.Writes, ledger.Write.IsRecreation)
	switch {
	case all != nil:
	case created && live != nil:
		all = append(all, Leftover(t.Ref, nil, fmt.Sprintf("the run created it; it is being deleted, but is held by the finalizers %v", live.GetFinalizers())))
	case !created && recreated && (live == nil || live.GetDeletionTimestamp() != nil):
		all = append(all, journal.Leftover{
			Object: t.Ref, Reason: "the rollback created it again, and it has been deleted since", Remedy: "find out what deletes it, and create it by hand",
		})
	}
	return all
}

// contentsLost lists what went with a deleted holder, given why that was irreversible. A journal
// of version 1 does not say whether anything did.
func contentsLost(l *ledger.Ledger, holder cluster.Ref, why string) []journal.Leftover {
	if !slices.Contains(cluster.Holders, holder.Resource) || why == "" && l.Start.Version > 1 {
		return nil
	}
	left := journal.Leftover{Object: holder, Reason: "what it held when the run deleted it cannot be brought back", Remedy: "restore that from a backup"}
	if why != "" {
		left.Reason += " (" + why + ")"
	}
	return []journal.Leftover{left}
}

// inherited lists what of the run lives on in another object of the same name, such
// as one that was restored from a copy.
func inherited(t *ledger.Trail, successor *cluster.Object) (all []journal.Leftover) {
	const anew = "the object has been deleted and created again since"
	if successor == nil || slices.ContainsFunc(t.Writes, ledger.Write.IsDeletion) {
		return nil
	}
	if t.First().Op == journal.Create {
		return []journal.Leftover{{Object: t.Ref, Reason: "the run created it, but " + anew, Remedy: "if it should not stay, delete it by hand"}}
	}
	view, net := change.Open(successor.Object, t.Net())
	for _, f := range net {
		if f.After != nil && change.Equal(f.Path.Get(view), f.After) {
			all = append(all, Leftover(t.Ref, &f, "it has the run's value, but "+anew))
		}
	}
	return all
}

// fieldsLeft lists the fields of a live object that are not as they were before the run.
func fieldsLeft(ctx context.Context, who *detective, u *Undoing, t *ledger.Trail, live *cluster.Object) (all []journal.Leftover) {
	for _, f := range undoneInVain(t, live) {
		all = append(all, Leftover(t.Ref, &f, "it was undone, and then set again by "+who.culprit(ctx, t.Ref, f.Path)))
	}
	view, net := change.Open(live.Object, t.Net())
	for _, f := range net {
		value := f.Path.Get(view)
		if f.IsUndone(value) || onlyRestored(t, f.Path) {
			continue
		}
		reason := cmp.Or(u.WhyLeft(t.Ref, f.Path), u.WhyLeft(t.Ref, nil))
		if reason == "" {
			reason = "it was left, because it was changed since by " + who.culprit(ctx, t.Ref, f.Path)
		}
		f.After = value
		all = append(all, Leftover(t.Ref, &f, reason))
	}
	return all
}

// onlyRestored reports whether only an undo wrote a field: it restored what an
// operator had changed, or admission added something to one of its writes.
func onlyRestored(t *ledger.Trail, path change.Path) bool {
	return !slices.ContainsFunc(t.Writes, func(w ledger.Write) bool {
		return !w.Undo && (change.Has(w.Fields, path) || slices.ContainsFunc(change.Documents(w.Fields), path.Under))
	})
}

// undoneInVain returns the fields that were undone and hold the run's value again.
func undoneInVain(t *ledger.Trail, live *cluster.Object) (fields []change.Field) {
	net := change.Parts(t.Net())
	for _, w := range t.Latest() {
		if !w.Undo || w.Op != journal.Update {
			continue
		}
		view, _ := change.Open(live.Object, w.Asked)
		for _, f := range w.Fields {
			if change.Equal(f.Path.Get(view), f.Before) && (!change.Has(net, f.Path) || onlyRestored(t, f.Path)) {
				fields = append(fields, f.Reversed())
			}
		}
	}
	return fields
}
