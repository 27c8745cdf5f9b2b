package step

import (
	"context"
	"errors"
	"fmt"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Wait waits for an expression to hold.
type Wait struct {
	Target
	Until spec.Expr `json:"until" sees:"object" required:"true" doc:"What must come to hold for every object."`
}

// Run implements Action.
func (w *Wait) Run(ctx context.Context, r Runner) (Outputs, error) {
	if err := w.checkFields(ctx, r); err != nil {
		return nil, err
	}
	var objects []found
	err := r.Await(ctx, func(ctx context.Context, reader cluster.Reader) (p cluster.Progress, err error) {
		objects, err = w.search(ctx, search{reader: reader, namespace: r.Namespace()})
		if errors.Is(err, ErrUnmet) {
			p.Wait("", "%v", err)
			return p, nil
		}
		p.Total = len(objects)
		for _, object := range objects {
			scope := w.Until.Scope.With("object", object.Object.Object)
			switch holds, err := w.Until.Holds(scope); {
			case err != nil:
				return p, fmt.Errorf("%s: %w", object.ref, err)
			case holds:
				p.Ready++
			default:
				p.WaitForOthers(object.ref.UID, "%s: %s", object.ref, falsehood(w.Until, observe("", w.Until, scope)))
			}
		}
		return p, err
	})
	var saw []Observation
	for _, object := range objects {
		saw = append(saw, observe(object.ref.String(), w.Until, w.Until.Scope.With("object", object.Object.Object))...)
	}
	r.Asserted(Assertion{That: w.Until.String(), Passed: err == nil, Saw: saw})
	return Outputs{"objects": plain(objects)}, err
}

// checkFields catches a misspelt field while there is no object to see it on.
func (w *Wait) checkFields(ctx context.Context, r Runner) error {
	resource, err := r.Resolve(ctx, w.Resource)
	if err != nil {
		return nil //nolint:nilerr // there is no resource with from; a missing one is the search's to report
	}
	schema, err := r.Schema(ctx, resource)
	if err != nil {
		return err
	}
	for _, read := range w.Until.Reads {
		if read.Path[0] == "object" && !read.Optional {
			if err := schema.Check(read.Path[1:]); err != nil {
				return fmt.Errorf("in `%s`: %s: %w", w.Until, resource.Kind, err)
			}
		}
	}
	return nil
}
