package runner

import (
	"context"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
)

// A Rehearsal is a run, or the rest of one, played on a copy of the cluster.
type Rehearsal = plan.Rehearsal

// Plan rehearses a runbook, and stores nothing. It checks a saved plan just as Run does. An
// error is bad input.
func Plan(ctx context.Context, target Target, inv *spec.Invocation, opts Options) (*Rehearsal, error) {
	p, err := newProcess(journal.PlanCommand, inv, opts)
	if err != nil {
		return nil, err
	}
	defer p.close()
	r, err := p.plan(ctx, target)
	if err != nil {
		return &Rehearsal{Result: p.refuse(err)}, nil
	}
	r.Result.Review = p.review
	return r, nil
}

func (p *process) plan(ctx context.Context, target Target) (*Rehearsal, error) {
	if err := p.open(ctx, target); err != nil {
		return nil, err
	}
	if err := p.adoptSaved(); err != nil {
		return nil, err
	}
	r, err := p.rehearse(ctx, plan.Terms{Binding: true})
	if err != nil {
		return nil, err
	}
	return r, p.logged(r.Journal)
}
