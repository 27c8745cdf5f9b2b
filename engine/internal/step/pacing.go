package step

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Pacing spreads a step's writes out.
type Pacing struct {
	Batch spec.Batch    `json:"batch" doc:"How many objects to change at a time: a count, or a percentage, which rounds down to at least one. By default, all."`
	Pause time.Duration `json:"pause" doc:"How long to wait between batches. It does not count towards the timeout."`
}

// inBatches calls do for each batch of items. In between, it waits until the last batch's
// damage is mended, and then pauses.
func inBatches[T any](ctx context.Context, r Runner, p Pacing, items []T, do func([]T) error) error {
	size := p.Batch.Of(len(items))
	if size < len(items) {
		r.Paces(size, p.Pause)
	}
	for i, batch := range slices.Collect(slices.Chunk(items, size)) {
		if i > 0 {
			if err := p.rest(ctx, r); err != nil {
				return err
			}
		}
		if err := do(batch); err != nil {
			return err
		}
	}
	return nil
}

func (p Pacing) rest(ctx context.Context, r Runner) error {
	if err := r.Recover(ctx); err != nil || p.Pause == 0 {
		return err
	}
	return r.Pause(ctx, p.Pause)
}

// picks reports whether the target's selector and where hold for an object.
func (t *Target) picks(object *cluster.Object) (bool, error) {
	if t.Selector.Selector != nil && !t.Selector.Matches(labels.Set(object.GetLabels())) {
		return false, nil
	}
	return t.Where.For("object", object.Object)
}

// stillPicked reads the objects again, and drops those that the target no longer picks.
func (t *Target) stillPicked(ctx context.Context, r Runner, objects []found) (picked []found, _ error) {
	now, err := cluster.GetAll(ctx, r, refsOf(objects), detailFor(t.Where))
	if err != nil {
		return nil, err
	}
	touched := r.Touched()
	for i, object := range now {
		ref := objects[i].ref
		if object == nil || object.GetUID() != ref.UID {
			r.Warn("%s was left alone: it has gone", ref)
			continue
		}
		holds, err := t.picks(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
		if holds || slices.Contains(touched, ref) {
			picked = append(picked, found{ref, object})
		} else {
			r.Warn("%s was left alone: it is no longer among the step's targets", ref)
		}
	}
	return picked, nil
}

func refsOf(objects []found) []cluster.Ref {
	return cluster.RefsOf(objects, func(object found) cluster.Ref { return object.ref })
}

// aim puts the objects before the guards. A controller's pods come and go, so no earlier
// list of them could bind the step.
func aim(r Runner, objects []found) error {
	lasting := slices.DeleteFunc(slices.Clone(objects), func(o found) bool { return cluster.GeneratedFrom(o.ref.Resource, o.Object) != "" })
	return r.Aim(refsOf(lasting))
}

// findToEdit returns the target's objects, for a step that changes them.
func (t *Target) findToEdit(ctx context.Context, r Runner) ([]found, error) {
	objects, err := t.search(ctx, search{reader: r, namespace: r.Namespace(), touched: r.Touched(), detail: detailFor(t.Where)})
	if err != nil {
		return nil, err
	}
	return objects, aim(r, objects)
}

// detailFor returns how much of an object to read: only an expression looks at its status.
func detailFor(e spec.Expr) cluster.Detail {
	if e.IsSet() {
		return cluster.WithStatus
	}
	return cluster.NoStatus
}

// edits applies one edit to each of the objects.
func (t *Target) edits(objects []found, edit effect.Edit) []effect.Edit {
	if t.Selector.Selector != nil || t.All || t.Where.IsSet() {
		var evaluating sync.Mutex // writes go out together, and expressions run one at a time
		edit.Detail = detailFor(t.Where)
		edit.Picks = func(object *cluster.Object) (bool, error) {
			evaluating.Lock()
			defer evaluating.Unlock()
			return t.picks(object)
		}
	}
	edits := make([]effect.Edit, len(objects))
	for i, object := range objects {
		edit.Ref, edit.Read, edit.Named = object.ref, object.Object, t.names() != nil
		edits[i] = edit
	}
	return edits
}

// editAll is the whole of a step that makes the same edit to every target.
func (t *Target) editAll(ctx context.Context, r Runner, p Pacing, edit effect.Edit) error {
	objects, err := t.findToEdit(ctx, r)
	if err != nil {
		return err
	}
	return inBatches(ctx, r, p, objects, func(batch []found) error { return r.Do(ctx, effect.Edits(t.edits(batch, edit)...)) })
}

// eachBatch calls do for each batch of the target's nodes.
func (t *NodeTarget) eachBatch(ctx context.Context, r Runner, p Pacing, do func([]found) error) error {
	nodes, err := t.findToEdit(ctx, r)
	if err == nil {
		err = onlyNodes(nodes)
	}
	if err != nil {
		return err
	}
	return inBatches(ctx, r, p, nodes, do)
}
