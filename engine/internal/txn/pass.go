package txn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

// A pass is one sweep over steps, to carry them out or to undo them. It holds all that
// differs between the two, so that the loop need not ask.
type pass struct {
	txn *Txn
	// running ends when the whole pass must stop.
	running context.Context
	guards  []Guard
	flush   func() error
	// undo is stamped on the pass's records.
	undo bool
}

// halts reports whether err stops the whole pass, even under onFailure: warn.
func (p *pass) halts(err error) bool {
	_, refused := errors.AsType[refusal](err)
	unrecorded := errors.Is(err, errJournal) || errors.Is(err, journal.ErrLog)
	return refused || unrecorded || errors.Is(err, effect.ErrUndecided) || Superseded(err) || p.running.Err() != nil
}

// runStep calls do under a timeout, and words its failure if that runs out.
func (p *pass) runStep(task *spec.Task, timeout time.Duration, do func(context.Context, *loop) error) error {
	ctx, clock := p.limit(p.running, timeout)
	defer clock.stop()

	l := &loop{pass: p, txn: p.txn, task: task, clock: clock}
	l.step = effect.NewStep(p.txn.run, l, p.txn.Ledger.Step(task.Key))
	l.step.ReadOnly, l.step.Repeats = task.ReadOnly, p.txn.settings.Repeats
	if task.Repeatable {
		l.step.Repeats = effect.Always
	}
	err := do(ctx, l)
	return because(context.Cause(ctx), err)
}

// because words a step's error with the cause of its context's end, if it has ended.
func because(cause, err error) error {
	unfinished, wasWaiting := errors.AsType[*waitError](err)
	_, harmful := errors.AsType[*Harm](err)
	hook, inHook := errors.AsType[*release.HookError](err)
	switch {
	case err == nil || cause == nil:
		return err
	case harmful, errors.Is(err, step.ErrHalfDone):
		return fmt.Errorf("%w: %w", cause, err)
	case errors.Is(cause, ErrInterrupted):
		return cause // what it was waiting for is not at fault
	case inHook:
		return &waitError{cause, []string{"the hook " + hook.Hook + " has not ended"}}
	case wasWaiting:
		return &waitError{cause, unfinished.waiting}
	case errors.Is(err, context.Canceled) || errors.Is(err, cause):
		return cause
	}
	return fmt.Errorf("%w: %w", cause, err)
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(e)) }

// A clock is a timeout that pauses put off.
type clock struct {
	timer  *time.Timer
	cancel context.CancelCauseFunc
	// stated is the timeout as the runbook has it, and timeout as this world does.
	stated, timeout time.Duration
	deadline        time.Time
}

// limit returns a context that ends with a timeoutError when its clock runs out.
func (p *pass) limit(ctx context.Context, timeout time.Duration) (context.Context, *clock) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &clock{cancel: cancel, stated: timeout, timeout: p.txn.world.Patience(timeout)}
	c.deadline = time.Now().Add(c.timeout)
	c.timer = time.AfterFunc(c.timeout, func() { cancel(timeoutError(timeout)) })
	return ctx, c
}

func (c *clock) stop() {
	c.timer.Stop()
	c.cancel(nil)
}

// hold stops the clock until resume is called.
func (c *clock) hold() (resume func()) {
	left := time.Until(c.deadline)
	c.timer.Stop()
	return func() {
		c.deadline = time.Now().Add(left)
		c.timer.Reset(left)
	}
}

func (c *clock) extend(d time.Duration) {
	c.deadline = c.deadline.Add(d)
	if c.timer.Stop() {
		c.timer.Reset(time.Until(c.deadline))
	}
}

// restart gives the whole timeout again, unless more than that is left.
func (c *clock) restart() { c.extend(max(0, c.timeout-time.Until(c.deadline))) }
