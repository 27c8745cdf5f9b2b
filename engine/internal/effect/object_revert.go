package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// stillOurs returns the fields of a change that are still ours to undo. Where the run
// has itself put a field back, as with a cordon and an uncordon, and the later step
// was not undone, the value there is somebody else's.
func stillOurs(t *ledger.Trail, c journal.Change) []change.Field {
	net := t.Net()
	return slices.DeleteFunc(slices.Clone(c.Fields), func(f change.Field) bool {
		if t.Undid(c.Step, f.Path) {
			return true
		}
		for _, w := range slices.Backward(t.Writes) {
			i := slices.IndexFunc(w.Fields, func(g change.Field) bool { return slices.Equal(f.Path, g.Path) })
			if i >= 0 && w.Op == journal.Update {
				return !change.Has(net, f.Path) && !change.Equal(w.Fields[i].After, f.After)
			}
		}
		return false
	})
}

// A keptField is one that an undo leaves. Without a reason, somebody has changed it.
type keptField struct {
	path   change.Path
	reason string
}

// A reversal is the undoing of one update.
type reversal struct {
	*write
	fields []change.Field
	kept   []keptField
	// unwritten holds the fields that did not have the run's value.
	unwritten []change.Field
}

func revert(ctx context.Context, s *Step, u *Undoing, updates []journal.Change) error {
	needy, err := workload.Survey(ctx, s.Reader, u.Unrestored)
	if err != nil {
		return err
	}
	reversals := make([]*reversal, len(updates))
	for i, c := range updates {
		r := &reversal{fields: stillOurs(s.Ledger.Trail(c.Object), c)}
		r.write = restoration(Edit{
			Ref: current(s.Ledger, c), Named: true, Loose: true, Reactions: restoring(c, s.Entry.Baselines),
			Steers: c.Steers, Documents: change.Documents(c.Fields),
			Mutate: func(object map[string]any) error {
				r.revertFields(object, needy)
				return nil
			},
		})
		reversals[i] = r
	}
	err = commitReversals(ctx, s, reversals)
	var faults []string
	for _, r := range reversals {
		faults = append(faults, r.faults(ctx, s, u, err)...)
	}
	if err == nil && faults != nil {
		return errors.New(text.Fold(faults, "\n"))
	}
	return err
}

// commitReversals tries once more where another run's undo has created the object again.
func commitReversals(ctx context.Context, s *Step, reversals []*reversal) error {
	var writes, again []*write
	for _, r := range reversals {
		writes = append(writes, r.write)
	}
	if err := reinstate(ctx, s, writes...); err != nil {
		return err
	}
	for _, w := range writes {
		if !errors.Is(w.err, ErrVanished) {
			continue
		}
		live, err := s.revived(ctx, w.Ref, w.before)
		if err != nil {
			return err
		}
		if live != nil {
			w.Ref.UID, w.err = live.GetUID(), nil
			again = append(again, w)
		}
	}
	return reinstate(ctx, s, again...)
}

// faults tells u what is left, and returns the same in words. What seems undone is not while
// a later run's rollback would bring it back.
func (r *reversal) faults(ctx context.Context, s *Step, u *Undoing, shared error) (faults []string) {
	failure := cmp.Or(r.err, shared)
	switch {
	case errors.Is(failure, ErrVanished):
		failure = s.checkWayClear(ctx, r.Ref, nil)
	case failure == nil && r.kept == nil && r.unwritten != nil:
		failure = s.checkWayClear(ctx, r.Ref, r.unwritten)
	}
	if failure != nil {
		u.Leave(r.Ref, nil, "undoing it failed: "+failure.Error())
		faults = append(faults, fmt.Sprintf("%s: %v", r.Ref, failure))
	}
	for _, f := range r.kept {
		u.Leave(r.Ref, f.path, f.reason)
		faults = append(faults, fmt.Sprintf("%s: %s: %s", r.Ref, f.path, cmp.Or(f.reason, ChangedSince)))
	}
	return faults
}

// revertFields gives the fields their old values, except those that it has to keep.
func (r *reversal) revertFields(object map[string]any, needy []*workload.Workload) {
	r.kept, r.unwritten = nil, nil
	var undoable []change.Field
	for _, f := range r.fields {
		needer, barred := neededBy(needy, object, f), barredField(r.Ref.Resource, object, r.fields, f)
		switch {
		case f.IsUndone(f.Path.Get(object)):
			undoable, r.unwritten = append(undoable, f), append(r.unwritten, f)
		case needer != nil:
			r.kept = append(r.kept, keptField{f.Path, fmt.Sprintf("it was kept, because %s still needs it", needer.Ref)})
		case barred != "":
			r.kept = append(r.kept, keptField{f.Path, "it was left, because " + barred})
		default:
			undoable = append(undoable, f)
		}
	}
	for _, f := range change.Undo(object, undoable) {
		r.kept = append(r.kept, keptField{path: f.Path})
	}
}

// neededBy returns a workload that would lose a node if this label of it were undone.
func neededBy(workloads []*workload.Workload, object map[string]any, f change.Field) *workload.Workload {
	isNodeLabel := object["kind"] == cluster.Nodes.Kind && f.Path.Under(change.Keys("metadata", "labels"))
	if len(workloads) == 0 || !isNodeLabel || !change.Equal(f.Path.Get(object), f.After) {
		return nil
	}
	whole := &cluster.Object{Object: object}
	is := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: whole.GetName(), Labels: whole.GetLabels()}}
	was, key := is.DeepCopy(), f.Path[len(f.Path)-1].Name
	delete(was.Labels, key)
	if f.Before != nil {
		metav1.SetMetaDataLabel(&was.ObjectMeta, key, fmt.Sprint(f.Before))
	}
	for _, w := range workloads {
		if schedule.Selects(&w.Template.Spec, is) && !schedule.Selects(&w.Template.Spec, was) {
			return w
		}
	}
	return nil
}

// restoring foresees that an operator will give the workloads their baselines back.
func restoring(c journal.Change, baselines []workload.Baseline) func(_, _ map[string]any) []cluster.Reaction {
	isPlacement := func(f change.Field) bool {
		return slices.ContainsFunc(f.Path, func(s change.Segment) bool { return slices.Contains(placement.FieldNames, s.Name) })
	}
	if !c.HasOperator() || !slices.ContainsFunc(change.Parts(c.Fields), isPlacement) {
		return nil
	}
	return func(_, _ map[string]any) []cluster.Reaction {
		reactions := []cluster.Reaction{}
		for _, b := range baselines {
			reactions = append(reactions, cluster.Reaction{Workload: b.Workload, Placement: *b.Placement})
		}
		return reactions
	}
}
