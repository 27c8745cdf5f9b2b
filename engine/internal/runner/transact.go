package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/text"
)

// whileHeld returns a context that also ends when the lock is lost.
func whileHeld(ctx context.Context, lock *live.Lock) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(lock.Lost, func() { cancel(context.Cause(lock.Lost)) })
	return ctx, func() { stop(); cancel(nil) }
}

// transact takes a run forward, within its window, and back if it fails.
func (p *process) transact(ctx context.Context, lock *live.Lock, s *session, hours timetable) journal.End {
	ctx, cancel := whileHeld(ctx, lock)
	defer cancel()
	if cutoff, _ := hours.at(time.Now()); hours.window != nil {
		ctx, cancel = context.WithDeadlineCause(ctx, cutoff, errWindow)
		defer cancel()
	}
	outputs, err := s.forward(ctx, p.inv)
	if err != nil {
		return p.fail(lock, s, err)
	}
	return journal.End{Outcome: journal.Succeeded, Outputs: outputs}
}

// fail ends a run that cannot go forward.
func (p *process) fail(lock *live.Lock, s *session, failure error) journal.End {
	if errors.Is(failure, errSuspended) || superseded(failure) {
		return s.stopped(journal.Suspended, failure)
	}
	_ = s.observeRestores(s.life) // without it, a rollback leaves what it is unsure of
	if s.start.Start.NoRollback && len(s.standing("")) > 0 {
		return s.stopped(journal.NeedsAttention, fmt.Errorf("%w\nNothing was undone, because of --no-rollback", failure))
	}
	// The first interruption is what asks for this, so only a suspension stops it.
	ctx, cancel := p.suspendable(context.Background())
	defer cancel()
	return s.reverse(ctx, lock, failure.Error())
}

// reverse rolls the run back, and says how that ended.
func (s *session) reverse(ctx context.Context, lock *live.Lock, reason string) journal.End {
	ctx, cancel := whileHeld(ctx, lock)
	defer cancel()
	remaining, err := s.rollBack(ctx, reason)
	switch {
	case errors.Is(err, errSuspended), errors.Is(err, errInterrupted), superseded(err):
		return s.stopped(journal.Suspended, fmt.Errorf("%s\nThe rollback is not finished: %w", s.reason, err))
	case err != nil:
		return s.stopped(journal.NeedsAttention, fmt.Errorf("%s\nThe rollback could not go on: %w", s.reason, err))
	case len(remaining) > 0:
		return journal.End{Outcome: journal.NeedsAttention, Remaining: remaining,
			Reason: fmt.Sprintf("%s\nThe rollback left %s.", s.reason, text.Count(len(remaining), "thing"))}
	case s.requested:
		return journal.End{Outcome: journal.Succeeded}
	}
	return journal.End{Outcome: journal.RolledBack, Reason: s.reason}
}

// stopped ends a run that leaves its changes where they are.
func (s *session) stopped(outcome journal.Outcome, reason error) journal.End {
	remedy := fmt.Sprintf("`runbook resume %[1]s` goes on, and `runbook rollback %[1]s` undoes it", s.journal.RunID)
	if s.reversed {
		remedy = fmt.Sprintf("`runbook rollback %s` undoes it", s.journal.RunID)
	}
	return journal.End{Outcome: outcome, Reason: reason.Error(), Remaining: s.standing(remedy)}
}

// finish writes the last record. A run whose journal does not say how it ended
// is never reported as having ended well.
func (s *session) finish(end journal.End) *journal.Result {
	if end.Outcome != journal.Suspended {
		ctx, cancel := context.WithTimeout(s.life, time.Minute)
		end.Moves = s.moves(ctx)
		cancel()
	}
	s.record(journal.Record{Type: journal.Ended, End: &end})
	err := s.flush()
	if err == nil || end.Outcome == journal.Suspended {
		return s.journal.Result()
	}
	outcome := journal.NeedsAttention
	if cause := context.Cause(s.life); cause != nil || superseded(err) {
		outcome = journal.Suspended
	}
	unrecorded := s.stopped(outcome, fmt.Errorf("the run ended as %s, but that is not on the record: %w", end.Outcome, err))
	if end.Outcome == journal.NeedsAttention {
		unrecorded.Reason, unrecorded.Remaining = end.Reason, end.Remaining
	} else if end.Outcome == journal.RolledBack || s.reversed {
		unrecorded.Reason, unrecorded.Remaining = end.Reason+"\n"+unrecorded.Reason, nil
	}
	local := s.journal.Fork()
	local.Append(journal.Record{Type: journal.Ended, End: &unrecorded})
	return local.Result()
}
