package step

import (
	"context"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/effect"
)

// Cordon marks nodes unschedulable.
type Cordon struct {
	NodeTarget
	Pacing
}

// Uncordon marks nodes schedulable.
type Uncordon Cordon

// Run implements Action.
func (c *Cordon) Run(ctx context.Context, r Runner) (Outputs, error) {
	return nil, c.mark(ctx, r, true)
}

// Run implements Action.
func (u *Uncordon) Run(ctx context.Context, r Runner) (Outputs, error) {
	return nil, (*Cordon)(u).mark(ctx, r, nil)
}

var unschedulable = change.Keys("spec", "unschedulable")

func (c *Cordon) mark(ctx context.Context, r Runner, value any) error {
	edit := effect.Edit{Mutate: func(node map[string]any) error {
		unschedulable.Set(node, value)
		return nil
	}}
	return c.eachBatch(ctx, r, c.Pacing, func(nodes []found) error { return r.Do(ctx, effect.Edits(c.edits(nodes, edit)...)) })
}
