package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Resume goes on with a run from its journal, or with its rollback if that has
// begun. An error is bad input; whatever else happens is the result's outcome.
func Resume(ctx context.Context, config *rest.Config, id string, opts Options) (*journal.Result, error) {
	return takeOver(ctx, "resume", config, id, opts)
}

// Rollback undoes a run, finished or not, from its journal.
func Rollback(ctx context.Context, config *rest.Config, id string, opts Options) (*journal.Result, error) {
	return takeOver(ctx, "rollback", config, id, opts)
}

// Abandon closes a run that cannot be finished or undone, and changes nothing else.
func Abandon(ctx context.Context, config *rest.Config, id string, opts Options) (*journal.Result, error) {
	return takeOver(ctx, "abandon", config, id, opts)
}

func takeOver(ctx context.Context, action string, config *rest.Config, id string, opts Options) (*journal.Result, error) {
	if opts.RunID = id; id == "" {
		return nil, errors.New("the run's id is empty; `runbook history` lists the runs")
	}
	p, err := newProcess(action, nil, opts)
	if err != nil {
		return nil, err
	}
	defer p.close()
	ctx, cancel := p.suspendable(ctx)
	defer cancel()
	var result *journal.Result
	if err = p.open(ctx, Target{Config: config}); err == nil {
		result, err = p.takeOver(ctx)
	}
	if err != nil {
		result = p.refuse(cmp.Or(context.Cause(ctx), err))
	}
	return result, nil
}

// takeOver goes on with a run that is in the store. What can be answered without
// the lock is; all else is read again under it.
func (p *process) takeOver(ctx context.Context) (*journal.Result, error) {
	j, l, err := p.load(ctx)
	if err != nil {
		return nil, err
	}
	if result, err := p.alreadySettled(j, l); result != nil || err != nil {
		return result, err
	}
	if p.opts.DryRun {
		return p.rehearseRest(ctx, j).Result, nil
	}
	if hours, _ := timetableOf(l.start.Start); p.goesForward(l) && p.opts.WaitForWindow {
		if _, err := hours.await(ctx, p.notice); err != nil {
			return nil, err
		}
	}
	lock, err := p.lock(ctx, true, p.actor.Action == "run")
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	if j, err = p.store().Open(ctx, p.id); err != nil {
		return nil, err
	}
	return p.goOn(ctx, lock, j)
}

func (p *process) load(ctx context.Context) (*journal.Journal, *ledger, error) {
	j, err := p.store().Open(ctx, p.id)
	if err != nil {
		return nil, nil, err
	}
	l, err := p.adopt(j)
	return j, l, err
}

// adopt makes a journal's run this process's own.
func (p *process) adopt(j *journal.Journal) (*ledger, error) {
	if len(j.Lines()) == 0 {
		return nil, p.store().NoRun(p.id)
	}
	l := newLedger(j.Whole())
	j.Secrets = p.secrets
	then := l.start.Start
	// A journal may have been copied, with its namespace, from another cluster.
	if then.Cluster.ID != "" && p.identity.ID != "" && then.Cluster.ID != p.identity.ID && p.actor.Action != "abandon" {
		return nil, fmt.Errorf("run %s was made on another cluster (id %s); `runbook abandon %[1]s` closes it here", p.id, then.Cluster.ID)
	}
	for _, t := range l.trails {
		for _, w := range t.writes {
			p.secrets.AddFields(w.Object, w.Fields)
		}
	}
	if p.actor.Action == "run" {
		if difference := differentInput(then, p.start(p.started, false).Start); difference != "" {
			return nil, fmt.Errorf("run %s exists with other input: %s; choose another --run-id", p.id, differentInput(j.Lines()[0].Start, p.fresh(p.id, p.started).Lines()[0].Start))
		}
	}
	runbook, err := Loader.Restore(then.Root, then.Sources)
	if err == nil {
		var inv *spec.Invocation
		if inv, err = runbook.Bind(spec.Input{Values: then.Params}); err == nil {
			p.inv = inv
			inv.Conceal(p.secrets)
		}
	}
	if err != nil && p.goesForward(l) {
		return nil, fmt.Errorf("the runbook in the journal of run %s cannot be loaded, so it can only be rolled back: %w", p.id, err)
	}
	return l, nil
}

func (p *process) goesForward(l *ledger) bool {
	return !l.reversed && (p.actor.Action == "run" || p.actor.Action == "resume")
}

// alreadySettled returns the run's result if there is nothing left for this process to do.
func (p *process) alreadySettled(j *journal.Journal, l *ledger) (*journal.Result, error) {
	result := j.Result()
	state, action := result.State(), p.actor.Action
	switch {
	case state == journal.Unfinished, state == journal.Suspended:
		return nil, nil
	case state == journal.NeedsAttention && action != "run":
		return nil, nil
	case action == "rollback" && (state == journal.Succeeded || state == journal.Abandoned):
		return nil, nil
	case state == journal.Abandoned && action != "abandon":
		return nil, fmt.Errorf("run %s was abandoned; start a new run, or roll this one back", p.id)
	case action == "abandon" && state != journal.Abandoned:
		return nil, fmt.Errorf("run %s has ended as %s, so there is nothing to abandon", p.id, state)
	}
	p.notice(fmt.Sprintf("run %s has already ended as %s; nothing more was done", p.id, state))
	if err := p.logged(j); err != nil {
		return nil, err
	}
	if result.Outcome = state; action == "rollback" && l.reversed {
		result.Outcome = journal.Succeeded
	}
	return result, nil
}

// rehearseRest plays what this process is about to do on a copy of the journal.
func (p *process) rehearseRest(ctx context.Context, j *journal.Journal) *Rehearsal {
	fork, actor := j.Fork(), p.actor
	actor.Action = "plan"
	fork.Append(journal.Record{Type: journal.TookOver, Actor: &actor})
	return p.rehearse(ctx, fork, rehearsalOf{rollback: p.actor.Action == "rollback", forRun: !p.opts.DryRun})
}

// goOn is takeOver under the lock.
func (p *process) goOn(ctx context.Context, lock *live.Lock, j *journal.Journal) (*journal.Result, error) {
	l, err := p.adopt(j)
	if err != nil {
		return nil, err
	}
	if result, err := p.alreadySettled(j, l); result != nil || err != nil {
		return result, err
	}
	hours, err := timetableOf(l.start.Start)
	if err == nil && p.goesForward(l) {
		err = hours.check(false)
	}
	// Nobody is there to settle a Job's half-made change, so what would refuse a
	// person's resume rolls that back.
	unattended := p.actor.Action == "run"
	shown, objection := j.Result(), ""
	if err != nil && !unattended {
		return nil, fmt.Errorf("%w. A rollback needs no window", err)
	} else if err != nil {
		objection = err.Error()
	}
	opening := []journal.Record{{Type: journal.TookOver, Actor: new(p.actor)}}
	shown.Rehearsal, shown.Plan, shown.Steps = true, nil, nil
	// A rollback that is under way was decided on already, and is never blocked.
	if objection == "" && !p.opts.SkipRehearsal && (p.goesForward(l) || p.actor.Action == "rollback") {
		p.notice("rehearsing")
		r := p.rehearseRest(ctx, j)
		shown, objection = r.Result, r.Result.Reason
		opening = append(opening, journal.Record{Type: journal.Rehearsed, Plan: &r.plan})
		if objection != "" && !unattended && ctx.Err() == nil {
			p.refuseWith(&r.plan, errors.New(objection))
			return shown, nil
		}
	}
	if err := p.confirm(ctx, shown); err != nil {
		return nil, err
	}
	if err := hours.check(false); err != nil && p.goesForward(l) && !unattended {
		return nil, fmt.Errorf("%w. A rollback needs no window", err)
	}
	result, err := p.conduct(ctx, lock, j, opening, func(s *session) journal.End {
		switch {
		case p.actor.Action == "abandon":
			return journal.End{Outcome: journal.Abandoned, Reason: "closed by " + p.actor.User, Remaining: s.standing("nothing will undo it; settle it by hand")}
		case !p.goesForward(l):
			return s.reverse(ctx, lock, "a rollback was asked for")
		case objection != "":
			return p.fail(lock, s, errors.New("the rest of the run was refused: "+objection))
		}
		return p.transact(ctx, lock, s, hours)
	})
	if err == nil && unattended {
		result.Outcome = result.State() // finishing somebody's rollback is not the run's success
	}
	return result, err
}
