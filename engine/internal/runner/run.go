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

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Run carries a runbook out as one transaction. An error is bad input; whatever
// else happens is the result's outcome.
func Run(ctx context.Context, config *rest.Config, inv *spec.Invocation, opts Options) (*journal.Result, error) {
	if opts.WaitForWindow && opts.Window == "" {
		return nil, errors.New("--wait-for-window needs --window")
	}
	var saved *savedPlan
	if opts.SavedPlan != nil {
		var err error
		if saved, err = readSavedPlan(opts.SavedPlan); err != nil {
			return nil, err
		}
		opts.Allow = slices.Compact(slices.Sorted(slices.Values(slices.Concat(opts.Allow, saved.start.Actor.Allowed))))
		opts.SkipRehearsal = false // it is how the plan is compared
	}
	p, err := newProcess("run", inv, opts)
	if err != nil {
		return nil, err
	}
	defer p.close()
	ctx, cancel := p.suspendable(ctx)
	defer cancel()
	result, err := p.run(ctx, config, saved)
	if opts.OwnPod != "" && live.Transient(err) {
		// An outage is no outcome: this may be the retry of a half-made change.
		err = fmt.Errorf("%w: %w", errSuspended, err)
	}
	if err != nil {
		result = p.refuse(cmp.Or(context.Cause(ctx), err))
	}
	return result, nil
}

// run fails if it is refused before a rehearsal has anything to show.
func (p *process) run(ctx context.Context, config *rest.Config, saved *savedPlan) (*journal.Result, error) {
	if err := p.open(ctx, Target{Config: config}); err != nil {
		return nil, err
	}
	if begun, err := p.begun(ctx); err != nil {
		return nil, err
	} else if begun {
		return p.takeOver(ctx)
	}
	hours, err := timetableOf(p.start(p.started, false).Start)
	if err == nil {
		err = hours.check(p.opts.WaitForWindow)
	}
	if err != nil {
		return nil, err
	}
	// It is rehearsed before the wait, for whoever is there to see it, and again after.
	var r *Rehearsal
	for again := true; again; {
		if r, err = p.preflight(ctx, saved); err != nil || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
		if r.Result.Outcome == journal.Refused {
			p.logRefusal(r.journal)
			return r.Result, nil
		}
		if err := p.confirm(ctx, r.Result); err != nil {
			return nil, err
		}
		if err := hours.check(p.opts.WaitForWindow); err != nil {
			return nil, err
		}
		if again, err = hours.await(ctx, p.notice); err != nil {
			return nil, err
		} else if again {
			p.started = journal.Now()
		}
	}
	lock, err := p.lock(ctx, false, true)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	j, err := p.store().Open(ctx, p.id)
	if err == nil && len(j.Lines()) > 0 {
		return p.goOn(ctx, lock, j) // its twin has got in first
	}
	if err = cmp.Or(err, p.noneUnfinished(ctx)); err != nil {
		return nil, err
	}
	records := []journal.Record{p.start(p.started, false)}
	if r.journal != nil {
		records = append(records, journal.Record{Type: journal.Rehearsed, Plan: &r.plan})
	}
	return p.conduct(ctx, lock, j, records, func(s *session) journal.End { return p.transact(ctx, lock, s, hours) })
}

// begun reports whether a run with this id exists, or is about to.
func (p *process) begun(ctx context.Context) (bool, error) {
	runs, err := p.store().Runs(ctx)
	if apierrors.IsForbidden(err) {
		return false, nil // the rehearsal lists this with all else that is missing
	}
	if err != nil || slices.ContainsFunc(runs, func(r journal.Summary) bool { return r.RunID == p.id }) {
		return err == nil, err
	}
	holder, err := p.live.HolderOf(ctx, p.opts.StateNamespace)
	switch {
	case p.opts.WaitForWindow || apierrors.IsForbidden(err):
		return false, nil // by then it may be otherwise
	case holder != nil && holder.Run != p.id:
		return false, errors.Join(heldBy(holder), unfinishedAmong(runs))
	}
	return false, cmp.Or(err, unfinishedAmong(runs))
}

func (p *process) noneUnfinished(ctx context.Context) error {
	runs, err := p.store().Runs(ctx)
	return cmp.Or(err, unfinishedAmong(runs))
}

func unfinishedAmong(runs []journal.Summary) error {
	i := slices.IndexFunc(runs, journal.Summary.Open)
	if i < 0 {
		return nil
	}
	return fmt.Errorf("run %[1]s (%[2]s) is %[3]s; unless it is still going, settle it first with `runbook resume %[1]s`, `runbook rollback %[1]s` or `runbook abandon %[1]s`",
		runs[i].RunID, runs[i].Runbook, runs[i].Outcome)
}

// preflight rehearses the run, unless that is to be skipped.
func (p *process) preflight(ctx context.Context, saved *savedPlan) (*Rehearsal, error) {
	if p.opts.SkipRehearsal {
		return &Rehearsal{Result: p.fresh(p.id, p.started).Result()}, nil
	}
	if p.notice("rehearsing"); saved != nil {
		return p.holdTo(ctx, saved)
	}
	return p.rehearse(ctx, p.fresh(p.id, p.started), rehearsalOf{forRun: true}), nil
}

// conduct opens a session on the live cluster with the given records, has work
// done in it, and ends it. It fails if not even those records can be stored.
func (p *process) conduct(ctx context.Context, lock *live.Lock, j *journal.Journal, opening []journal.Record, work func(*session) journal.End) (*journal.Result, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	life, end := p.lifetime(lock)
	defer end()
	j.Log, j.Key, j.Secrets = p.log, p.opts.SignKey, p.secrets
	j.Observe = func(record journal.Record) { p.opts.Observe(Event{Record: &record}) }
	s := newSession(life, p.live, p.helm, j, p.opts)
	s.may = p.live.May
	for _, record := range opening {
		s.record(record)
	}
	var last journal.End
	switch err := s.flush(); {
	case errors.Is(err, journal.ErrLog) && s.untouched():
		last = journal.End{Outcome: journal.Refused, Reason: err.Error()}
	case errors.Is(err, journal.ErrLog):
		last = s.stopped(journal.Suspended, err)
	case err != nil:
		return nil, err
	default:
		p.announce(life, lock, "Started", fmt.Sprintf("%s began to %s %s", p.actor.User, p.actor.Action, s.start.Start.Runbook), false)
		last = work(s)
	}
	result := s.finish(last)
	p.announce(life, lock, "Ended", fmt.Sprintf("%s: %s", result.Runbook, result.State()), result.Outcome != journal.Succeeded)
	return result, nil
}

// lifetime returns the context in which records can be stored: until the lock is
// lost, or a little after the run is told to suspend.
func (p *process) lifetime(lock *live.Lock) (context.Context, context.CancelFunc) {
	stopping, stop := p.suspendable(context.Background())
	life, end := context.WithCancelCause(context.Background())
	afterStop := context.AfterFunc(stopping, func() { time.AfterFunc(grace, func() { end(errSuspended) }) })
	afterLoss := context.AfterFunc(lock.Lost, func() { end(context.Cause(lock.Lost)) })
	return life, func() { afterStop(); afterLoss(); stop(); end(nil) }
}

func (p *process) announce(ctx context.Context, lock *live.Lock, reason, message string, warning bool) {
	if err := lock.Announce(ctx, p.id, "Run"+reason, fmt.Sprintf("run %s: %s", p.id, message), warning); err != nil && ctx.Err() == nil {
		p.notice("the Kubernetes Event could not be recorded: " + err.Error())
	}
}
