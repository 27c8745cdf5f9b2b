package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

// call is the command as a process of its own.
func (c command) call(ctx context.Context, to dialer, id string, opts Options) (*journal.Result, error) {
	if id == "" {
		return nil, errors.New("the run's id is empty; `runbook history` lists the runs")
	}
	opts.RunID = id
	p, err := newProcess(c.name, nil, opts)
	if err != nil {
		return nil, err
	}
	defer p.close()
	ctx, cancel := p.suspendable(ctx)
	defer cancel()
	var result *journal.Result
	err = p.connect(ctx, to)
	if err == nil {
		result, err = c.takeOver(ctx, p)
		if err != nil && c.tidy != nil {
			c.tidy(p, ctx)
		}
	}
	if err != nil {
		result = p.refuse(cmp.Or(context.Cause(ctx), err))
	}
	return p.concluded(result), nil
}

// takeOver does what can be done without the lock, and then goes on under it.
func (c command) takeOver(ctx context.Context, p *process) (*journal.Result, error) {
	j, err := c.open(p.store(), ctx, p.id)
	if err != nil {
		return nil, err
	}
	t, act, err := c.adopt(p, j)
	if err != nil {
		return nil, err
	}
	waiting, cancel := p.inbox.interrupts(ctx)
	defer cancel()
	// A request ends the wait for the window, but it takes the lock to obey it.
	if result, err := act.prepare(waiting, t); result != nil || err != nil && p.inbox.request() == nil {
		return result, err
	}
	if err := p.lock(ctx, t.claim(), c.waits); err != nil {
		return nil, err
	}
	return c.goOn(ctx, p)
}

// goOn acts on the run as it stands under the lock.
func (c command) goOn(ctx context.Context, p *process) (*journal.Result, error) {
	j, err := c.open(p.store(), ctx, p.id)
	if err != nil {
		return nil, err
	}
	t, act, err := c.adopt(p, j)
	if err != nil {
		return nil, err
	}
	if p.actor.InJob && c.name == journal.RunCommand && j.Summary().Parked() {
		return nil, fmt.Errorf("%w: a person has suspended it meanwhile", txn.ErrSuspended) // the Job's next pod waits
	}
	if err := p.seats.grow(ctx, t.claim(), lock.Terms{}); err != nil {
		return nil, p.advise(err)
	}
	s := newSession(p, j)
	defer s.close()
	return act.perform(ctx, t, s)
}

// A takeover is a run from the store, in the hands of another process.
type takeover struct {
	p       *process
	journal *journal.Journal
	start   *journal.Start
	result  *journal.Result
	// unloadable says why the recorded runbook cannot be run again, if it cannot.
	unloadable error
}

// adopt makes a journal's run the process's own, and looks up what to do with it.
func (c command) adopt(p *process, j *journal.Journal) (*takeover, action, error) {
	if len(j.Lines()) == 0 {
		return nil, nil, p.store().NoRun(p.id)
	}
	j.Secrets = p.secrets
	j.Recall()
	t := &takeover{p: p, journal: j, start: j.Whole()[0].Start, result: j.Result()}
	p.runbook = t.result.Runbook
	p.useLockOf(t.result.Actors[len(t.result.Actors)-1])
	for _, check := range c.checks {
		if err := check(t); err != nil {
			return nil, nil, err
		}
	}
	t.unloadable = t.restoreRunbook()
	return t, c.actions[t.standing()], nil
}

// claim is the whole cluster for a run of an earlier release, which recorded none.
func (t *takeover) claim() journal.Claim { return ptr.Deref(t.result.Claim, journal.WholeCluster()) }

// standing takes a run whose journal is damaged for stuck, unless it has been closed.
func (t *takeover) standing() standing {
	at := standingOf(t.result)
	if t.journal.Damage != nil && at != abandoned {
		return stuck
	}
	return at
}

func (t *takeover) restoreRunbook() error {
	runbook, err := Loader.Restore(t.start.Root, t.start.Sources)
	if err != nil {
		return err
	}
	inv, err := runbook.Bind(spec.Input{Values: t.start.Params})
	if err != nil {
		return err
	}
	t.p.inv = inv
	inv.Conceal(t.p.secrets)
	return nil
}

// sameCluster fails for a journal that was copied, with its namespace, from another cluster.
func (t *takeover) sameCluster() error {
	then, now := t.start.Cluster.ID, t.p.identity.ID
	if then != "" && now != "" && then != now {
		return fmt.Errorf("run %s was made on another cluster (id %s); `runbook abandon %[1]s` closes it here", t.p.id, then)
	}
	return nil
}

// sameInput fails unless the process was given what the run was.
func (t *takeover) sameInput() error {
	p := t.p
	p.useRecorded(t.start)
	if t.start.Difference(p.start().Start) == "" {
		return nil
	}
	masked := t.journal.Lines()[0].Start.Difference(p.draft(p.id, p.started).Lines()[0].Start)
	return fmt.Errorf("run %s exists with other input: %s; choose another --run-id", p.id, masked)
}

// sameApprovals fails if the process demands approvals that the run was not begun with.
func (t *takeover) sameApprovals() error {
	p := t.p
	if p.opts.Quorum.Approvers == nil {
		return nil
	}
	if t.result.Review == nil || t.result.Review.Digest != p.saved.Digest() {
		return fmt.Errorf("run %s exists, and was not begun with this saved plan; choose another --run-id", p.id)
	}
	_, err := p.saved.Review(p.opts.Quorum)
	return err
}

// A course is a way to rehearse the rest of a run.
type course func(context.Context, plan.Stage, *journal.Journal) *Rehearsal

func (t *takeover) forward(ctx context.Context, stage plan.Stage, j *journal.Journal) *Rehearsal {
	return stage.Forward(ctx, j, t.p.inv)
}

func (t *takeover) backward(ctx context.Context, stage plan.Stage, j *journal.Journal) *Rehearsal {
	return stage.Backward(ctx, j, t.p.inv)
}

// rehearse plays what the process is about to do on a copy of the journal.
func (t *takeover) rehearse(ctx context.Context, play course, terms plan.Terms) *Rehearsal {
	fork, actor := t.journal.Fork(), t.p.actor
	terms.AskedFor = actor.Command() == journal.RollbackCommand
	actor.Action = string(journal.PlanCommand)
	fork.Append(journal.Record{Type: journal.TookOver, Actor: &actor})
	return play(ctx, t.p.stageAnew(ctx).On(terms), fork)
}

// dryRun returns the rehearsal if no more than that was asked for, or else nil.
func (t *takeover) dryRun(ctx context.Context, play course) *journal.Result {
	if !t.p.opts.DryRun {
		return nil
	}
	return t.rehearse(ctx, play, plan.Terms{}).Result
}

// preview rehearses for a session, unless that is to be skipped.
func (t *takeover) preview(ctx context.Context, play course) preview {
	if t.p.opts.SkipRehearsal {
		return t.unrehearsed()
	}
	t.p.notice("rehearsing")
	ahead := previewOf(t.rehearse(ctx, play, plan.Terms{ForRun: true}))
	t.p.site.Expect(ahead.successors())
	return ahead
}

// unrehearsed shows the run as it stands.
func (t *takeover) unrehearsed() preview {
	shown := *t.result
	shown.Rehearsal, shown.Plan, shown.Steps = true, nil, nil
	return preview{shown: &shown}
}

// approve returns a result or an error unless both the rehearsal and the person agree.
func (t *takeover) approve(ctx context.Context, ahead preview) (*journal.Result, error) {
	if ahead.refused() && ctx.Err() == nil {
		t.p.refuse(errors.New(ahead.shown.Reason), ahead.records()...)
		return ahead.shown, nil
	}
	return nil, t.p.confirm(ctx, ahead)
}

// opening returns the first records of the session.
func (t *takeover) opening(ahead preview) []journal.Record {
	return slices.Insert(ahead.records(), 0, journal.Record{Type: journal.TookOver, Actor: new(t.p.actor)})
}
