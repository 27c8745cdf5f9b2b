package report

import (
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
)

// attentionWords says why a run needs attention.
func attentionWords(r *journal.Result) string {
	switch unknown := undecided(r); {
	case unknown != nil:
		return "the outcome of step " + unknown.Step + " is unknown"
	case atBarrier(r):
		return "rolled back only as far as " + barrierWords(r.StoppedAt)
	case haltedAt(r) != "":
		return "the rollback could not get past step " + haltedAt(r)
	case isHeld(r):
		return "a temporary measure could not be lifted"
	}
	return "changes remain that should not"
}

// shortfallWords is the headline of a rehearsed rollback that would not reach the start.
func shortfallWords(r *journal.Result) string {
	steps := stepsInQuestion(r)
	failed := slices.IndexFunc(steps, func(s journal.Step) bool { return s.Status == journal.Failed })
	switch {
	case failed >= 0:
		return "The rollback would fail at step " + steps[failed].Key
	case atBarrier(r):
		return "The rollback would stop at " + barrierWords(r.StoppedAt)
	}
	return "The rollback would leave changes behind"
}

// haltedAt returns the step at which a rollback could not go on safely, or "". The journal
// has that only in the runner's words.
func haltedAt(r *journal.Result) string {
	if r.Undone && len(r.Remaining) > 0 && strings.HasPrefix(r.Remaining[0].Reason, "the undo stopped here") {
		return r.Remaining[0].Step
	}
	return ""
}

// isHeld reports whether the run stands still because it could not lift a measure.
func isHeld(r *journal.Result) bool {
	return !r.Undone && slices.ContainsFunc(stepsInQuestion(r), func(s journal.Step) bool { return lifts(s) && s.Status == journal.Failed })
}

// forecastOf says how undoing the whole run would go. It never lets a run that loses
// something pass for one that can be undone.
func forecastOf(r *journal.Result) (tone, string) {
	faulty := slices.ContainsFunc(r.Plan.Findings, func(f journal.Finding) bool { return f.Kind == journal.Rollback })
	status, points := r.Plan.Rollback.Status, plannedPoints(r.Plan)
	stops := slices.DeleteFunc(slices.Clone(points), func(p point) bool { return p.crossable })
	switch {
	case status == journal.Failed && (faulty || len(points) == 0):
		return bad, "The rollback would fail"
	case len(stops) > 0:
		return caution, "The rollback would stop at step " + stops[len(stops)-1].Step + ", a point of no return"
	case len(points) > 0:
		return caution, "The rollback would not bring everything back"
	case status == journal.Passed:
		return good, "The rollback would work"
	}
	return caution, "The rollback is unverified"
}
