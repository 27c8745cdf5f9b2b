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

	"github.com/runbook/runbook/engine/internal/guard"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

// Run carries a runbook out as one transaction. An error is bad input; whatever
// else happens is the result's outcome.
func Run(ctx context.Context, config *rest.Config, inv *spec.Invocation, opts Options) (*journal.Result, error) {
	return run(ctx, dial(config), inv, opts)
}

func run(ctx context.Context, to dialer, inv *spec.Invocation, opts Options) (_ *journal.Result, err error) {
	if opts.WaitForWindow && opts.Window == "" {
		return nil, errors.New("--wait-for-window needs --window")
	}
	var l launch
	if opts.SavedPlan != nil {
		if l.saved, err = plan.ReadSaved(opts.SavedPlan); err != nil {
			return nil, err
		}
		opts.Allow = slices.Compact(slices.Sorted(slices.Values(slices.Concat(opts.Allow, l.saved.Start.Actor.Allowed))))
		opts.SkipRehearsal = false // it is how the plan is compared
	}
	if l.p, err = newProcess(journal.RunCommand, inv, opts); err != nil {
		return nil, err
	}
	defer l.p.close()
	ctx, cancel := l.p.suspendable(ctx)
	defer cancel()

	result, err := l.run(ctx, to)
	if opts.OwnPod != "" && live.Transient(err) {
		// An outage is no outcome: this may be the retry of a half-made change.
		err = fmt.Errorf("%w: %w", txn.ErrSuspended, err)
	}
	if err != nil {
		return l.p.refuse(cmp.Or(context.Cause(ctx), err)), nil
	}
	result.Outcome = result.State() // finishing somebody's rollback is not the run's success
	return result, nil
}

// A launch is all that comes before the first record of a run.
type launch struct {
	p     *process
	saved *plan.Saved
}

// run fails if it is refused before a rehearsal has anything to show.
func (l launch) run(ctx context.Context, to dialer) (*journal.Result, error) {
	p := l.p
	if err := p.connect(ctx, to); err != nil {
		return nil, err
	}
	begun, err := l.begun(ctx)
	if err != nil {
		return nil, err
	}
	if begun {
		return runAgain.takeOver(ctx, p)
	}
	if l.saved != nil {
		p.useRecorded(l.saved.Start.Start)
	}
	ahead, err := l.prepare(ctx)
	if err != nil {
		return nil, err
	}
	if ahead.refused() {
		p.logRefusal(ahead.rehearsal.Journal)
		return ahead.shown, nil
	}
	return l.begin(ctx, ahead)
}

// begun reports whether a run with this id exists. It fails if another is in the way.
func (l launch) begun(ctx context.Context) (bool, error) {
	p := l.p
	runs, err := p.store().Runs(ctx)
	if apierrors.IsForbidden(err) {
		return false, nil // the rehearsal lists this with all else that is missing
	}
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(runs, func(r journal.Summary) bool { return r.RunID == p.id }) {
		return true, nil
	}
	holder, err := p.site.HolderOf(ctx, p.opts.StateNamespace)
	switch {
	case p.opts.WaitForWindow || apierrors.IsForbidden(err):
		return false, nil // by then it may be otherwise
	case holder != nil && holder.Run != p.id:
		return false, errors.Join(heldBy(holder), unfinishedAmong(runs))
	}
	return false, cmp.Or(err, unfinishedAmong(runs))
}

// prepare rehearses, asks and waits for the window. The run is rehearsed before the
// wait, for whoever is there to see it, and again after.
func (l launch) prepare(ctx context.Context) (preview, error) {
	p := l.p
	hours, err := guard.HoursOf(p.start().Start)
	if err = cmp.Or(err, l.checkHours(hours)); err != nil {
		return preview{}, err
	}
	for {
		ahead, err := l.preview(ctx)
		if err = cmp.Or(err, ctx.Err()); err != nil || ahead.refused() {
			return ahead, err
		}
		if err := p.confirm(ctx, ahead); err != nil {
			return ahead, err
		}
		if err := l.checkHours(hours); err != nil {
			return ahead, err
		}
		waited, err := hours.Await(ctx, p.notice)
		if err != nil || !waited {
			return ahead, err
		}
		p.started = journal.Now()
	}
}

// checkHours fails if work may not begin now, unless it may be waited for.
func (l launch) checkHours(hours guard.Hours) error {
	if l.p.opts.WaitForWindow {
		_, err := hours.Next(time.Now())
		return err
	}
	return hours.Check(time.Now())
}

func (l launch) preview(ctx context.Context) (preview, error) {
	p := l.p
	if p.opts.SkipRehearsal {
		return preview{shown: p.draft(p.id, p.started).Result()}, nil
	}
	p.notice("rehearsing")
	terms := plan.Terms{ForRun: true}
	if l.saved == nil {
		return previewOf(p.rehearse(ctx, terms)), nil
	}
	r, err := p.stage.On(terms).Repeat(ctx, l.saved, p.inv, p.draft, p.start())
	if err != nil {
		return preview{}, err
	}
	return previewOf(r), nil
}

// begin takes the lock, and carries the run out.
func (l launch) begin(ctx context.Context, ahead preview) (*journal.Result, error) {
	p := l.p
	held, err := p.lock(ctx, waitFor{sameRun: true})
	if err != nil {
		return nil, err
	}
	defer held.Release()
	j, err := p.store().Open(ctx, p.id)
	if err != nil {
		return nil, err
	}
	if len(j.Lines()) > 0 {
		return runAgain.goOn(ctx, p, held, j) // its twin has got in first
	}
	runs, err := p.store().Runs(ctx)
	if err = cmp.Or(err, unfinishedAmong(runs)); err != nil {
		return nil, err
	}
	s := newSession(p, held, j)
	defer s.close()
	return s.conduct(ctx, slices.Insert(ahead.records(), 0, p.start()), s.transact(ahead))
}

// A preview is what a person is shown before a session.
type preview struct {
	shown *journal.Result
	// rehearsal is nil if there was none.
	rehearsal *Rehearsal
}

func previewOf(r *Rehearsal) preview { return preview{shown: r.Result, rehearsal: r} }

func (v preview) refused() bool { return v.rehearsal != nil && v.shown.Outcome == journal.Refused }

// undecided returns the error of an action that waits for a person's decision, if the rehearsal met one.
func (v preview) undecided() error {
	if v.rehearsal == nil {
		return nil
	}
	return v.rehearsal.Undecided
}

// records returns what the run's journal keeps of the preview.
func (v preview) records() []journal.Record {
	if v.rehearsal == nil {
		return nil
	}
	return []journal.Record{{Type: journal.Rehearsed, Plan: &v.rehearsal.Plan}}
}
