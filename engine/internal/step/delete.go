package step

import (
	"context"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
)

// Delete deletes objects.
type Delete struct {
	Target
	Replaced bool `json:"replaced" doc:"A controller is meant to create the objects again. Without this, the run fails if one that had no owner is back at its end."`
	Pacing
}

// Run implements Action.
func (d *Delete) Run(ctx context.Context, r Runner) (Outputs, error) {
	objects, err := d.search(ctx, search{reader: r, namespace: r.Namespace(), touched: r.Touched()})
	if err != nil {
		return nil, err
	}
	return nil, inBatches(ctx, r, d.Pacing, objects, func(batch []found) error {
		if err := r.Do(ctx, effect.Edits(d.edits(batch, effect.Edit{Verb: effect.Remove, Replaced: d.Replaced})...)); err != nil {
			return err
		}
		refs := make([]cluster.Ref, len(batch))
		for i, object := range batch {
			refs[i] = object.ref
		}
		return r.Await(ctx, cluster.Gone(refs...))
	})
}
