package step

import (
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
)

// Delete deletes objects.
type Delete struct {
	Target
	Replaced bool   `json:"replaced" doc:"A controller is meant to create the objects again. Without this, the run fails if one that had no owner is back at its end."`
	Cascade  string `json:"cascade" enum:"background,orphan" doc:"What becomes of what the objects own. With background, the default, it is deleted too. With orphan it stays, so that a workload's pods run on until a new one adopts them."`
	Pacing
}

// Run implements Action.
func (d *Delete) Run(ctx context.Context, r Runner) (Outputs, error) {
	objects, err := d.findToEdit(ctx, r)
	if err != nil {
		return nil, err
	}
	orphan := d.Cascade == "orphan"
	for _, object := range objects {
		if orphan && (object.ref.Resource == cluster.Namespaces || object.ref.Resource == cluster.Definitions) {
			return nil, fmt.Errorf("%s: cascade: orphan would not keep the objects that it holds; remove cascade if they are meant to go", object.ref)
		}
	}
	return nil, inBatches(ctx, r, d.Pacing, objects, func(batch []found) error {
		if err := r.Do(ctx, effect.Edits(d.edits(batch, effect.Edit{Verb: effect.Remove, Replaced: d.Replaced, Orphan: orphan})...)); err != nil {
			return err
		}
		// One that was spared is not waited for. One that was on its way out already is.
		deleted := map[cluster.Ref]bool{}
		for _, ref := range r.Touched() {
			deleted[ref] = true
		}
		going := slices.DeleteFunc(slices.Clone(batch), func(o found) bool { return !deleted[o.ref] && o.GetDeletionTimestamp() == nil })
		return r.Await(ctx, cluster.Gone(refsOf(going)...))
	})
}
