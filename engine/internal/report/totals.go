package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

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
		steps := stepsInQuestion(r)
		lasting := slices.DeleteFunc(slices.Clone(r.Changes), func(c journal.Change) bool { return !isOwn(c.Step) })
		count(countOf(steps, func(s journal.Step) bool { return isOwn(s.Key) }), "step", "")
		if len(lasting) > 0 {
			parts = append(parts, objectCounts(lasting)+" "+tense+"changed")
		}
		count(countOf(steps, lifts), "temporary measure", "")
	}
	count(actionCount(r), "action", tense+"run")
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

// actionCount counts those that may have changed something, or in a rehearsal those that would.
func actionCount(r *journal.Result) int {
	return countOf(r.Actions, func(a journal.Action) bool {
		return a.MayHaveActed() && r.Rehearsal == (a.State == journal.ActionPlanned)
	})
}

func countOf[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

// durationOf counts only the steps of a run that several processes worked on,
// since days may lie between them.
func durationOf(r *journal.Result) string {
	if len(r.Actors) <= 1 {
		return took(r.StartedAt, r.EndedAt)
	}
	var total time.Duration
	for _, s := range r.Steps {
		if !encloses(s) && !s.StartedAt.IsZero() && s.EndedAt.After(s.StartedAt) {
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
