package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/guard"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
)

func (p *process) lockNamespace() string { return cmp.Or(p.opts.LockNamespace, p.opts.StateNamespace) }

// useLockOf has the process take its lock where the run's last one did, unless it was told otherwise.
func (p *process) useLockOf(last journal.Actor) {
	if p.seats == nil && p.opts.LockNamespace == "" {
		p.opts.LockNamespace, p.actor.LockNamespace = last.LockNamespace, last.LockNamespace
	}
}

// seated returns the process's seats, which store nothing until they are used.
func (p *process) seated() *seats {
	if p.seats == nil {
		as := lock.Seat{StateNamespace: p.opts.StateNamespace, Run: p.id, Runbook: p.runbook, User: p.actor.User, Host: p.actor.Host, InJob: p.actor.InJob}
		p.seats = newSeats(p.site, p.lockNamespace(), as)
	}
	return p.seats
}

// waitFor says which rivals are worth waiting for, even without --wait-for-lock.
type waitFor struct {
	// deadHolder is one that has not been seen to renew, and sameRun another process
	// of this very run.
	deadHolder, sameRun bool
}

func (w waitFor) covers(obstacle error) bool {
	rival, is := errors.AsType[*lock.Rival](obstacle)
	return is && (w.deadHolder && !rival.Alive || w.sameRun && rival.Twin)
}

// asNewcomer returns the terms of a run that has yet to change what it claims. One that has
// changed it gives way to no queue and to no unsettled run, since they may be waiting for it.
func (p *process) asNewcomer() lock.Terms {
	return lock.Terms{InTurn: true, Dormant: p.checkDormant, Check: func(ctx context.Context, claim journal.Claim) error {
		runs, err := p.store().Runs(ctx)
		return cmp.Or(err, p.unsettledAmong(runs, claim))
	}}
}

// take has the process hold a claim in the lock namespace, and reports whether it had to wait.
func (p *process) take(ctx context.Context, claim journal.Claim, terms lock.Terms, worth waitFor) (waited bool, _ error) {
	s, told := p.seated(), ""
	p.site.WriteUnder(s)
	if p.queuesUntil.IsZero() {
		p.queuesUntil = time.Now().Add(p.opts.WaitForLock)
	}
	terms.Queue = p.opts.WaitForLock > 0
	terms.Wait = func(obstacle error) bool {
		if !worth.covers(obstacle) && !time.Now().Before(p.queuesUntil) {
			return false
		}
		if told == "" && terms.Queue {
			_ = s.sitAtHome(ctx) // it only helps `status` to find the run
			p.listen()
		}
		if told != obstacle.Error() {
			told = obstacle.Error()
			p.notice(told + "; waiting for it")
			s.show(waitingFor(lock.Turn, p.queuesUntil, told))
		}
		return true
	}
	if err := s.main.Take(ctx, claim, terms); err != nil {
		return false, cmp.Or(context.Cause(ctx), p.advise(err))
	}
	if told != "" {
		s.show(waitingFor("", time.Time{}))
	}
	return told != "", nil
}

// lock is take, in every namespace that the process has a seat in.
func (p *process) lock(ctx context.Context, claim journal.Claim, worth waitFor) error {
	if _, err := p.take(ctx, claim, lock.Terms{}, worth); err != nil {
		return err
	}
	return p.advise(p.seats.takeHome(ctx))
}

// peek fails if a new run with that claim would now have to wait for another.
func (p *process) peek(ctx context.Context, claim journal.Claim, runs []journal.Summary) error {
	err := p.seated().main.Peek(ctx, claim, lock.Terms{InTurn: true})
	if apierrors.IsForbidden(err) || (waitFor{sameRun: true}).covers(err) {
		return nil // the rehearsal lists what is missing, and a twin is waited for
	}
	return cmp.Or(p.advise(err), p.unsettledAmong(runs, claim))
}

// advise adds to an obstacle what can be done about it.
func (p *process) advise(err error) error {
	rival, isRival := errors.AsType[*lock.Rival](err)
	switch {
	case lock.Obstructed(err) && p.opts.WaitForLock > 0:
		return fmt.Errorf("--wait-for-lock %s has run out: %w", p.opts.WaitForLock, err)
	case isRival && rival.StateNamespace == p.opts.StateNamespace && rival.State == lock.Holding:
		return fmt.Errorf("%w; wait for it, or queue with --wait-for-lock. `%s` shows where it is. If its process has died, %s",
			err, p.commandOn(rival.Run, "status"), p.waysToSettle(rival.Run))
	case isRival:
		return fmt.Errorf("%w; wait for that run to end, or queue with --wait-for-lock", err)
	}
	return err
}

// unsettledAmong fails if another run with an overlapping claim has yet to be settled.
func (p *process) unsettledAmong(runs []journal.Summary, claim journal.Claim) error {
	i := slices.IndexFunc(runs, func(r journal.Summary) bool { return r.RunID != p.id && r.Open() && r.Claim().Overlaps(claim) })
	if i < 0 {
		return nil
	}
	run := runs[i]
	return lock.Obstacle(fmt.Errorf("run %s (%s) is %s, and claims %s; unless it is still going, %s", run.RunID, run.Runbook, run.Outcome, run.Claim(), p.waysToSettle(run.RunID)))
}

func (p *process) waysToSettle(run string) string {
	return fmt.Sprintf("settle it first with `%s`, `%s` or `%s`", p.commandOn(run, "resume"), p.commandOn(run, "rollback"), p.commandOn(run, "abandon"))
}

// checkDormant fails unless the run that has left a seat is known to be settled.
func (p *process) checkDormant(ctx context.Context, seat lock.Seat) error {
	run, err := p.site.Store(seat.StateNamespace).Run(ctx, seat.Run)
	switch {
	case err != nil && !apierrors.IsForbidden(err):
		return err
	case err == nil && (run == nil || !run.Open()):
		return nil
	case err == nil && seat.StateNamespace == p.opts.StateNamespace:
		return p.unsettledAmong([]journal.Summary{*run}, journal.WholeCluster())
	}
	return lock.Obstacle(fmt.Errorf("run %s (%s) of %s is suspended or lost, and claims %s; its team must resume it, roll it back or abandon it, with --state-namespace %s --lock-namespace %s",
		seat.Run, seat.Runbook, seat.User, seat.Claim, seat.StateNamespace, p.lockNamespace()))
}

// freeStaleSeat frees the claim of a run that needs no settling, as when its process died before
// its first record. A team that may not read this one's journals could not tell.
func (p *process) freeStaleSeat(ctx context.Context) {
	seats, _ := lock.Seats(ctx, p.site, p.lockNamespace()) // the command has been refused already
	for _, seat := range seats {
		own := seat.Run == p.id && seat.StateNamespace == p.opts.StateNamespace
		if own && seat.Dormant() && p.checkDormant(ctx, seat) == nil && p.lock(ctx, journal.Claim{}, waitFor{}) == nil {
			p.parting = lock.Settled
			p.notice(fmt.Sprintf("run %s had left its claim on %s in the lock, which is now free", p.id, seat.Claim))
			return
		}
	}
}

// awaitWindow returns once work may begin, and whether it had to wait. Meanwhile the process
// claims nothing, and can be seen and stopped.
func (p *process) awaitWindow(ctx context.Context, hours guard.Hours) (bool, error) {
	defer p.seated().show(waitingFor("", time.Time{}))
	return hours.Await(ctx, func(opening time.Time, message string) {
		p.notice(message)
		p.queuesUntil = time.Time{}
		p.seats.show(waitingFor(lock.Window, opening, message))
		if err := p.seats.sit(ctx); err != nil {
			p.notice("until then, `runbook status` and `runbook stop` will not find this run: " + err.Error())
		}
		p.listen()
	})
}
