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

// Undo inverts neighbouring updates together, and what creates or deletes one by one.
func (objects) Undo(ctx context.Context, s *Step, u *Undoing, changes []journal.Change) error {
	if changes[0].Consumed {
		return withdraw(ctx, s, u, changes)
	}
	if changes[0].Op == journal.Update {
		return revert(ctx, s, u, changes)
	}
	return u.Each(s, changes, func(c journal.Change) error {
		if c.Op == journal.Create {
			return uncreate(ctx, s, c)
		}
		return recreate(ctx, s, c)
	})
}

// Reinstate is the work of one edit that puts back values which the server once stored.
func Reinstate(edit Edit) Work {
	return func(ctx context.Context, s *Step) error {
		writes, err := reinstate(ctx, s, edit)
		return cmp.Or(err, writes[0].err)
	}
}

// reinstate makes each edit that it can. Their values need no respelling, and what
// an undo has not achieved is found when all is read again.
func reinstate(ctx context.Context, s *Step, edits ...Edit) ([]*write, error) {
	writes := make([]*write, len(edits))
	for i, edit := range edits {
		writes[i] = &write{
			Edit:         edit,
			respell:      func(_, _ map[string]any) error { return nil },
			toldToRemove: func(change.Path) bool { return false },
		}
	}
	err := commitWrites(ctx, s, writes, s.noteNewcomers)
	return writes, cmp.Or(err, ctx.Err())
}

// noteNewcomers records the workloads whose pods have come since the step, and which a taint
// that is put back will delete. The undo then owes them their pods.
func (s *Step) noteNewcomers(ctx context.Context, _ []*write, doomed []doom) error {
	var pods []*corev1.Pod
	for _, d := range doomed {
		// An older pod was Pending before the step, and a DaemonSet had none there.
		if d.pod.CreationTimestamp.After(s.Entry.StartedAt) && !workload.Daemon(d.pod) {
			pods = append(pods, d.pod)
		}
	}
	refs, err := workload.Behind(ctx, s.Reader, pods)
	if err != nil {
		return err
	}
	_, err = s.Affects(ctx, slices.DeleteFunc(refs, func(ref cluster.Ref) bool { return s.Ledger.FirstToAffect(ref) != "" }))
	return err
}

// current returns the object that a change was made to as it is known now: an undo
// that has created it again gave it another UID.
func current(l *ledger.Ledger, c journal.Change) cluster.Ref {
	for _, w := range slices.Backward(l.Trail(c.Object).Writes) {
		if w.IsRecreation() {
			return w.Object
		}
	}
	return c.Object
}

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

func revert(ctx context.Context, s *Step, u *Undoing, updates []journal.Change) error {
	needy, err := workload.Survey(ctx, s.Reader, u.Unrestored)
	if err != nil {
		return err
	}
	kept := make([][]keptField, len(updates))
	edits := make([]Edit, len(updates))
	for i, c := range updates {
		fields := stillOurs(s.Ledger.Trail(c.Object), c)
		edits[i] = Edit{Ref: current(s.Ledger, c), Named: true, Loose: true, Reactions: restoring(c, s.Entry.Baselines)}
		edits[i].Mutate = func(object map[string]any) error {
			kept[i] = revertFields(object, fields, needy)
			return nil
		}
	}
	writes, err := reinstate(ctx, s, edits...)
	var faults []string
	for i, w := range writes {
		if failure := cmp.Or(w.err, err); failure != nil && !errors.Is(failure, ErrVanished) {
			u.Leave(w.Ref, nil, "undoing it failed: "+failure.Error())
			faults = append(faults, fmt.Sprintf("%s: %v", w.Ref, failure))
		}
		for _, f := range kept[i] {
			u.Leave(w.Ref, f.path, f.reason)
			faults = append(faults, fmt.Sprintf("%s: %s: %s", w.Ref, f.path, cmp.Or(f.reason, ChangedSince)))
		}
	}
	if err == nil && faults != nil {
		return errors.New(text.Fold(faults, "\n"))
	}
	return err
}

// revertFields gives the fields their old values, except those that it returns.
func revertFields(object map[string]any, fields []change.Field, needy []*workload.Workload) (kept []keptField) {
	var undoable []change.Field
	for _, f := range fields {
		if needer := neededBy(needy, object, f); needer != nil {
			kept = append(kept, keptField{f.Path, fmt.Sprintf("it was kept, because %s still needs it", needer.Ref)})
		} else {
			undoable = append(undoable, f)
		}
	}
	for _, f := range change.Undo(object, undoable) {
		kept = append(kept, keptField{path: f.Path})
	}
	return kept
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
	if !c.Object.IsCustom() || !slices.ContainsFunc(c.Fields, isPlacement) {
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
