package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/guard"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/notify"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/txn"
)

// transact is the work of taking the run forward under its guards, and back if that fails.
func (s *session) transact(ahead preview) work {
	return func(ctx context.Context) journal.End {
		ctx, cancel := s.whileHeld(ctx)
		defer cancel()
		ctx, stop := s.p.inbox.interrupts(ctx)
		defer stop()
		s.p.tellStart(s.txn.Ledger.Start)
		guards, err := s.guards(ahead)
		if err != nil {
			return s.fail(err)
		}
		hours, _ := guard.HoursOf(s.txn.Ledger.Start.Start) // it is one of the guards
		s.p.seats.show(func(a *lock.Activity) { a.Cutoff = hours.Cutoff(time.Now()) })
		outputs, err := s.txn.Forward(ctx, s.p.inv, guards...)
		if err != nil {
			return s.fail(err)
		}
		return journal.End{Outcome: journal.Succeeded, Outputs: outputs}
	}
}

// guards returns those that the run's records ask for, and those of this process's preview.
func (s *session) guards(ahead preview) ([]txn.Guard, error) {
	guards, err := guard.All(s.txn.Ledger)
	if s.p.agreed != nil {
		guards = append(guards, s.p.agreed)
	}
	if ahead.rehearsal != nil {
		guards = append(guards, ahead.rehearsal.Foresight())
	}
	return guards, err
}

// fail ends a run that cannot go forward.
func (s *session) fail(failure error) journal.End {
	if errors.Is(failure, txn.ErrSuspended) || txn.Superseded(failure) {
		return s.stopped(journal.Suspended, failure)
	}
	s.txn.Record(s.p.inbox.drain()...)
	_ = s.txn.ObserveRestores(s.life) // without it, a rollback leaves what it is unsure of
	_, stopped := errors.AsType[*stopError](failure)
	held, isHeld := errors.AsType[*txn.HeldError](failure)
	switch l := s.txn.Ledger; {
	case errors.Is(failure, txn.ErrUnguarded):
		return journal.End{Outcome: journal.Refused, Reason: failure.Error()}
	case isHeld:
		others := effect.StandingOf(l, held.Beside, s.waysOn())
		return journal.End{Outcome: journal.NeedsAttention, Reason: failure.Error(), Remaining: slices.Concat(held.Left, others)}
	case errors.Is(failure, effect.ErrUndecided):
		return s.undecided(failure)
	case l.Undecided() != nil:
		return s.undecided(fmt.Errorf("%w\n%w", failure, effect.Undecided(l.Undecided())))
	case l.Start.Start.NoRollback && !stopped && len(effect.Standing(l, "")) > 0:
		return s.stopped(journal.NeedsAttention, fmt.Errorf("%w\nNothing was undone, because of --no-rollback", failure))
	}
	// The first interruption is what asks for this, so only a suspension stops it.
	ctx, cancel := s.p.suspendable(context.Background())
	defer cancel()
	return s.reverse(ctx, failure.Error())
}

// undecided ends a run that cannot know whether an action ran. Its undo might do as much harm as repeating it.
func (s *session) undecided(reason error) journal.End {
	remedy := fmt.Sprintf("`runbook resume %[1]s --repeat` runs the action again and goes on, and `runbook rollback %[1]s` undoes the run", s.p.id)
	l := s.txn.Ledger
	return journal.End{Outcome: journal.NeedsAttention, Reason: reason.Error(), Remaining: effect.Standing(l, remedy), StoppedAt: l.StoppedAt}
}

func (s *session) rollBack(ctx context.Context) journal.End {
	return s.reverse(ctx, txn.AskedFor+" "+s.p.intervention(journal.Stop).By())
}

// reverse rolls the run back, and says how that ended.
func (s *session) reverse(ctx context.Context, reason string) journal.End {
	ctx, cancel := s.whileHeld(ctx)
	defer cancel()
	ctx, unhook := until(ctx, s.p.inbox.suspended)
	defer unhook()
	s.p.tell(notify.Rollback, "", "is being rolled back: %s", cmp.Or(s.txn.Ledger.Reason, reason))
	remains, err := s.txn.RollBack(ctx, reason)
	reason = s.txn.Ledger.Reason // of the process that began it
	switch {
	case errors.Is(err, txn.ErrSuspended), errors.Is(err, txn.ErrInterrupted), txn.Superseded(err):
		return s.stopped(journal.Suspended, fmt.Errorf("%s\nThe rollback is not finished: %w", reason, err))
	case err != nil:
		return s.stopped(journal.NeedsAttention, fmt.Errorf("%s\nThe rollback could not go on: %w", reason, err))
	case len(remains.All()) > 0:
		return journal.End{Outcome: journal.NeedsAttention, Reason: reason + shortfall(remains), Remaining: remains.All(), StoppedAt: remains.StoppedAt}
	case s.txn.Ledger.Requested:
		return journal.End{Outcome: journal.Succeeded}
	}
	return journal.End{Outcome: journal.RolledBack, Reason: reason}
}

// shortfall says why a rollback has not reached the start.
func shortfall(remains txn.Remains) (lines string) {
	if n := len(remains.Left); n > 0 {
		lines += fmt.Sprintf("\nThe rollback could not undo %s.", text.Count(n, "change"))
	}
	if remains.StoppedAt != nil {
		lines += fmt.Sprintf("\nThe rollback goes back no further, because %s.", remains.Kept[0].Reason)
	}
	return lines
}

func (s *session) abandon(context.Context) journal.End {
	reason := "closed " + s.p.intervention(journal.Stop).By()
	if damage := s.journal.Damage; damage != nil {
		reason += fmt.Sprintf("\nIts journal is damaged (%v), so it may have made changes that are not listed", damage)
	}
	return journal.End{
		Outcome: journal.Abandoned, Reason: reason,
		Remaining: effect.Standing(s.txn.Ledger, "nothing will undo it; settle it by hand"),
	}
}

// stopped ends a run that leaves its changes where they are.
func (s *session) stopped(outcome journal.Outcome, reason error) journal.End {
	return journal.End{Outcome: outcome, Reason: reason.Error(), Remaining: effect.Standing(s.txn.Ledger, s.waysOn())}
}

func (s *session) waysOn() string {
	if s.txn.Ledger.Reversed {
		return fmt.Sprintf("`runbook rollback %s` undoes it", s.p.id)
	}
	return fmt.Sprintf("`runbook resume %[1]s` goes on, and `runbook rollback %[1]s` undoes it", s.p.id)
}
