package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
)

// A walk is a pass that carries a runbook's steps out: its own, or those that it has for an undo.
type walk struct {
	txn  *Txn
	pass *pass
	// timeout is that of a step which has none.
	timeout time.Duration
	// unguarded ends when the pass does, unless a guard is the cause.
	unguarded context.Context
	// allowed holds, by key, the kinds of finding that each step so far accepts.
	allowed map[string][]string
	// watches are those of the runbooks that it is in. Trip ends the pass, and is nil in an undo.
	watches []*watch
	trip    context.CancelCauseFunc
}

func (t *Txn) newWalk(p *pass, timeout time.Duration) *walk {
	return &walk{txn: t, pass: p, timeout: timeout, unguarded: p.running, allowed: map[string][]string{}}
}

// Forward carries out the steps that have not ended yet, checks that every change
// still holds, and returns the runbook's outputs.
func (t *Txn) Forward(ctx context.Context, inv *spec.Invocation, guards ...Guard) (map[string]any, error) {
	w := t.newWalk(&pass{txn: t, running: ctx, guards: guards, flush: t.Flush}, t.stepTimeout())
	for _, guard := range guards {
		watched, stop := guard.Watch(ctx)
		defer stop()
		ctx = watched
	}
	ctx, w.trip = context.WithCancelCause(ctx)
	defer w.trip(nil)
	w.pass.running = ctx
	if err := t.settle(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if barrier := t.Ledger.StoppedAt; barrier != nil {
		t.Record(journal.Record{Type: journal.Resumed, StepKey: barrier.Step})
	}
	if err := t.noteLapsed(ctx, t.Ledger.UnderMeasures()...); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	inv.Conceal(t.run.Secrets)
	outputs, err := inv.Walk(w.walker())
	if err != nil {
		return nil, w.endWatch(0, brief(err))
	}
	err = w.conclude(ctx)
	return outputs, w.endWatch(0, cmp.Or(context.Cause(ctx), err))
}

func (w *walk) walker() spec.Walker { return w.txn.walker(w.pass.running, w.visit, w) }

func (t *Txn) walker(ctx context.Context, visit func(*spec.Task) (map[string]any, error), keeper spec.Keeper) spec.Walker {
	return spec.Walker{
		RunID: t.run.ID, StartedAt: t.Ledger.Start.Time, Secrets: t.run.Secrets,
		Visit: visit, Keeper: keeper, Inspect: newInspector(ctx, t).inspect,
	}
}

// visit carries one step out, unless an earlier process has.
func (w *walk) visit(task *spec.Task) (map[string]any, error) {
	w.allowed[task.Key] = task.Allow
	w.txn.script.see(task)
	if earlier, finished := w.txn.Ledger.Finished(task.Key); finished {
		return w.txn.replay(earlier)
	}
	if err := w.startWatches(); err != nil {
		return nil, err
	}
	if task.Irreversible && !task.Skipped {
		if err := w.consult(); err != nil {
			return nil, err
		}
	}
	return w.carryOut(task, itsAction)
}

func itsAction(ctx context.Context, l *loop) (map[string]any, error) {
	return l.task.Action.(step.Action).Run(ctx, newStepRunner(l))
}

// Keep implements spec.Keeper.
func (w *walk) Keep(b spec.Block) { w.txn.script.Keep(b) }

// Checkpoint implements spec.Keeper.
func (w *walk) Checkpoint(task *spec.Task) error {
	if w.txn.Ledger.Passed(task.Key) {
		return nil
	}
	w.txn.Record(journal.Record{Type: journal.Reached, StepKey: task.Key, Name: task.Name})
	if err := w.pass.flush(); err != nil {
		return err
	}
	return w.consult()
}

// An act is all that a step does.
type act func(context.Context, *loop) (outputs map[string]any, _ error)

// carryOut records an act as a step.
func (w *walk) carryOut(task *spec.Task, do act) (map[string]any, error) {
	if err := context.Cause(w.pass.running); err != nil {
		return nil, err
	}
	record := journal.Step{
		Key: task.Key, Name: task.Name, Kind: task.Kind, Loops: task.Loops, Status: journal.Running,
		Timeout: text.OptionalDuration(task.Timeout), StartedAt: journal.Now(),
		Rollback: w.txn.Ledger.Reversed, UndoneBy: task.UndoneBy, MayLose: slices.Contains(task.Allow, string(journal.Irreversible)),
		Irreversible: task.Irreversible && !task.Skipped && task.Err == nil,
	}
	w.txn.world.Begin(task)
	outputs, err := w.perform(task, record, do)
	if errors.Is(err, ErrSuspended) || Superseded(err) {
		return nil, err // the step has not ended: whoever resumes takes it up
	}
	for _, guard := range w.pass.guards {
		if objection := guard.Review(task); objection != nil {
			err = refusal{objection}
		}
	}
	record.Status, record.Message = w.verdict(task, err)
	err = w.clearUp(&record, err)
	record.Irreversible = w.isFinal(task, record)
	record.EndedAt = journal.Now()
	if task.Gives && outputs != nil && w.txn.journal.Resumable() {
		record.Outputs = []byte(change.Show(outputs))
	}
	w.txn.Record(journal.Record{Type: journal.StepEnded, StepKey: task.Key, Step: &record})
	switch record.Status {
	case journal.Failed:
		return nil, fmt.Errorf("step %s (%s) failed: %w", task.Key, task.Name, err)
	case journal.Warned:
		return outputs, spec.ErrWarned
	}
	if task.Kind == step.ApprovalKind || record.Status == journal.Changed && !showsItself(w.txn.Ledger.Step(task.Key)) {
		return outputs, w.pass.flush()
	}
	return outputs, nil
}

// showsItself reports whether another process could tell from the cluster all that a step has
// done. Its results can then wait for the next intent, wait or end, and go with that.
func showsItself(entry *ledger.Entry) bool {
	hidden := func(c journal.Change) bool { return c.Op != journal.Update || c.Consumed }
	return entry.Action == nil && !slices.ContainsFunc(entry.Changes, hidden)
}

// isFinal reports whether a step that has ended is a point of no return. An action of which
// nothing has run is none, and a step that a rehearsal cannot know may be one.
func (w *walk) isFinal(task *spec.Task, ended journal.Step) bool {
	switch {
	case ended.Status == journal.Unverified:
		return task.Irreversible
	case task.Role == spec.Runs && !task.ReadOnly:
		return task.Irreversible && w.txn.Ledger.Step(task.Key).Action.MayHaveActed()
	}
	return ended.Irreversible
}

func (w *walk) perform(task *spec.Task, record journal.Step, do act) (outputs map[string]any, err error) {
	if task.Skipped {
		return nil, nil
	}
	w.txn.Record(journal.Record{Type: journal.StepBegan, StepKey: task.Key, Step: &record})
	if task.Err != nil {
		return nil, brief(task.Err)
	}
	err = w.pass.runStep(task, cmp.Or(task.Timeout, w.timeout), func(ctx context.Context, l *loop) (err error) {
		outputs, err = w.direct(ctx, l, do)
		return err
	})
	if harm, is := errors.AsType[*Harm](err); is {
		w.txn.Record(journal.Record{Type: journal.Found, StepKey: task.Key, Findings: harm.Findings})
	}
	return outputs, err
}

func (w *walk) verdict(task *spec.Task, err error) (journal.Status, string) {
	entry := w.txn.Ledger.Step(task.Key)
	doubt := w.txn.world.End(w.pass.running, task, err)
	switch {
	case doubt != "" && !w.pass.halts(err):
		return journal.Unverified, doubt
	case task.Skipped:
		return journal.Skipped, ""
	case err != nil && task.Warn && !w.pass.halts(err) && !errors.Is(err, step.ErrHalfDone):
		return journal.Warned, err.Error()
	case err != nil:
		return journal.Failed, err.Error()
	case len(journal.Net(entry.Changes))+entry.Evictions > 0, entry.Action.MayHaveActed():
		return journal.Changed, ""
	case task.Role == spec.Checks, task.ReadOnly:
		return journal.Passed, ""
	}
	return journal.Unchanged, ""
}

// replay returns what a step gave when it ended, in an earlier process.
func (t *Txn) replay(ended journal.Step) (outputs map[string]any, _ error) {
	if ended.Outputs != nil {
		if err := kjson.Unmarshal(ended.Outputs, &outputs); err != nil {
			return nil, fmt.Errorf("reading the outputs of step %s from the journal: %w", ended.Key, err)
		}
	}
	objects, _ := outputs["objects"].([]any)
	for _, object := range objects {
		conceal(t.run.Secrets, object.(map[string]any))
	}
	if ended.Status == journal.Warned {
		return outputs, spec.ErrWarned
	}
	return outputs, nil
}

// brief puts faults in a runbook on one line each.
func brief(err error) error {
	faults, is := err.(spec.Errors) //nolint:errorlint // one that is wrapped is brief already
	if !is {
		return err
	}
	errs := make([]error, len(faults))
	for i, fault := range faults {
		short := *fault
		short.Source = ""
		errs[i] = &short
	}
	return errors.Join(errs...)
}
