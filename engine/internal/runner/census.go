package runner

import (
	"context"
	"slices"
	"sync"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
)

// A census is the list of all the runs in the store. That grows with the history, so it is
// read beside the rehearsal, and read again under the lock only if it may be out of date.
type census struct {
	runs []journal.Summary
	err  error
	// version is that of the lock just before, and quiet is set if nobody then held it.
	version string
	quiet   bool
}

// startCensus returns a function that waits for one.
func (p *process) startCensus(ctx context.Context) func() census {
	main := p.seated().main
	take := sync.OnceValue(func() (c census) {
		if p.lockNamespace() == p.opts.StateNamespace {
			c.version, c.quiet = main.QuietVersion(ctx)
		}
		c.runs, c.err = p.store().Runs(ctx)
		return c
	})
	go take()
	return take
}

// renewCensus waits for the first census, and reads the runs again if a process can have written
// a journal between that and this process's claim. Any that does writes to the lock first.
func (p *process) renewCensus(ctx context.Context, first func() census) census {
	holding := p.seats.main.Seat().State == lock.Holding
	replaced := p.seats.main.Replaced() // before the wait, in which the lock may be renewed
	c := first()
	if c.err != nil || !c.quiet || !holding || c.version != replaced {
		c.runs, c.err = p.store().Runs(ctx)
	}
	return c
}

func (c census) has(id string) bool {
	return slices.ContainsFunc(c.runs, func(r journal.Summary) bool { return r.RunID == id })
}
