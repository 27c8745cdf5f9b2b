package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/guard"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/txn"
)

// An action is what a command does with a run that stands where it does.
type action interface {
	// prepare does what needs no lock. A result or an error ends the command.
	prepare(ctx context.Context, t *takeover) (*journal.Result, error)
	// perform does the rest, with the run as it was read again under the lock.
	perform(ctx context.Context, t *takeover, s *session) (*journal.Result, error)
}

// goForward carries out the rest of a run for a person, who can mend what refuses that.
type goForward struct{}

func (goForward) prepare(ctx context.Context, t *takeover) (*journal.Result, error) {
	hours, err := t.hours()
	if err != nil {
		return nil, err
	}
	if result := t.dryRun(ctx, t.forward); result != nil {
		return result, nil
	}
	if t.p.opts.WaitForWindow {
		_, err = t.p.awaitWindow(ctx, hours)
	}
	return nil, err
}

func (goForward) perform(ctx context.Context, t *takeover, s *session) (*journal.Result, error) {
	if t.p.inbox.request() != nil {
		return t.obey(ctx, s)
	}
	if err := t.checkHours(); err != nil {
		return nil, err
	}
	ahead := t.preview(ctx, t.forward)
	if unknown := ahead.undecided(); unknown != nil {
		return s.conduct(ctx, t.opening(t.unrehearsed()), func(context.Context) journal.End { return s.fail(unknown) })
	}
	if refusal, err := t.approve(ctx, ahead); refusal != nil || err != nil {
		return refusal, err
	}
	// A yes to going forward must not turn into a rollback since the answer took long.
	if err := t.checkHours(); err != nil {
		return nil, err
	}
	return s.conduct(ctx, t.opening(ahead), s.transact(ahead))
}

// obey rolls back or suspends a run that a person has stopped while this process waited to go on with it.
func (t *takeover) obey(ctx context.Context, s *session) (*journal.Result, error) {
	return s.conduct(ctx, t.opening(t.unrehearsed()), func(context.Context) journal.End { return s.fail(t.p.inbox.request()) })
}

// hours returns when the run may go forward. It fails if it never can.
func (t *takeover) hours() (guard.Hours, error) {
	if t.unloadable != nil {
		return guard.Hours{}, fmt.Errorf("the runbook in the journal of run %s cannot be loaded, so it can only be rolled back: %w", t.p.id, t.unloadable)
	}
	return guard.HoursOf(t.start)
}

func (t *takeover) checkHours() error {
	hours, err := t.hours()
	if err != nil {
		return err
	}
	if err := hours.Check(time.Now()); err != nil {
		return fmt.Errorf("%w. A rollback needs no window", err)
	}
	return nil
}

// retry is goForward for a Job. Nobody is there to settle a half-made change, so what
// would refuse a person rolls that back.
type retry struct{}

func (retry) prepare(ctx context.Context, t *takeover) (*journal.Result, error) {
	if hours, err := t.hours(); err == nil && hours.InReserve(time.Now()) {
		return nil, nil // this is the time that was kept for the rollback
	}
	return goForward{}.prepare(ctx, t)
}

func (retry) perform(ctx context.Context, t *takeover, s *session) (*journal.Result, error) {
	if t.p.inbox.request() != nil {
		return t.obey(ctx, s)
	}
	hours, err := t.hours()
	if err != nil {
		return nil, err
	}
	ahead, objection := t.unrehearsed(), hours.Check(time.Now())
	if objection == nil {
		ahead = t.preview(ctx, t.forward)
	}
	if ahead.refused() {
		objection = cmp.Or(ahead.undecided(), errors.New(ahead.shown.Reason))
	}
	if err := t.p.confirm(ctx, ahead); err != nil {
		return nil, err
	}
	do := s.transact(ahead)
	if objection != nil {
		do = func(context.Context) journal.End {
			return s.fail(fmt.Errorf("the rest of the run was refused: %w", objection))
		}
	}
	result, err := s.conduct(ctx, t.opening(ahead), do)
	if errors.Is(err, journal.ErrLog) {
		err = fmt.Errorf("%w: %w", txn.ErrSuspended, err) // the change is still half made, so the Job must try again
	}
	return result, err
}

// goBack rolls a run back because a person asks for that.
type goBack struct{}

func (goBack) prepare(ctx context.Context, t *takeover) (*journal.Result, error) {
	return t.dryRun(ctx, t.backward), nil
}

func (goBack) perform(ctx context.Context, t *takeover, s *session) (*journal.Result, error) {
	return t.proceed(ctx, s, t.preview(ctx, t.backward), s.rollBack)
}

// finishRollback goes on with one that was decided on already, and so is never refused.
type finishRollback struct{ goBack }

func (finishRollback) perform(ctx context.Context, t *takeover, s *session) (*journal.Result, error) {
	return t.proceed(ctx, s, t.unrehearsed(), s.rollBack)
}

// giveUp closes a run, and leaves its changes where they are.
type giveUp struct{}

func (giveUp) prepare(_ context.Context, t *takeover) (*journal.Result, error) {
	if t.p.opts.DryRun {
		return t.unrehearsed().shown, nil
	}
	return nil, nil
}

func (giveUp) perform(ctx context.Context, t *takeover, s *session) (*journal.Result, error) {
	return t.proceed(ctx, s, t.unrehearsed(), s.abandon)
}

// proceed has the work done, once that is approved.
func (t *takeover) proceed(ctx context.Context, s *session, ahead preview, do work) (*journal.Result, error) {
	if refusal, err := t.approve(ctx, ahead); refusal != nil || err != nil {
		return refusal, err
	}
	return s.conduct(ctx, t.opening(ahead), do)
}

// An answer is an action that changes nothing, and so needs no lock.
type answer func(*takeover) (*journal.Result, error)

func (a answer) prepare(_ context.Context, t *takeover) (*journal.Result, error) { return a(t) }

func (a answer) perform(_ context.Context, t *takeover, _ *session) (*journal.Result, error) {
	return a(t)
}

var (
	repeatOutcome answer = func(t *takeover) (*journal.Result, error) { return t.endedAs(t.result.State()) }
	alreadyUndone answer = func(t *takeover) (*journal.Result, error) { return t.endedAs(journal.Succeeded) }

	wasAbandoned answer = func(t *takeover) (*journal.Result, error) {
		return nil, fmt.Errorf("run %s was abandoned; start a new run, or roll this one back", t.p.id)
	}
	nothingToAbandon answer = func(t *takeover) (*journal.Result, error) {
		return nil, fmt.Errorf("run %s has ended as %s, so there is nothing to abandon", t.p.id, t.result.State())
	}
)

// endedAs returns the result of a run that has ended, with the command's outcome.
func (t *takeover) endedAs(outcome journal.Outcome) (*journal.Result, error) {
	t.p.notice(fmt.Sprintf("run %s has already ended as %s; nothing more was done", t.p.id, t.result.State()))
	if err := t.p.logged(t.journal); err != nil {
		return nil, err
	}
	t.result.Outcome, t.p.toldEnd = outcome, true // the process that ended it has
	return t.result, nil
}
