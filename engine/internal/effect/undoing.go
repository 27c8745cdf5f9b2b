package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// ChangedSince is why an undo leaves a field that no longer has the run's value.
const ChangedSince = "somebody else has changed it since"

// An Undoing is what the steps of one undo tell each other, and the check at its end.
type Undoing struct {
	// Unrestored holds the workloads whose placement could not be taken back.
	Unrestored []cluster.Ref

	why map[spot]string
}

// A spot is a field of an object, or with no path the object itself.
type spot struct {
	object cluster.Key
	path   string
}

// Leave notes why a field is not undone; with no path, why nothing of the object is.
func (u *Undoing) Leave(object cluster.Ref, path change.Path, why string) {
	if u.why == nil {
		u.why = map[spot]string{}
	}
	u.why[spot{object.Key(), path.String()}] = why
}

// WhyLeft returns what Leave was told, or "".
func (u *Undoing) WhyLeft(object cluster.Ref, path change.Path) string {
	return u.why[spot{object.Key(), path.String()}]
}

// Blocked reports whether a part of a change was left for another reason than ChangedSince.
func (u *Undoing) Blocked(c journal.Change) bool {
	return u.WhyLeft(c.Object, nil) != "" || slices.ContainsFunc(c.Fields, func(f change.Field) bool { return u.WhyLeft(c.Object, f.Path) != "" })
}

// Each undoes those of the changes that still stand, one after the other. It is the
// Undo of an effect whose deeds are taken back whole.
func (u *Undoing) Each(s *Step, changes []journal.Change, undo func(journal.Change) error) error {
	var failures []error
	for _, c := range changes {
		if s.Ledger.Trail(c.Object).Undid(c.Step, nil) {
			continue
		}
		err := undo(c)
		if s.Halts(err) {
			return err
		}
		if err != nil {
			u.Leave(c.Object, nil, err.Error())
			failures = append(failures, about(c.Object, err))
		}
	}
	return errors.Join(failures...)
}

// about names the object of an error that does not begin with it.
func about(object cluster.Ref, err error) error {
	if strings.HasPrefix(err.Error(), object.String()+":") {
		return err
	}
	return fmt.Errorf("%s: %w", object, err)
}

// NotUndone returns the leftover for a write that stands whole.
func (u *Undoing) NotUndone(t *ledger.Trail, w ledger.Write) journal.Leftover {
	return Leftover(t.Ref, nil, theRunDid(w.Op)+"; "+cmp.Or(u.WhyLeft(t.Ref, nil), "that was not undone"))
}

// Leftover says that a field, or without one the whole object, is not as it was.
func Leftover(object cluster.Ref, f *change.Field, reason string) journal.Leftover {
	left := journal.Leftover{Object: object, Field: f, Reason: reason}
	switch {
	case f == nil:
		left.Remedy = "mend the cause and roll back again, or settle it by hand"
	case f.Before == nil:
		left.Remedy = "if it should not stay, remove it by hand"
	default:
		left.Remedy = fmt.Sprintf("if it should not stay, set it to %s by hand", Show(object, f.Path, f.Before))
	}
	return left
}

func theRunDid(op journal.Op) string { return "the run " + effects[op].done + " it" }

// Standing lists, from the journal alone, every change of the run that has not been undone.
func Standing(l *ledger.Ledger, remedy string) []journal.Leftover {
	return StandingOf(l, ledger.WholeRun.Holds, remedy)
}

// StandingOf is Standing for some of the steps.
func StandingOf(l *ledger.Ledger, wanted func(key string) bool, remedy string) (all []journal.Leftover) {
	add := func(object cluster.Ref, f *change.Field, reason string) {
		all = append(all, journal.Leftover{Object: object, Field: f, Reason: reason, Remedy: remedy})
	}
	for _, t := range l.TrailsOf(wanted) {
		for _, w := range t.Wholes() {
			add(t.Ref, nil, theRunDid(w.Op))
		}
		for _, f := range t.Net() {
			add(t.Ref, &f, howItStands(t, f.Path))
		}
	}
	const unsure = "a write to it was begun, and may or may not have been stored"
	for _, intent := range l.Open() {
		switch {
		case !wanted(intent.Step):
		case intent.Op == journal.Update:
			for _, f := range intent.Fields {
				add(intent.Object, &f, unsure)
			}
		case len(intent.Fields) > 0:
			add(intent.Object, nil, unsure)
		}
	}
	return append(all, StandingActions(l, wanted, remedy)...)
}

// StandingActions is the part of StandingOf that lists actions.
func StandingActions(l *ledger.Ledger, wanted func(key string) bool, remedy string) (all []journal.Leftover) {
	for _, e := range l.Steps {
		if l.Stands(e) && !journal.KeyHas(e.Key, journal.UndoPart) && wanted(e.Key) {
			all = append(all, journal.Leftover{Object: e.Action.Object, Step: e.Key, Reason: account(e.Action), Remedy: remedy})
		}
	}
	return all
}

func account(a *journal.Action) string {
	switch a.State {
	case journal.ActionBegun:
		return fmt.Sprintf("step %s began %s, and its outcome is unknown", a.Step, a.What)
	case journal.ActionFailed:
		return fmt.Sprintf("step %s ran %s, which failed and may have done a part of its work", a.Step, a.What)
	}
	return fmt.Sprintf("step %s ran %s", a.Step, a.What)
}

// AsFound brings the fields that Standing has listed up to date with the cluster, if that can be read.
func AsFound(ctx context.Context, run *Run, all []journal.Leftover) []journal.Leftover {
	all = slices.Clone(all)
	var supposed []*journal.Leftover
	for i, left := range all {
		if left.Field != nil && left.Reason == theRunDid(journal.Update) {
			supposed = append(supposed, &all[i])
		}
	}
	refs := cluster.RefsOf(supposed, func(left *journal.Leftover) cluster.Ref { return left.Object })
	objects, err := cluster.GetAll(ctx, run.Aside, refs, cluster.NoStatus)
	if err != nil {
		return all
	}
	for i, left := range supposed {
		if objects[i] == nil {
			left.Field, left.Reason = nil, left.Reason+", and it has been deleted since"
			continue
		}
		found := *left.Field
		found.After = found.Path.Get(objects[i].Object)
		if !change.Equal(found.After, left.Field.After) {
			left.Field, left.Reason = &found, left.Reason+", and "+ChangedSince
		}
	}
	return all
}
