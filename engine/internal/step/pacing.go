package step

import (
	"context"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Pacing spreads a step's writes out.
type Pacing struct {
	Batch spec.Batch    `json:"batch" doc:"How many objects to change at a time: a count or a percentage. By default, all."`
	Pause time.Duration `json:"pause" doc:"How long to wait between batches. It does not count towards the timeout."`
}

// inBatches calls do for each batch of items, and pauses in between.
func inBatches[T any](ctx context.Context, r Runner, p Pacing, items []T, do func([]T) error) error {
	first := true
	for batch := range slices.Chunk(items, p.Batch.Of(len(items))) {
		if !first && p.Pause > 0 {
			if err := r.Pause(ctx, p.Pause); err != nil {
				return err
			}
		}
		if err := do(batch); err != nil {
			return err
		}
		first = false
	}
	return nil
}

// findToEdit returns the target's objects, for a step that changes them.
func (t *Target) findToEdit(ctx context.Context, r Runner) ([]found, error) {
	return t.search(ctx, search{reader: r, namespace: r.Namespace(), touched: r.Touched(), detail: detailFor(t.Where)})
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
