package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

const changedSince = "somebody else has changed it since"

// revert inverts one step's changes, last first: the updates together, and what
// creates or deletes one by one. It does all that it can, and fails if anything
// is left.
func (b *rollback) revert(ctx context.Context, r *stepRun, changes []journal.Change) error {
	var updates []journal.Change
	var failures []error
	for _, c := range slices.Backward(changes) {
		if c.Op == journal.Update {
			updates = append(updates, c)
			continue
		}
		err := b.revertUpdates(ctx, r, updates)
		if updates, failures = nil, append(failures, err); !b.halted(err) && !b.byName[c.Object.Key()].undid(c.Step, nil) {
			if err = b.revertWhole(ctx, r, c); err != nil {
				b.why[spot{object: c.Object.Key()}], failures = err.Error(), append(failures, fmt.Errorf("%s: %w", c.Object, err))
			}
		}
		if b.halted(err) {
			return err
		}
	}
	return errors.Join(append(failures, b.revertUpdates(ctx, r, updates))...)
}

// current returns the object that a change was made to as it is known now: a
// rollback that has created it again gave it another UID.
func (b *rollback) current(c journal.Change) cluster.Ref {
	for _, w := range slices.Backward(b.byName[c.Object.Key()].writes) {
		if w.Undo && w.Op == journal.Create {
			return w.Object
		}
	}
	return c.Object
}

// due returns the fields of a change that are still ours to undo. Where the run
// has itself put a field back, as with a cordon and an uncordon, and the later
// step was not undone, the value there is somebody else's.
func (b *rollback) due(c journal.Change) []change.Field {
	t := b.byName[c.Object.Key()]
	net := t.net()
	return slices.DeleteFunc(slices.Clone(c.Fields), func(f change.Field) bool {
		if t.undid(c.Step, f.Path) {
			return true
		}
		for _, w := range slices.Backward(t.writes) {
			if i := slices.IndexFunc(w.Fields, func(g change.Field) bool { return slices.Equal(f.Path, g.Path) }); i >= 0 && w.Op == journal.Update {
				return !hasPath(net, f.Path) && !change.Equal(w.Fields[i].After, f.After)
			}
		}
		return false
	})
}

func (b *rollback) revertUpdates(ctx context.Context, r *stepRun, updates []journal.Change) error {
	needy, err := workload.Survey(ctx, r.reader, b.unrestored)
	if err != nil || len(updates) == 0 {
		return err
	}
	var mu sync.Mutex
	left := make([]map[string]string, len(updates))
	edits := make([]step.Edit, len(updates))
	for i, c := range updates {
		fields := b.due(c)
		edits[i] = step.Edit{Ref: b.current(c), Named: true, Loose: true, Reactions: restoring(c, r.entry.baselines), Mutate: func(object map[string]any) error {
			reasons := map[string]string{}
			undoable := slices.DeleteFunc(slices.Clone(fields), func(f change.Field) bool {
				if needer := neededBy(needy, object, f); needer != nil {
					reasons[f.Path.String()] = fmt.Sprintf("it was kept, because %s still needs it", needer.Ref)
				}
				return reasons[f.Path.String()] != ""
			})
			for _, f := range change.Undo(object, undoable) {
				reasons[f.Path.String()] = ""
			}
			mu.Lock()
			defer mu.Unlock()
			left[i] = reasons
			return nil
		}}
	}
	attempts, err := r.edit(ctx, edits)
	var faults []string
	for i, a := range attempts {
		if a.err != nil && !errors.Is(a.err, errVanished) {
			b.why[spot{object: a.Ref.Key()}], faults = "undoing it failed: "+a.err.Error(), append(faults, fmt.Sprintf("%s: %v", a.Ref, a.err))
		}
		for _, path := range slices.Sorted(maps.Keys(left[i])) {
			reason := left[i][path]
			if b.why[spot{a.Ref.Key(), path}] = reason; reason == "" {
				reason = changedSince
			}
			faults = append(faults, fmt.Sprintf("%s: %s: %s", a.Ref, path, reason))
		}
	}
	if err == nil && faults != nil {
		err = errors.New(text.Fold(faults, "\n"))
	}
	return err
}

// neededBy returns a workload that would lose a node if this label of it were undone.
func neededBy(workloads []*workload.Workload, object map[string]any, f change.Field) *workload.Workload {
	if len(workloads) == 0 || object["kind"] != cluster.Nodes.Kind || !f.Path.Under(change.Keys("metadata", "labels")) || !change.Equal(f.Path.Get(object), f.After) {
		return nil
	}
	whole := &cluster.Object{Object: object}
	is := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: whole.GetName(), Labels: whole.GetLabels()}}
	was, key := is.DeepCopy(), f.Path[len(f.Path)-1].Name
	if delete(was.Labels, key); f.Before != nil {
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
		effects := []cluster.Reaction{}
		for _, b := range baselines {
			effects = append(effects, cluster.Reaction{Workload: b.Workload, Placement: *b.Placement})
		}
		return effects
	}
}
