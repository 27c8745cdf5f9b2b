package report

import (
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
)

// partOf returns the innermost part of a key that is no number, or "".
func partOf(key string) string {
	for _, part := range slices.Backward(strings.Split(key, ".")) {
		if part == journal.TemporaryPart || part == journal.UndoPart || part == spec.GuardPart {
			return part
		}
	}
	return ""
}

// isOwn reports whether a key is that of a step whose work is meant to last.
func isOwn(key string) bool { return partOf(key) == "" }

// lifts reports whether a step is the undoing of a temporary measure.
func lifts(s journal.Step) bool { return s.Undo && partOf(s.Key) == journal.TemporaryPart }

// inRollback reports whether a rollback took the step. A journal of version 1 says only Undo.
func inRollback(s journal.Step) bool {
	return s.Rollback || s.Undo && !journal.KeyHas(s.Key, journal.TemporaryPart)
}

// encloses reports whether the runbook's own undo steps are recorded inside this one.
func encloses(s journal.Step) bool { return s.Undo && s.UndoneBy != "" }

// stepName says what part the step plays, where its name alone would mislead.
func stepName(s journal.Step) string {
	switch part := partOf(s.Key); {
	case lifts(s):
		return "Lift: " + s.Name
	case s.Undo && !strings.HasPrefix(s.Name, "Undo"):
		return "Undo: " + s.Name
	case part == journal.TemporaryPart && s.Rollback:
		return "For the undo: " + s.Name
	case part == journal.TemporaryPart:
		return "Temporary: " + s.Name
	case part == spec.GuardPart:
		return "Guard: " + s.Name
	case s.Irreversible && isOwn(s.Key):
		return s.Name + " (point of no return)"
	}
	return s.Name
}

// latest leaves out the steps that were taken again later, as after a checkpoint.
func latest(steps []journal.Step) []journal.Step {
	type turn struct {
		key            string
		undo, rollback bool
	}
	seen := map[turn]bool{}
	var kept []journal.Step
	for _, s := range slices.Backward(steps) {
		t := turn{s.Key, s.Undo, s.Rollback}
		if !seen[t] {
			seen[t], kept = true, append(kept, s)
		}
	}
	slices.Reverse(kept)
	return kept
}

// stepsInQuestion returns those that the verdict is about. A rehearsed rollback leaves out the
// run that it undoes, and a run that has gone forward again leaves out its rollback.
func stepsInQuestion(r *journal.Result) []journal.Step {
	steps := latest(r.Steps)
	if r.Undone && !r.Rehearsal {
		return steps
	}
	return slices.DeleteFunc(steps, func(s journal.Step) bool { return inRollback(s) != r.Undone })
}

// stepsShown returns the whole timeline of a run, and of a rehearsal the steps in question.
func stepsShown(r *journal.Result) []journal.Step {
	if r.Rehearsal {
		return stepsInQuestion(r)
	}
	return r.Steps
}

// within reports whether a key is that of a step, or of one inside it.
func within(key, step string) bool { return key == step || strings.HasPrefix(key, step+".") }

func topOf(key string) string {
	top, _, _ := strings.Cut(key, ".")
	return top
}
