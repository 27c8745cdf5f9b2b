package step

import (
	"context"

	"github.com/runbook/runbook/engine/internal/cluster"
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
		if err := r.Edit(ctx, d.edits(batch, Edit{Verb: Remove, Replaced: d.Replaced})...); err != nil {
			return err
		}
		refs := make([]cluster.Ref, len(batch))
		for i, object := range batch {
			refs[i] = object.ref
		}
		return r.Await(ctx, Gone(refs))
	})
}

// Gone waits until the objects no longer exist. Another object of the same name
// does not count.
func Gone(refs []cluster.Ref) cluster.Condition {
	return func(ctx context.Context, r cluster.Reader) (cluster.Progress, error) {
		p := cluster.Progress{Total: len(refs)}
		objects, err := cluster.GetAll(ctx, r, refs, cluster.NoStatus)
		for i, object := range objects {
			switch {
			case object == nil || object.GetUID() != refs[i].UID:
				p.Ready++
			case len(object.GetFinalizers()) > 0:
				p.Wait("", "%s is still there, held by the finalizers %v", refs[i], object.GetFinalizers())
			default:
				p.Wait("", "%s is still terminating", refs[i])
			}
		}
		return p, err
	}
}
