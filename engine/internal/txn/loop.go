package txn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A loop is the effect.Loop of one step, or of its undoing.
type loop struct {
	txn   *Txn
	pass  *pass
	task  *spec.Task
	step  *effect.Step
	clock *clock
	// unpaused is set if the step has changed something since its last pause.
	unpaused bool
}

// Do has work done. What is in doubt is settled before the work reads anything:
// otherwise the run's own write would look as if it had always been there.
func (l *loop) Do(ctx context.Context, work effect.Work) error {
	if err := context.Cause(l.pass.running); err != nil {
		return err
	}
	if err := l.txn.settle(ctx); err != nil {
		return err
	}
	return work(ctx, l.step)
}

// Commit implements effect.Loop. Nothing else applies an attempt.
func (l *loop) Commit(ctx context.Context, attempts ...effect.Attempt) ([]effect.Outcome, error) {
	intents := make([]ledger.Deed, len(attempts))
	for i, attempt := range attempts {
		intents[i] = l.stamped(attempt.Intent)
	}
	if err := l.txn.settle(ctx); err != nil {
		return nil, err
	}
	for _, guard := range l.pass.guards {
		if err := guard.Admit(ctx, l.task, intents); err != nil {
			return nil, refusal{err}
		}
	}
	if err := l.claim(ctx, intents); err != nil {
		return nil, err
	}

	l.txn.Record(ledger.Intents(slices.DeleteFunc(slices.Clone(intents), l.txn.Ledger.Announced))...)
	outcomes := make([]effect.Outcome, len(attempts))
	err := cmp.Or(l.pass.flush(), context.Cause(l.step.Life))
	if err == nil {
		l.applyAll(ctx, attempts, outcomes)
	}

	for i, outcome := range outcomes {
		if outcome.Result != nil {
			outcomes[i].Result = new(l.stamped(*outcome.Result))
		}
		if outcome.Unknown {
			l.txn.inDoubtUntil = time.Now().Add(inFlight)
			l.step.Waited = true
		}
		l.txn.declined[intents[i].Object.UID] = intents[i].Op == ledger.Evict && !outcome.Unknown
		l.unpaused = l.unpaused || outcome.Made()
	}
	l.txn.conclude(intents, outcomes)
	return outcomes, err
}

func (l *loop) stamped(deed ledger.Deed) ledger.Deed {
	deed.Step, deed.Undo = l.step.Entry.Key, l.pass.undo
	return deed
}

// applyAll fills in the outcomes, and shows how far it has come if that takes a while.
func (l *loop) applyAll(ctx context.Context, attempts []effect.Attempt, outcomes []effect.Outcome) {
	const reportEvery = 200 * time.Millisecond
	var group errgroup.Group
	var halted atomic.Bool
	var done atomic.Int64
	group.SetLimit(l.txn.settings.Concurrency)
	reported := time.Now()
	for i, attempt := range attempts {
		group.Go(func() error {
			defer done.Add(1)
			outcomes[i].Err = ctx.Err()
			if outcomes[i].Err == nil && !halted.Load() {
				outcomes[i] = attempt.Apply(ctx, l.txn.world)
			}
			if outcomes[i].Halt {
				halted.Store(true)
			}
			return nil
		})
		if time.Since(reported) > reportEvery {
			reported = time.Now()
			l.report(cluster.Progress{Ready: int(done.Load()), Total: len(attempts)})
		}
	}
	_ = group.Wait() // each error is in its outcome
}

// conclude journals what became of the intents, except where that is unknown.
func (t *Txn) conclude(intents []ledger.Deed, outcomes []effect.Outcome) {
	var results []ledger.Deed
	for i, outcome := range outcomes {
		switch {
		case outcome.Unknown:
		case outcome.Result == nil:
			results = append(results, intents[i].Unmade())
		default:
			results = append(results, *outcome.Result)
		}
	}
	t.Record(ledger.Results(results)...)
	for _, outcome := range outcomes {
		for _, warning := range outcome.Warnings {
			t.warn("%s", warning)
		}
	}
}

// Witness implements effect.Loop.
func (l *loop) Witness(results ...ledger.Deed) { l.txn.Record(ledger.Results(results)...) }

// Halts implements effect.Loop.
func (l *loop) Halts(err error) bool { return l.pass.halts(err) }

// Affects implements effect.Loop.
func (l *loop) Affects(ctx context.Context, refs []cluster.Ref) ([]workload.Baseline, error) {
	if l.task.Role != spec.Checks {
		l.step.Disturbs(refs...)
	}
	return l.txn.survey(ctx, l.step.Entry, refs)
}

// survey is Affects on behalf of any step.
func (t *Txn) survey(ctx context.Context, entry *ledger.Entry, refs []cluster.Ref) ([]workload.Baseline, error) {
	known := map[cluster.Key]bool{}
	for _, b := range entry.Baselines {
		known[b.Workload.Key()] = true
	}
	var fresh []cluster.Ref
	for _, ref := range refs {
		if !known[ref.Key()] {
			known[ref.Key()] = true
			fresh = append(fresh, ref)
		}
	}
	workloads, err := workload.Survey(ctx, t.run.Reader, fresh)
	if errors.Is(err, cluster.ErrUnknowable) {
		err = nil // a snapshot without pods can still show the edit
	}
	var baselines []workload.Baseline
	for _, w := range workloads {
		if w.Object != nil {
			baselines = append(baselines, w.Baseline())
		}
	}
	if baselines != nil {
		t.Record(journal.Record{Type: journal.Surveyed, StepKey: entry.Key, Baselines: baselines})
	}
	return entry.Baselines, err
}
