package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
)

// A walk is a pass that carries a runbook's steps out.
type walk struct {
	txn  *Txn
	pass *pass
	// allowed holds, by key, the kinds of finding that each step so far accepts.
	allowed map[string][]string
}

// Forward carries out the steps that have not ended yet, checks that every change
// still holds, and returns the runbook's outputs.
func (t *Txn) Forward(ctx context.Context, inv *spec.Invocation, guards ...Guard) (map[string]any, error) {
	for _, guard := range guards {
		watched, stop := guard.Watch(ctx)
		defer stop()
		ctx = watched
	}
	if err := t.settle(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	w := walk{txn: t, allowed: map[string][]string{}, pass: &pass{txn: t, running: ctx, guards: guards, flush: t.Flush}}
	inv.Conceal(t.run.Secrets)
	outputs, err := inv.Walk(spec.Walker{
		RunID: t.run.ID, StartedAt: t.Ledger.Start.Time, Secrets: t.run.Secrets, Visit: w.visit, Inspect: newInspector(ctx, t).inspect,
	})
	if err != nil {
		return nil, brief(err)
	}
	err = w.conclude(ctx)
	return outputs, cmp.Or(context.Cause(ctx), err)
}

// visit carries one step out, unless an earlier process has.
func (w walk) visit(task *spec.Task) (map[string]any, error) {
	w.allowed[task.Key] = task.Allow
	if earlier, finished := w.txn.Ledger.Finished(task.Key); finished {
		return w.replay(earlier)
	}
	return w.carryOut(task, func(ctx context.Context, l *loop) (map[string]any, error) {
		return task.Action.(step.Action).Run(ctx, newStepRunner(l))
	})
}

// An act is all that a step does.
type act func(context.Context, *loop) (outputs map[string]any, _ error)

// carryOut records an act as a step.
func (w walk) carryOut(task *spec.Task, do act) (map[string]any, error) {
	if err := context.Cause(w.pass.running); err != nil {
		return nil, err
	}
	record := journal.Step{
		Key: task.Key, Name: task.Name, Kind: task.Kind, Status: journal.Running,
		Timeout: text.OptionalDuration(task.Timeout), StartedAt: journal.Now(),
	}
	w.txn.world.Begin(task)
	outputs, err := w.perform(task, record, do)
	if errors.Is(err, ErrSuspended) || Superseded(err) {
		return nil, err // the step has not ended: whoever resumes takes it up
	}
	record.Status, record.Message = w.verdict(task, err)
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
	case journal.Changed:
		return outputs, w.pass.flush()
	}
	return outputs, nil
}

func (w walk) perform(task *spec.Task, record journal.Step, do act) (outputs map[string]any, err error) {
	if task.Skipped {
		return nil, nil
	}
	w.txn.Record(journal.Record{Type: journal.StepBegan, StepKey: task.Key, Step: &record})
	if task.Err != nil {
		return nil, brief(task.Err)
	}
	err = w.pass.runStep(task, cmp.Or(task.Timeout, w.txn.stepTimeout()), func(ctx context.Context, l *loop) (err error) {
		outputs, err = do(ctx, l)
		return err
	})
	if harm, is := errors.AsType[*Harm](err); is {
		w.txn.Record(journal.Record{Type: journal.Found, StepKey: task.Key, Findings: harm.Findings})
	}
	return outputs, err
}

func (w walk) verdict(task *spec.Task, err error) (journal.Status, string) {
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
func (w walk) replay(ended journal.Step) (outputs map[string]any, _ error) {
	if ended.Outputs != nil {
		if err := kjson.Unmarshal(ended.Outputs, &outputs); err != nil {
			return nil, fmt.Errorf("reading the outputs of step %s from the journal: %w", ended.Key, err)
		}
	}
	objects, _ := outputs["objects"].([]any)
	for _, object := range objects {
		conceal(w.txn.run.Secrets, object.(map[string]any))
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
