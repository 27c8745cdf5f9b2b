package report

import (
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
)

// An actionView is one attempt at a Job, a command or a request.
type actionView struct {
	Tone       tone
	Mark, Step string
	// What says what is run and where, and Remark what else there is to know of it.
	What, Remark string
	// Result says how it ended, and Detail is the first line of why.
	Result, Detail string
	attempt        int
}

// Troubled reports whether the action failed, or has no known end.
func (a actionView) Troubled() bool { return a.Tone == caution || a.Tone == bad }

func viewAction(a journal.Action) actionView {
	v := actionView{Step: a.Step, What: a.What, Detail: firstLine(a.Message), attempt: a.Attempt}
	v.Mark, v.Tone, v.Result = actionLook(a.State)
	if a.ReadOnly {
		v.Remark = "read-only"
	}
	// A rehearsal's Job has a name that the run's will not have.
	if a.Object.Name != "" && a.State != journal.ActionPlanned {
		v.Remark = joined(", ", v.Remark, a.Object.String())
	}
	if a.Attempt > 1 {
		v.Remark = joined(", ", v.Remark, fmt.Sprint("attempt ", a.Attempt))
	}
	return v
}

func actionLook(state journal.ActionState) (mark string, t tone, words string) {
	switch state {
	case journal.ActionSucceeded:
		return "✓", good, "succeeded"
	case journal.ActionFailed:
		return "✗", bad, "failed"
	case journal.ActionPlanned:
		return "▸", active, "would run"
	case journal.ActionNotBegun:
		return "-", faint, "did not run"
	}
	return "?", caution, "outcome unknown"
}

// actionsShown leaves out of a rehearsed rollback what the run itself has run.
func actionsShown(r *journal.Result) (views []actionView) {
	for _, a := range r.Actions {
		ended := a.State == journal.ActionSucceeded || a.State == journal.ActionFailed
		if !ended || !r.Rehearsal || !r.Undone {
			views = append(views, viewAction(a))
		}
	}
	return views
}

// foldedActions folds only long loops, and never an action that is troubled.
func foldedActions(views []actionView, limit limits) list[actionView] {
	return foldedByStep(views, limit.steps, func(a actionView) string {
		if a.Troubled() {
			return ""
		}
		return a.Step
	})
}

// An attempt is an action with the latest record of its step.
type attempt struct {
	journal.Action
	step journal.Step
}

// unsettled returns the actions that may have changed something without succeeding, and
// were neither tried again nor passed over with a warning.
func unsettled(r *journal.Result) []attempt {
	steps, last := map[string]journal.Step{}, map[string]int{}
	for _, s := range r.Steps {
		if !s.Undo {
			steps[s.Key] = s
		}
	}
	for i, a := range r.Actions {
		last[a.Step] = i
	}
	var open []attempt
	for i, a := range r.Actions {
		doubtful := a.State == journal.ActionBegun || a.State == journal.ActionFailed
		if doubtful && !a.ReadOnly && last[a.Step] == i && steps[a.Step].Status != journal.Warned {
			open = append(open, attempt{a, steps[a.Step]})
		}
	}
	return open
}

// undecided returns the action of unknown outcome that holds the run or its rollback up, or nil.
func undecided(r *journal.Result) *attempt {
	for _, a := range slices.Backward(unsettled(r)) {
		if a.State == journal.ActionBegun && inRollback(a.step) == r.Undone {
			return &a
		}
	}
	return nil
}

// lastingSteps returns the keys of the steps that changed or ran something that is meant to stay.
func lastingSteps(r *journal.Result) []string {
	var keys []string
	for _, c := range r.Changes {
		keys = append(keys, c.Step)
	}
	for _, a := range r.Actions {
		if a.MayHaveActed() {
			keys = append(keys, a.Step)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return !isOwn(key) })
}
