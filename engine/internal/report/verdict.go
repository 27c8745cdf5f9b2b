package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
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
	v := verdict{Reason: linesOf(r.Reason), Totals: totals(r)}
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
	case unrehearsed(r):
		return caution, "Not rehearsed: what this would change is not known"
	case r.Outcome == journal.Succeeded:
		return good, successWords(r)
	case r.Rehearsal && r.Outcome == journal.Unfinished:
		return bad, "The rehearsal did not finish"
	case r.Rehearsal && r.Undone && r.Outcome == journal.NeedsAttention:
		return bad, "The rollback would leave changes behind"
	case r.Rehearsal:
		return bad, "Would fail"
	}
	switch r.Outcome {
	case journal.RolledBack:
		if interrupted(r) {
			return bad, "Interrupted and rolled back"
		}
		return bad, "Failed and rolled back"
	case journal.NeedsAttention:
		return bad, "Needs attention: changes remain that should not"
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

func successWords(r *journal.Result) string {
	idle := len(r.Changes) == 0 && len(r.Evictions) == 0 && !hasStatus(r.Steps, journal.Changed)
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
		if r.Plan.Rollback != nil && r.Plan.Rollback.Status == journal.Failed {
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

// totals gives "7 steps · 3 nodes and 1 driver changed · 4 pods replaced · 42s".
func totals(r *journal.Result) string {
	var parts []string
	count := func(n int, noun, verb string) {
		if n > 0 {
			parts = append(parts, joined(" ", text.Count(n, noun), verb))
		}
	}
	tense := ""
	if r.Rehearsal {
		tense = "to be "
	}
	if r.Outcome == journal.Refused {
		return ""
	}
	if r.Undone {
		count(len(r.Changes), "change", "made")
		count(len(r.Reverted), "change", tense+"undone")
	} else {
		count(len(r.Steps), "step", "")
		if len(r.Changes) > 0 {
			parts = append(parts, objectCounts(r.Changes)+" "+tense+"changed")
		}
	}
	replaced := 0
	for _, m := range r.Moves {
		replaced += m.Replaced - removed(m)
	}
	count(replaced, "pod", tense+"replaced")
	if evictions := countEvictions(r.Evictions); evictions.possible > 0 {
		parts = append(parts, fmt.Sprintf("%s pods %sevicted", evictions, tense))
	} else {
		count(evictions.certain, "pod", tense+"evicted")
	}
	if !r.Rehearsal {
		parts = append(parts, durationOf(r))
	}
	return joined(" · ", parts...)
}

// durationOf counts only the steps of a run that several processes worked on,
// since days may lie between them.
func durationOf(r *journal.Result) string {
	if len(r.Actors) <= 1 {
		return took(r.StartedAt, r.EndedAt)
	}
	var total time.Duration
	for _, s := range r.Steps {
		if !s.StartedAt.IsZero() && s.EndedAt.After(s.StartedAt) {
			total += s.EndedAt.Sub(s.StartedAt)
		}
	}
	if total == 0 || r.EndedAt.IsZero() {
		return ""
	}
	return elapsed(total) + " in steps"
}

// objectCounts gives "3 nodes and 1 driver".
func objectCounts(changes []journal.Change) string {
	var kinds tally
	seen, resources := map[cluster.Key]bool{}, map[string]cluster.Resource{}
	for _, c := range changes {
		if !seen[c.Object.Key()] {
			seen[c.Object.Key()], resources[c.Object.Kind] = true, c.Object.Resource
			kinds.add(c.Object.Kind)
		}
	}
	if len(kinds.names) > 3 {
		return text.Count(len(seen), "object")
	}
	return and(kinds.each(func(kind string, n int) string { return kindCount(resources[kind], n) }))
}
