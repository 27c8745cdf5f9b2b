package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/text"
)

// A waitError says what a wait that did not end was waiting for.
type waitError struct {
	cause   error
	waiting []string
}

func (e *waitError) Unwrap() error { return e.cause }

func (e *waitError) Error() string {
	return strings.TrimSuffix(e.cause.Error()+": "+text.Fold(e.waiting, "\n"), ": ")
}

// Await implements effect.Loop.
func (l *loop) Await(ctx context.Context, condition cluster.Condition) error {
	var reported cluster.Progress
	var halt error
	l.step.Waited = true
	last, err := l.txn.world.Await(ctx, func(ctx context.Context, from cluster.Reader) (cluster.Progress, error) {
		if halt != nil {
			return reported, ErrInterrupted // no second look can take it back
		}
		p, err := condition(ctx, l.txn.reader(from, l.txn.Needs.Watch))
		if err != nil || p.Done() {
			return p, err
		}
		err = l.remove(ctx, &p)
		if p.Ready != reported.Ready || p.Total != reported.Total || !slices.Equal(p.Waiting, reported.Waiting) {
			l.report(p)
			reported = p
		}
		if err != nil && l.Halts(err) {
			halt = err // and not, as the cluster would take it, an outage to sit out
			return p, ErrInterrupted
		}
		return p, err
	})
	for _, warning := range last.Warnings {
		l.txn.warn("%s", warning)
	}
	if halt != nil && ctx.Err() == nil {
		return halt
	}
	_, stuck := errors.AsType[*cluster.StuckError](err)
	if stuck || err != nil && ctx.Err() != nil {
		return &waitError{err, last.Waiting}
	}
	return err
}

// remove evicts the pods that a wait asks to be rid of, and flushes what is on the
// record, since the wait may be long.
func (l *loop) remove(ctx context.Context, p *cluster.Progress) error {
	removals := slices.DeleteFunc(slices.Clone(p.Remove), func(m cluster.Removal) bool {
		return l.txn.Ledger.Evicted(m.Pod.UID) || m.Pod.UID == l.txn.settings.OwnPod
	})
	if len(removals) > 0 {
		if err := effect.Evictions(removals, p)(ctx, l.step); err != nil {
			return err
		}
	}
	return l.pass.flush()
}

// Pause waits between two batches, if the last one changed anything.
func (l *loop) Pause(ctx context.Context, d time.Duration) error {
	if !l.unpaused {
		return nil
	}
	l.unpaused = false
	l.clock.extend(d)
	return l.Sleep(ctx, d, fmt.Sprintf("pausing for %s before the next batch", d))
}

func (l *loop) report(p cluster.Progress) { l.reportUntil(l.clock.deadline, p) }

func (l *loop) reportUntil(deadline time.Time, p cluster.Progress) {
	const shown = 100
	waiting := make([]string, min(len(p.Waiting), shown))
	for i := range waiting {
		waiting[i] = l.step.Secrets.Mask(p.Waiting[i])
	}
	l.txn.settings.Report(Progress{StepKey: l.step.Entry.Key, Ready: p.Ready, Total: p.Total, Waiting: waiting, Deadline: deadline})
}

// Waiting implements effect.Loop.
func (l *loop) Waiting(what ...string) error {
	l.step.Waited = true
	if what != nil {
		l.report(cluster.Progress{Waiting: what})
	}
	return l.pass.flush()
}

// Sleep lets time pass, which counts towards the step's timeout.
func (l *loop) Sleep(ctx context.Context, d time.Duration, why string) error {
	l.reportUntil(time.Now().Add(min(d, time.Until(l.clock.deadline))), cluster.Progress{Waiting: []string{why}})
	if err := l.Waiting(); err != nil {
		return err
	}
	if err := l.txn.world.Pause(ctx, d); err != nil {
		return &waitError{err, []string{why}}
	}
	return nil
}
