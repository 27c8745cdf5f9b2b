package runner

import (
	"context"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
)

// A Rehearsal is a run, or the rest of one, played on a copy of the cluster.
type Rehearsal = plan.Rehearsal

// Plan rehearses a runbook, and stores nothing. An error is bad input.
func Plan(ctx context.Context, target Target, inv *spec.Invocation, opts Options) (*Rehearsal, error) {
	p, err := newProcess(journal.PlanCommand, inv, opts)
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.open(ctx, target); err != nil {
		return &Rehearsal{Result: p.refuse(err)}, nil
	}
	r := p.rehearse(ctx, plan.Terms{Binding: true})
	if err := p.logged(r.Journal); err != nil {
		return &Rehearsal{Result: p.refuse(err)}, nil
	}
	return r, nil
}
