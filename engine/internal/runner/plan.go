package runner

import (
	"context"
	"time"

	"github.com/runbook/runbook/engine/internal/guard"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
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
	r, err := p.rehearse(ctx, plan.Terms{Binding: true, ForRun: p.opts.DryRun && p.saved != nil})
	if err != nil {
		return nil, err
	}
	return r, p.logged(r.Journal)
}

// CheckWindow fails if the window of the options never has time for changes again.
func (o Options) CheckWindow() error {
	hours, err := guard.HoursOf(&journal.Start{Window: o.Window, RollbackReserve: text.OptionalDuration(o.RollbackReserve)})
	if err == nil {
		_, err = hours.Next(time.Now())
	}
	return err
}
