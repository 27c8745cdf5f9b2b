package runner

import (
	"context"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

// otherRuns implements effect.OtherRuns. It opens only the journals whose summaries are recent
// enough, and takes from a damaged one what can be read.
func (p *process) otherRuns(ctx context.Context, since time.Time) (all [][]journal.Record, _ error) {
	if p.site == nil {
		return nil, nil
	}
	runs, err := p.store().Runs(ctx)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if run.RunID == p.id || run.Outcome == journal.Refused || run.UpdatedAt.Before(since) {
			continue
		}
		j, err := p.store().Salvage(ctx, run.RunID)
		if err != nil {
			return nil, err
		}
		all = append(all, j.Whole())
	}
	return all, nil
}
