package effect

import (
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/release"
)

// Undo goes back to the revision that an upgrade started from, unless that would lose
// somebody's work.
func (upgrades) Undo(ctx context.Context, s *Step, u *Undoing, changes []journal.Change) error {
	return u.Each(s, changes, func(made journal.Change) error {
		intent := journal.Change{
			Step: made.Step, Op: journal.Upgrade, Object: made.Object, Undo: true,
			Release: &journal.Release{From: made.Release.From, Chart: made.Release.Chart},
		}
		for _, f := range made.Fields {
			intent.Fields = append(intent.Fields, f.Reversed())
		}
		var err error
		if intent.Objects, err = s.listUnrendered(ctx, u, made.Objects); err != nil {
			return err
		}
		return revise(ctx, s, intent, func(ctx context.Context, helm Releases) (int, error) {
			return helm.Undo(ctx, releaseOf(made), made.Release.From, s.mark(made.Step))
		})
	})
}

// listUnrendered says what Helm does to each object on the way back from an upgrade. It
// fails if Helm would delete one that others have put their work in, or that a kept object needs.
func (s *Step) listUnrendered(ctx context.Context, u *Undoing, made []journal.Rendered) (back []journal.Rendered, _ error) {
	var created []cluster.Ref
	for _, r := range made {
		switch r.Op {
		case journal.Create:
			created = append(created, r.Object)
		case journal.Delete:
			r.Object.UID = ""
			back = append(back, journal.Rendered{Op: journal.Create, Object: r.Object})
		default:
			if r.Irreversible != "" {
				return nil, fmt.Errorf("no Helm rollback can take %s back: %s. Upgrade the release by hand to the old values, except for that", r.Object, r.Irreversible)
			}
			back = append(back, r)
		}
	}
	var going []standee
	for _, ref := range created {
		live, err := cluster.Get(ctx, s.Aside, ref)
		if err != nil && !s.Aside.Excuses(err) {
			return nil, err
		}
		if live == nil || release.Kept(live) {
			continue
		}
		if err := s.checkDisposable(ctx, ref, live, created); err != nil {
			return nil, fmt.Errorf("going back would delete %s; %w. Delete it, or annotate it with helm.sh/resource-policy=keep", ref, err)
		}
		back, going = append(back, journal.Rendered{Op: journal.Delete, Object: ref}), append(going, standee{ref, live})
	}
	return back, s.checkUnneeded(ctx, u, going)
}

func (s *Step) checkUnneeded(ctx context.Context, u *Undoing, going []standee) error {
	if going == nil {
		return nil
	}
	needed, err := findNeeders(ctx, s.Run, u, going)
	if err != nil {
		return err
	}
	for _, object := range going {
		if err := needed.check(object.ref); err != nil {
			return fmt.Errorf("going back would delete %s; %w", object.ref, err)
		}
	}
	return nil
}

func (s *Step) checkDisposable(ctx context.Context, ref cluster.Ref, live *cluster.Object, goingToo []cluster.Ref) error {
	if foreign := foreignFields(s.Ledger.Trail(ref), live); foreign != nil {
		return editedSince(live, foreign[0])
	}
	return checkEmpty(ctx, s.Run, ref, goingToo)
}

// foreignFields returns those of a release's object that neither Helm nor the run has set.
// Metadata does not count, since controllers add to that.
func foreignFields(t *ledger.Trail, live *cluster.Object) (paths []change.Path) {
	helm := release.Managers(live)
	for _, f := range change.Diff(nil, live.Object) {
		rendered := slices.ContainsFunc(change.Managers(live, f.Path), func(m string) bool { return slices.Contains(helm, m) })
		if !rendered && f.Path[0].Name != "metadata" && setByOthers(t, live, f.Path) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

func (upgrades) Remains(ctx context.Context, run *Run, u *Undoing, trails []*ledger.Trail) (all []journal.Leftover, _ error) {
	for _, t := range trails {
		for _, w := range t.Wholes() {
			later, err := run.inTheWay(ctx, t.Ref, nil)
			if err != nil {
				return nil, err
			}
			all = append(all, later.blame(run, u.NotUndone(t, w)))
		}
		for _, r := range createdOrDeleted(t) {
			left, err := renderedRemains(ctx, run, r)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t.Ref, err)
			}
			all = append(all, left...)
		}
	}
	return all, nil
}

// createdOrDeleted returns, once each, the objects that a release's upgrades created or deleted.
func createdOrDeleted(t *ledger.Trail) (all []journal.Rendered) {
	seen := map[cluster.Ref]bool{}
	for _, w := range t.Writes {
		for _, r := range w.Objects {
			if !w.Undo && r.Op != journal.Update && !seen[r.Object] {
				seen[r.Object] = true
				all = append(all, r)
			}
		}
	}
	return all
}

// renderedRemains lists what no Helm rollback takes back: what a deleted object held beyond
// its manifest, and a created one whose resource policy keeps it.
func renderedRemains(ctx context.Context, run *Run, r journal.Rendered) (all []journal.Leftover, _ error) {
	live, err := cluster.Get(ctx, run.Aside, r.Object)
	if err != nil && !run.Aside.Excuses(err) {
		return nil, err
	}
	staying := live != nil && live.GetDeletionTimestamp() == nil
	if r.Op == journal.Create && staying && release.Kept(live) {
		return []journal.Leftover{{
			Object: r.Object, Reason: "Helm created it for the run, and keeps it because of its resource policy", Remedy: "if it should not stay, delete it by hand",
		}}, nil
	}
	if r.Op == journal.Create || staying && live.GetUID() == r.Object.UID {
		return nil, nil
	}
	all = contentsLost(run.Ledger, r.Object, r.Irreversible)
	for _, field := range r.Foreign {
		path, err := change.ParsePath(field)
		if err != nil || path.Get(fieldsOf(live)) == nil {
			all = append(all, journal.Leftover{
				Object: r.Object, Reason: fmt.Sprintf("somebody had set %s, which went with it when Helm deleted it", field), Remedy: "set that again by hand",
			})
		}
	}
	return all, nil
}
