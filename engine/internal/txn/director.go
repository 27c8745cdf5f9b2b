package txn

import (
	"context"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
)

// A Director is a World that has a say in what each step comes to, as the world of a test has.
type Director interface {
	// Direct returns what a step's action, or a guard's check, has come to.
	Direct(ctx context.Context, take Take) (outputs map[string]any, _ error)
}

// A Take is a step that has begun.
type Take struct {
	Task *spec.Task
	// Act carries its action out, and Do has further work done as a part of it.
	Act func() (outputs map[string]any, _ error)
	Do  func(context.Context, effect.Work) error
	// Consult asks the runbook's guards now, and fails if one of them stops the run.
	Consult func() error
}

// direct carries an act out, through the world's Director if it is one.
func (w *walk) direct(ctx context.Context, l *loop, do act) (map[string]any, error) {
	director, directs := w.txn.world.(Director)
	if !directs {
		return do(ctx, l)
	}
	return director.Direct(ctx, Take{
		Task: l.task, Do: l.Do, Consult: w.consult,
		Act: func() (map[string]any, error) { return do(ctx, l) },
	})
}
