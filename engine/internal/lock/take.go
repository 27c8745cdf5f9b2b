package lock

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/journal"
)

const pollEvery = 250 * time.Millisecond

// Terms say what a process gives way to, beside those that hold what it wants.
type Terms struct {
	// InTurn has it give way to those that are in the queue before it.
	InTurn bool
	// Dormant, if set, is asked about each run that has left an overlapping claim behind. It
	// fails unless that run has been settled since.
	Dormant func(context.Context, Seat) error
	// Check, if set, is asked once the claim is taken. If it fails, the claim is given back.
	Check func(context.Context, journal.Claim) error
	// Wait is told what is in the way, which is a *Rival or an error of those two, and says
	// whether to keep trying. Without it the process does not wait.
	Wait func(obstacle error) bool
	// Queue has it keep a place in the queue meanwhile.
	Queue bool
}

// An obstacle is an error that may pass.
type obstacle struct{ error }

func (o obstacle) Unwrap() error { return o.error }

// Obstructed reports whether an error says that somebody is in the way.
func Obstructed(err error) bool {
	_, is := errors.AsType[obstacle](err)
	return is
}

// Obstacle marks an error of Dormant or Check as one that is worth waiting out.
func Obstacle(err error) error { return obstacle{err} }

// Peek fails if Take would now have to wait. It stores nothing, and does not ask Check.
func (l *Lock) Peek(ctx context.Context, claim journal.Claim, terms Terms) error {
	return l.change(ctx, func(t *table, own *Seat) error {
		own.Claim = claim
		return cmp.Or(t.makeWay(ctx, *own, terms), errUnchanged)
	})
}

// Take has the process hold the claim, in place of any that it had. While it is in the queue,
// it holds nothing.
func (l *Lock) Take(ctx context.Context, claim journal.Claim, terms Terms) error {
	for {
		err := l.try(ctx, claim, terms)
		if !Obstructed(err) || terms.Wait == nil || !terms.Wait(err) {
			return err
		}
		if terms.Queue {
			if err := l.queue(ctx, claim); err != nil {
				return err
			}
		}
		if err := backoff.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
}

// try asks Check after it has the claim, since only then does the answer last. One that is in
// the queue asks before as well, so as not to take the lock over and over for nothing.
func (l *Lock) try(ctx context.Context, claim journal.Claim, terms Terms) error {
	if l.Seat().State == Queued {
		if err := l.Peek(ctx, claim, terms); err != nil {
			return err
		}
		if err := terms.check(ctx, claim); err != nil {
			return err
		}
	}
	if err := l.hold(ctx, claim, terms); err != nil {
		return err
	}
	return terms.check(ctx, claim)
}

func (terms Terms) check(ctx context.Context, claim journal.Claim) error {
	if terms.Check == nil {
		return nil
	}
	return terms.Check(ctx, claim)
}

func (l *Lock) hold(ctx context.Context, claim journal.Claim, terms Terms) error {
	return l.change(ctx, func(t *table, own *Seat) error {
		own.State, own.Claim, own.Ticket = Holding, claim, cmp.Or(own.Ticket, t.nextTicket())
		return t.makeWay(ctx, *own, terms)
	})
}

func (l *Lock) queue(ctx context.Context, claim journal.Claim) error {
	if seat := l.Seat(); seat.State == Queued && seat.Claim.Covers(claim) {
		return nil
	}
	return l.change(ctx, func(t *table, own *Seat) error {
		own.State, own.Claim, own.Ticket = Queued, claim, cmp.Or(own.Ticket, t.nextTicket())
		return nil
	})
}

// Grow widens the claim of a holder. It never waits, and the queue does not hold it back,
// since the queue may be waiting for it. If it fails, the holder keeps what it had.
func (l *Lock) Grow(ctx context.Context, claim journal.Claim, terms Terms) error {
	had := l.Seat().Claim
	if had.Covers(claim) {
		return nil
	}
	terms.InTurn = false
	if err := l.hold(ctx, had.With(claim), terms); err != nil {
		return err
	}
	err := terms.check(ctx, had.With(claim))
	if err != nil {
		return errors.Join(err, l.hold(ctx, had, Terms{}))
	}
	return nil
}

// makeWay fails if somebody is in the way of a seat. Otherwise it sees to it that no holder
// which has lapsed can come back beside it.
func (t *table) makeWay(ctx context.Context, own Seat, terms Terms) error {
	others := slices.DeleteFunc(slices.Clone(t.seats), func(s Seat) bool { return !s.excludes(own) })
	if i := slices.IndexFunc(others, Seat.holds); i >= 0 {
		return rival(others[i], own)
	}
	for _, other := range others {
		if terms.InTurn && other.isAheadOf(own) {
			return rival(other, own)
		}
		if !other.Dormant() {
			continue
		}
		t.evict(other.ID)
		if terms.Dormant == nil || other.foreign || other.sameRun(own) {
			continue
		}
		if err := terms.Dormant(ctx, other); err != nil {
			return err
		}
		t.remove(func(s Seat) bool { return s.ID == other.ID })
	}
	return nil
}

func (s Seat) isAheadOf(own Seat) bool {
	return s.State == Queued && !s.lapsed && (own.Ticket == 0 || cmp.Or(cmp.Compare(s.Ticket, own.Ticket), cmp.Compare(s.ID, own.ID)) < 0)
}

func rival(other, own Seat) error {
	return obstacle{&Rival{Seat: other, Alive: other.alive, Twin: other.sameRun(own)}}
}
