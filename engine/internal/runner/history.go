package runner

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/journal"
)

// The commands that are no run, and so are in no journal.
const (
	exportCommand   journal.Command = "export"
	historyCommand  journal.Command = "history"
	jobCommand      journal.Command = "job"
	pruneCommand    journal.Command = "prune"
	snapshotCommand journal.Command = "snapshot"
	whyCommand      journal.Command = "why"
)

// visit reaches a target for a command that is no run.
func visit(ctx context.Context, name journal.Command, target Target, opts Options) (*process, error) {
	opts.AuditLog = ""
	p, err := newProcess(name, nil, opts)
	if err != nil {
		return nil, err
	}
	p.id = string(name)
	return p, p.open(ctx, target)
}

// History lists the runs, oldest first.
func History(ctx context.Context, config *rest.Config, opts Options) ([]journal.Summary, error) {
	p, err := visit(ctx, historyCommand, Target{Config: config}, opts)
	if err != nil {
		return nil, err
	}
	return p.store().Runs(ctx)
}

// Prune removes the runs that ended longer ago than olderThan. One that needs
// attention is kept, since its journal is the only way to undo it.
func Prune(ctx context.Context, config *rest.Config, olderThan time.Duration, opts Options) ([]journal.Summary, error) {
	p, err := visit(ctx, pruneCommand, Target{Config: config}, opts)
	if err != nil {
		return nil, err
	}
	old := func() ([]journal.Summary, error) {
		runs, err := p.store().Runs(ctx)
		return slices.DeleteFunc(runs, func(r journal.Summary) bool {
			return r.Open() || r.Outcome == journal.NeedsAttention || time.Since(r.UpdatedAt) < olderThan
		}), err
	}
	if runs, err := old(); err != nil || len(runs) == 0 {
		return runs, err
	}
	lock, err := p.lock(ctx, waitFor{deadHolder: true})
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	runs, err := old()
	for i, run := range runs {
		if err := p.store().Remove(ctx, run.RunID); err != nil {
			return runs[:i], err
		}
	}
	return runs, err
}

// Export returns a run's audit log.
func Export(ctx context.Context, config *rest.Config, id string, opts Options) ([]byte, error) {
	opts.RunID = id
	p, err := visit(ctx, exportCommand, Target{Config: config}, opts)
	if err != nil {
		return nil, err
	}
	return p.store().Export(ctx, id)
}
