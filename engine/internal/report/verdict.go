package report

import (
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// A verdict is all that a hurried reader sees. Its tone is good only if there
// is nothing to add to the success.
type verdict struct {
	Tone     tone
	Headline string
	Reason   []string
	// Totals says in a few figures what was done.
	Totals string
}

func verdictOf(r *journal.Result) verdict {
	v := verdict{Totals: totals(r)}
	doubts := doubtsOf(r)
	v.Tone, v.Headline = outcomeWords(r)
	switch {
	case len(doubts) == 0:
	case r.Outcome == journal.Succeeded:
		v.Tone = caution
		v.Headline += ", with " + and(doubts)
	default:
		v.Headline += " (" + strings.Join(doubts, ", ") + ")"
	}
	return v
}

func outcomeWords(r *journal.Result) (tone, string) {
	switch {
	case r.Outcome == journal.Refused && interrupted(r):
		return bad, "Interrupted: nothing was changed"
	case r.Outcome == journal.Refused:
		return bad, "Refused: nothing was changed"
	case r.Absence == journal.NotBegun:
		return caution, "Stopped before it began"
	case r.Absence == journal.Superseded:
		return caution, "Taken over by another process"
	case unrehearsed(r):
		return caution, "Not rehearsed: what this would change is not known"
	case r.Outcome == journal.Succeeded:
		return good, successWords(r)
	case r.Rehearsal && r.Outcome == journal.Unfinished:
		return bad, "The rehearsal did not finish"
	case r.Rehearsal && r.Undone && r.Outcome == journal.NeedsAttention:
		return bad, shortfallWords(r)
	case r.Rehearsal:
		return bad, "Would fail"
	}
	switch r.Outcome {
	case journal.RolledBack:
		if interrupted(r) {
			return bad, "Interrupted and rolled back"
		}
		if stopped(r) {
			return caution, "Stopped and rolled back as asked"
		}
		return bad, "Failed and rolled back"
	case journal.NeedsAttention:
		return bad, "Needs attention: " + attentionWords(r)
	case journal.Suspended:
		if r.Undone {
			return caution, "Suspended in the middle of its rollback"
		}
		return caution, "Suspended before the end"
	case journal.Abandoned:
		return caution, "Abandoned: neither finished nor undone"
	case journal.Unfinished:
		return caution, "Unfinished: still running, or its process died"
	}
	return caution, "Ended as " + string(r.Outcome)
}

// interrupted reports whether Ctrl-C ended the run. The journal has that only in
// the runner's words.
func interrupted(r *journal.Result) bool {
	return strings.HasSuffix(r.Reason, "the run was interrupted")
}

// stopped reports whether a person's stop ended the run, and not a failure that came before it.
func stopped(r *journal.Result) bool {
	return slices.ContainsFunc(r.Interventions, func(i journal.Intervention) bool {
		return i.Kind == journal.Stop && strings.Contains(r.Reason, "the run was stopped "+i.By())
	})
}

func successWords(r *journal.Result) string {
	idle := len(r.Changes) == 0 && len(r.Evictions) == 0 && !hasStatus(r.Steps, journal.Changed) && actionCount(r) == 0
	switch {
	case r.Undone && r.Rehearsal && len(r.Remaining) > 0:
		return "The rollback would need attention"
	case r.Undone && r.Rehearsal:
		return "The rollback would succeed"
	case r.Undone:
		return "Rolled back as asked"
	case idle && len(doubtsOf(r)) == 0:
		return "Nothing to change: the cluster is already as asked"
	case idle && r.Rehearsal && hasStatus(r.Steps, journal.Unverified):
		return "No change could be foreseen"
	case idle && r.Rehearsal:
		return "Would change nothing"
	case idle:
		return "Changed nothing"
	case r.Rehearsal:
		return "Would succeed"
	}
	return "Succeeded"
}

// unrehearsed reports whether r stands in for a rehearsal that was skipped.
func unrehearsed(r *journal.Result) bool {
	return r.Plan == nil && len(r.Steps) == 0 && r.Outcome != journal.Refused && (r.Rehearsal || r.Outcome == "")
}

// doubtsOf lists what the outcome alone would hide.
func doubtsOf(r *journal.Result) []string {
	var doubts []string
	doubt := func(n int, noun, state string) {
		if n > 0 {
			doubts = append(doubts, joined(" ", text.Count(n, noun), state))
		}
	}
	statuses := map[journal.Status]int{}
	for _, s := range stepsInQuestion(r) {
		statuses[s.Status]++
	}
	if r.Rehearsal && r.Plan != nil {
		statuses[journal.Unverified] = max(statuses[journal.Unverified], r.Plan.Unverified)
	}
	doubt(statuses[journal.Warned], "step", "warned")
	doubt(statuses[journal.Unverified], "step", "unverified")
	if r.Outcome != journal.NeedsAttention {
		doubt(len(r.Remaining), "change", "left behind")
	}
	if r.Undone && !r.Rehearsal {
		doubt(len(r.Evictions), "eviction", "not undone")
	}
	if r.Outcome != journal.Succeeded {
		return doubts
	}
	if points := plannedPoints(r.Plan); r.Rehearsal && !r.Undone && len(points) > 0 {
		doubts = slices.Insert(doubts, 0, pointCount(len(points)))
	}
	accepted, warnings, pending := 0, 0, 0
	for _, f := range r.Findings {
		if f.Allowed {
			accepted++
		} else {
			warnings++
		}
	}
	for _, m := range r.Moves {
		pending += m.Pending
	}
	doubt(pending, "pod", "without a node")
	doubt(accepted, "finding", "allowed")
	doubt(warnings, "warning", "")
	if r.Rehearsal && r.Plan != nil {
		doubt(len(r.Plan.Missing), "permission", "missing")
		doubt(len(r.Plan.Unchecked), "check", "not made")
	}
	if r.Rehearsal && r.Plan != nil && r.Plan.Rollback != nil {
		if t, _ := forecastOf(r); t == bad {
			doubts = append(doubts, "a rollback that would fail")
		}
	}
	return doubts
}

func hasStatus(steps []journal.Step, status journal.Status) bool {
	for _, s := range steps {
		if s.Status == status {
			return true
		}
	}
	return false
}
