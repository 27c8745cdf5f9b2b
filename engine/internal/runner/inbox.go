package runner

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/request"
	"github.com/runbook/runbook/engine/internal/txn"
)

// An inbox holds what reaches a process from the side: requests to stop, and the failures
// of its notifications. They wait here for the one goroutine that writes the journal.
type inbox struct {
	// stopped and suspended end, with the reason, when a person asks for that.
	stopped, suspended context.Context
	stop, suspend      context.CancelCauseFunc
	// hangUp is nil until the process listens.
	hangUp    context.CancelFunc
	listening sync.WaitGroup

	mu      sync.Mutex
	records []journal.Record
	// address is the run's, once the process has a session.
	address string
}

func newInbox() *inbox {
	in := &inbox{}
	in.stopped, in.stop = context.WithCancelCause(context.Background())
	in.suspended, in.suspend = context.WithCancelCause(context.Background())
	return in
}

func (in *inbox) add(record journal.Record) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.records = append(in.records, record)
}

// drain returns the records that have come in since it was last called.
func (in *inbox) drain() []journal.Record {
	in.mu.Lock()
	defer in.mu.Unlock()
	records := in.records
	in.records = nil
	return records
}

func (in *inbox) close() {
	if in.hangUp != nil {
		in.hangUp()
	}
	in.listening.Wait()
}

// A stopError is txn.ErrInterrupted or txn.ErrSuspended, at a person's request.
type stopError struct {
	journal.Intervention
	as error
}

func (e *stopError) Unwrap() error { return e.as }

func (e *stopError) Error() string {
	if e.Kind == journal.Suspend {
		return "the run was suspended " + e.By()
	}
	return "the run was stopped " + e.By()
}

// listen has the process heed requests to stop, from now until it ends.
func (p *process) listen() {
	in := p.inbox
	if in.hangUp != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	in.hangUp = cancel
	in.listening.Go(func() {
		// Most short runs are over before the first look, and so never pay for it.
		for backoff.Sleep(ctx, time.Second/2) == nil && in.suspended.Err() == nil {
			heard, err := request.Await(ctx, p.site, p.requests(), p.heeds)
			if cluster.LacksPermission(err) {
				p.seats.show(func(a *lock.Activity) { a.Deaf = true })
				return
			}
			if err == nil {
				p.heed(heard)
			}
		}
	})
}

// catchUp heeds what was asked while the run had no process, before this one does anything.
func (p *process) catchUp(ctx context.Context) {
	if heard, _ := request.Find(ctx, p.site, p.requests(), p.heeds); heard != nil { // listen tries again
		p.heed(*heard)
	}
}

// heeds reports whether a request is for this process, and new to it. A rollback can still be suspended.
func (p *process) heeds(r request.Request) bool {
	in := p.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	isNew := r.Kind == journal.Suspend || r.Kind == journal.Stop && in.stopped.Err() == nil
	return isNew && (r.To == p.seats.id || r.To == in.address && r.To != "")
}

func (in *inbox) moveTo(address string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.address = address
}

// interrupts returns a context that also ends when a person asks to stop in either way.
func (in *inbox) interrupts(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, first := until(ctx, in.suspended)
	ctx, second := until(ctx, in.stopped)
	return ctx, func() {
		second()
		first()
	}
}

// request returns what a person has asked for, or nil.
func (in *inbox) request() error {
	return cmp.Or(context.Cause(in.suspended), context.Cause(in.stopped))
}

func (p *process) requests() cluster.Query { return request.Query(p.opts.StateNamespace, p.id) }

func (p *process) heed(heard journal.Intervention) {
	cancel, cause := p.inbox.stop, &stopError{heard, txn.ErrInterrupted}
	if heard.Kind == journal.Suspend {
		cancel, cause.as = p.inbox.suspend, txn.ErrSuspended
	}
	p.inbox.add(journal.Record{Type: journal.Intervened, Intervention: &heard})
	cancel(cause)
}

// until returns a context that also ends, with the same cause, when other does.
func until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if other.Err() != nil {
		cancel(context.Cause(other))
	}
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
