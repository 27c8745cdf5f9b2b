package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/guard"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

// Run carries a runbook out as one transaction. An error is bad input; whatever
// else happens is the result's outcome.
func Run(ctx context.Context, config *rest.Config, inv *spec.Invocation, opts Options) (*journal.Result, error) {
	return run(ctx, dial(config), inv, opts)
}

func run(ctx context.Context, to dialer, inv *spec.Invocation, opts Options) (*journal.Result, error) {
	if opts.WaitForWindow && opts.Window == "" {
		return nil, errors.New("--wait-for-window needs --window")
	}
	p, err := newProcess(journal.RunCommand, inv, opts)
	if err != nil {
		return nil, err
	}
	defer p.close()
	ctx, cancel := p.suspendable(ctx)
	defer cancel()

	l := &launch{p: p}
	result, err := l.run(ctx, to)
	if opts.OwnPod != "" && live.Transient(err) {
		// An outage is no outcome: this may be the retry of a half-made change.
		err = fmt.Errorf("%w: %w", txn.ErrSuspended, err)
	}
	if err != nil {
		result = p.refuse(cmp.Or(context.Cause(ctx), err))
	}
	if result.Outcome == journal.Refused && l.fresh && p.seats != nil {
		p.leaveWord(result)
	}
	result.Outcome = result.State() // finishing somebody's rollback is not the run's success
	return p.concluded(result), nil
}

// leaveWord has `status` say why a run that it may have shown as waiting has no journal.
func (p *process) leaveWord(refusal *journal.Result) {
	p.parting = lock.Settled
	p.seats.show(summedUp(journal.Summary{
		RunID: p.id, Runbook: p.runbook, Outcome: journal.Refused, Reason: journal.Brief(refusal.Reason),
		User: p.actor.User, Ticket: refusal.Ticket, StartedAt: refusal.StartedAt, UpdatedAt: refusal.EndedAt,
	}))
}

// A launch is all that comes before the first record of a run.
type launch struct {
	p     *process
	hours guard.Hours
	// census waits for the list of the runs that the store had at first, and latest is the one
	// that was last checked under the lock.
	census func() census
	latest census
	// fresh is set while the run is known to have no journal.
	fresh bool
}

// run fails if it is refused before a rehearsal has anything to show.
func (l *launch) run(ctx context.Context, to dialer) (*journal.Result, error) {
	p := l.p
	err := p.connect(ctx, to)
	if err != nil {
		return nil, err
	}
	if p.opts.RunID != "" {
		begun, err := p.store().Run(ctx, p.id)
		if err != nil && !apierrors.IsForbidden(err) { // the rehearsal lists that with all else that is missing
			return nil, err
		}
		if begun != nil {
			return l.again(ctx, begun)
		}
	}
	l.census = p.startCensus(ctx)
	l.fresh = true
	waiting, cancel := p.inbox.interrupts(ctx)
	defer cancel()
	result, err := l.anew(waiting)
	if errors.Is(err, errBegun) {
		l.fresh = false
		return runAgain.takeOver(ctx, p)
	}
	if stop, is := errors.AsType[*stopError](p.inbox.request()); is && err != nil {
		// It is a refusal even if the run was to be suspended, or a Job would start it again.
		return nil, errors.New("it was stopped before it began, " + stop.By())
	}
	return result, err
}

var errBegun = errors.New("another process of this run has got in first")

// again goes on with a run that has begun. A Job leaves one alone while a person has it suspended.
func (l *launch) again(ctx context.Context, run *journal.Summary) (_ *journal.Result, err error) {
	p := l.p
	parked := func() bool { return p.actor.InJob && run != nil && run.Parked() }
	if parked() {
		p.notice(fmt.Sprintf("a person has suspended this run; waiting for `%s` or `%s`", p.command("resume"), p.command("rollback")))
	}
	for parked() {
		if err := backoff.Sleep(ctx, 2*time.Second); err != nil {
			return nil, err
		}
		if run, err = p.store().Run(ctx, p.id); err != nil {
			return nil, err
		}
	}
	return runAgain.takeOver(ctx, p)
}

// anew rehearses, asks, and waits for the window and for its turn. The run is rehearsed before
// a wait, for whoever is there to see it, and again after.
func (l *launch) anew(ctx context.Context) (*journal.Result, error) {
	p := l.p
	if err := l.checkAtOnce(); err != nil {
		return nil, err
	}
	for ; ; p.started = journal.Now() {
		ahead, objection := l.preview(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		sound, claim := objection == nil && !ahead.refused(), l.claimOf(ahead)
		if !sound && !l.mayPass(ctx, claim) {
			return l.refuse(ahead, cmp.Or(l.checkWay(ctx, claim), objection))
		}
		if sound {
			waited, err := l.awaitGoAhead(ctx, ahead, claim)
			if err != nil {
				return nil, err
			}
			if waited {
				continue
			}
		}
		waited, err := l.awaitTurn(ctx, claim)
		if err != nil {
			return nil, err
		}
		if l.latest.has(p.id) {
			return nil, errBegun
		}
		if sound && !waited {
			return l.begin(ctx, ahead)
		}
	}
}

// checkAtOnce fails for what no rehearsal is needed to see.
func (l *launch) checkAtOnce() (err error) {
	if err := l.p.adoptSaved(); err != nil {
		return err
	}
	l.hours, err = guard.HoursOf(l.p.start().Start)
	return cmp.Or(err, l.checkHours())
}

// checkWay fails if another run is in the way, unless that may be otherwise after a wait.
func (l *launch) checkWay(ctx context.Context, claim journal.Claim) error {
	if l.p.opts.WaitForWindow || l.p.opts.WaitForLock > 0 {
		return nil
	}
	return l.p.peek(ctx, claim, l.census().runs)
}

// checkHours fails if work may not begin now, unless it may be waited for.
func (l *launch) checkHours() error {
	if l.p.opts.WaitForWindow {
		_, err := l.hours.Next(time.Now())
		return err
	}
	return l.hours.Check(time.Now())
}

func (l *launch) preview(ctx context.Context) (preview, error) {
	p := l.p
	if p.opts.SkipRehearsal {
		return preview{shown: p.draft(p.id, p.started).Result()}, nil
	}
	p.notice("rehearsing")
	r, err := p.rehearse(ctx, plan.Terms{ForRun: true})
	if err != nil {
		return preview{}, err
	}
	r.Result.Review = p.review
	return previewOf(r), nil
}

// claimOf returns what the run is expected to need. A rehearsal that broke off may not have
// come to its first write.
func (l *launch) claimOf(ahead preview) journal.Claim {
	switch {
	case ahead.refused():
		return ahead.rehearsal.Plan.Claim.With(l.p.secrets.Public(journal.ClaimOf(l.p.opts.Namespace)))
	case ahead.rehearsal != nil:
		return *ahead.rehearsal.Plan.Claim
	case l.p.saved != nil:
		return l.p.saved.Claim()
	}
	return journal.WholeCluster()
}

// mayPass reports whether the run is to queue, although its rehearsal objects. That may have
// seen no more than another run's half-made change.
func (l *launch) mayPass(ctx context.Context, claim journal.Claim) bool {
	if l.p.opts.WaitForLock == 0 {
		return false
	}
	runs, _ := l.p.store().Runs(ctx) // what cannot be read is not waited for
	return lock.Obstructed(l.p.peek(ctx, claim, runs))
}

func (l *launch) refuse(ahead preview, objection error) (*journal.Result, error) {
	if objection != nil {
		return nil, objection
	}
	l.p.logRefusal(ahead.rehearsal.Journal)
	return ahead.shown, nil
}

// awaitGoAhead waits for the person and for the window, and reports whether the window was closed.
func (l *launch) awaitGoAhead(ctx context.Context, ahead preview, claim journal.Claim) (waited bool, _ error) {
	if l.p.opts.Confirm != nil {
		if err := l.checkWay(ctx, claim); err != nil {
			return false, err
		}
	}
	if err := l.p.confirm(ctx, ahead); err != nil {
		return false, err
	}
	if err := l.checkHours(); err != nil {
		return false, err
	}
	return l.p.awaitWindow(ctx, l.hours)
}

// awaitTurn takes the lock. It queues no longer than the window has time for changes.
func (l *launch) awaitTurn(ctx context.Context, claim journal.Claim) (waited bool, _ error) {
	if l.hours.Check(time.Now()) == nil {
		watched, cancel := l.hours.Watch(ctx)
		defer cancel()
		ctx = watched
	}
	terms := l.p.asNewcomer()
	terms.Check = func(ctx context.Context, claim journal.Claim) error {
		l.latest = l.p.renewCensus(ctx, l.census)
		return cmp.Or(l.latest.err, l.p.unsettledAmong(l.latest.runs, claim))
	}
	return l.p.take(ctx, claim, terms, waitFor{sameRun: true})
}

// begin carries the run out.
func (l *launch) begin(ctx context.Context, ahead preview) (*journal.Result, error) {
	p := l.p
	if err := p.seats.takeHome(ctx); err != nil {
		return nil, p.advise(err)
	}
	l.fresh = false
	opening := []journal.Record{p.start(), {Type: journal.Claimed, Claim: new(p.seats.main.Seat().Claim)}}
	if p.review != nil {
		opening = append(opening, journal.Record{Type: journal.Reviewed, Review: p.review})
	}
	if !slices.ContainsFunc(l.latest.runs, journal.Summary.Open) {
		p.seats.show(func(a *lock.Activity) { a.Alone = true })
	}
	p.site.Expect(ahead.successors())
	s := newSession(p, &journal.Journal{RunID: p.id, Store: p.store()})
	defer s.close()
	return s.conduct(ctx, append(opening, ahead.records()...), s.transact(ahead))
}
