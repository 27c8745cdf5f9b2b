package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

var errGiven = errors.New("the case has it fail")

// A director is the world of one case: a copy of the snapshot, in which steps come to what they
// are given. A guard is asked only while the run waits for it, so one step plays at a time.
type director struct {
	*plan.Understudy
	premises []*spec.Premise
	// due holds the premises whose `during` has come, and used those that a step has met.
	due, used map[*spec.Premise]bool
	// cue is that of the step which is playing, or nil if that is given nothing.
	cue *cue
	// doubts holds what End has to say of the steps that Direct has ended.
	doubts map[*spec.Task]string
}

var (
	_ txn.World    = (*director)(nil)
	_ txn.Director = (*director)(nil)
)

func newDirector(premises []*spec.Premise) *director {
	return &director{premises: premises, due: map[*spec.Premise]bool{}, used: map[*spec.Premise]bool{}, doubts: map[*spec.Task]string{}}
}

// Direct implements txn.Director.
func (d *director) Direct(ctx context.Context, take txn.Take) (map[string]any, error) {
	outputs, err := d.play(ctx, take)
	if !d.makesDue(take.Task) {
		return outputs, err
	}
	if stopped := take.Consult(); stopped != nil {
		return outputs, stopped
	}
	return outputs, err
}

// play carries a step out and ends it, so that guards can be asked on the same copy.
func (d *director) play(ctx context.Context, take txn.Take) (map[string]any, error) {
	task, premise := take.Task, d.premiseOf(take.Task)
	if premise == nil {
		outputs, err := take.Act()
		d.doubts[task] = d.Understudy.End(ctx, task, err)
		return outputs, err
	}
	c := &cue{Answer: premise.Answer}
	d.cue = c
	outputs, err := take.Act()
	d.cue = nil
	switch {
	case task.Kind == "job" && errors.Is(err, effect.ErrPlanned):
		c.answered = true
		err = take.Do(ctx, effect.SupposeJob(c.exitCode(), c.Stdout, &outputs))
	case task.Kind == "metric" && errors.Is(err, errNoChange):
		err = nil // it has held, and so will for as long as it must
	}
	if c.Fail && (err == nil || !c.answered) {
		err = errGiven
	}
	if c.Fail || c.answered {
		d.EndDictated(ctx, task)
		d.doubts[task], d.used[premise] = "", true
		return outputs, err
	}
	d.doubts[task] = d.Understudy.End(ctx, task, err)
	d.used[premise] = d.used[premise] || task.Role != spec.Runs && task.Kind != "metric" // any other has only to be reached
	return outputs, err
}

// End implements txn.World.
func (d *director) End(ctx context.Context, task *spec.Task, result error) string {
	doubt, ended := d.doubts[task]
	if !ended {
		return d.Understudy.End(ctx, task, result)
	}
	delete(d.doubts, task)
	return doubt
}

// premiseOf returns the most precise of the premises that hold of a step now, or nil. The steps
// that a rollback makes up, such as draining a node again, are given nothing.
func (d *director) premiseOf(task *spec.Task) (best *spec.Premise) {
	for _, p := range d.premises {
		holds := task.Written && p.Steps.Covers(task.Key) && (p.During == nil || d.due[p])
		if holds && (best == nil || slices.Compare(p.Steps.Precision(), best.Steps.Precision()) > 0) {
			best = p
		}
	}
	return best
}

// makesDue reports whether a guard's premise begins to hold during that step.
func (d *director) makesDue(task *spec.Task) (begins bool) {
	for _, p := range d.premises {
		if p.During != nil && !d.due[p] && task.Written && p.During.Covers(task.Key) {
			d.due[p], begins = true, true
		}
	}
	return begins
}

// unused returns a failure for each premise that no step has met.
func (d *director) unused(result *journal.Result) (failures []Failure) {
	for _, p := range d.premises {
		if !d.used[p] {
			failures = append(failures, Failure{
				Line: p.At.Line(), Expected: fmt.Sprintf("that %q meets what it is given", p.Name), Happened: d.whyUnused(p, result),
			})
		}
	}
	return failures
}

func (d *director) whyUnused(p *spec.Premise, result *journal.Result) string {
	switch {
	case d.Understudy == nil:
		return "the rehearsal refused the run, so no step was carried out"
	case p.During != nil && !d.due[p]:
		return fmt.Sprintf("the run never carried out step %s, which during names", p.During)
	}
	i := slices.IndexFunc(result.Steps, func(s journal.Step) bool { return p.Steps.Covers(s.Key) })
	if i < 0 {
		return fmt.Sprintf("the run never came to step %s", p.Steps)
	}
	step := result.Steps[i]
	switch {
	case step.Status == journal.Skipped:
		return fmt.Sprintf("step %s was skipped", step.Key)
	case slices.ContainsFunc(d.premises, func(other *spec.Premise) bool { return d.used[other] && other.Steps.Covers(step.Key) }):
		return fmt.Sprintf("step %s met a more precise entry", step.Key)
	case step.Message == "":
		return fmt.Sprintf("step %s had nothing to run", step.Key)
	}
	return fmt.Sprintf("step %s did not get that far: %s", step.Key, step.Message)
}
