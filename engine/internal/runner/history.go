package runner

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/request"
)

// The commands that are no run, and so are in no journal.
const (
	exportCommand   journal.Command = "export"
	historyCommand  journal.Command = "history"
	jobCommand      journal.Command = "job"
	pruneCommand    journal.Command = "prune"
	snapshotCommand journal.Command = "snapshot"
	statusCommand   journal.Command = "status"
	whyCommand      journal.Command = "why"
)

// visit reaches a target for a command that is no run.
func visit(ctx context.Context, name journal.Command, target Target, opts Options) (*process, error) {
	opts.AuditLog, opts.Notify = "", nil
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
	p.opts.LockNamespace = "" // every run of this state namespace has a seat in it
	defer p.close()
	if err := p.lock(ctx, journal.WholeCluster(), waitFor{deadHolder: true}); err != nil {
		return nil, err
	}
	runs, err := old()
	for i, run := range runs {
		if err := p.store().Remove(ctx, run.RunID); err != nil {
			return runs[:i], err
		}
		requests, _ := p.site.Objects(ctx, request.Query(p.opts.StateNamespace, run.RunID)) // one that stays does nothing
		p.withdraw(cluster.RefsOf(requests, func(r *cluster.Object) cluster.Ref { return cluster.ConfigMaps.Ref(r) }))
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
