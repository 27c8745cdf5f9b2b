package ledger

import (
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A Scope is a step's key, and stands for that step and all the steps inside it.
type Scope string

// WholeRun is the scope that holds every step.
const WholeRun Scope = ""

// Holds reports whether the step with that key is in the scope.
func (s Scope) Holds(key string) bool {
	rest, inside := strings.CutPrefix(key, string(s))
	return s == WholeRun || inside && (rest == "" || rest[0] == '.')
}

// Key returns the key of a step directly inside the scope.
func (s Scope) Key(last string) string { return strings.TrimPrefix(string(s)+"."+last, ".") }

// StepsIn returns the entries of a scope's steps, in order.
func (l *Ledger) StepsIn(scope Scope) []*Entry {
	if scope == WholeRun {
		return slices.Clone(l.Steps)
	}
	return slices.Clone(l.byScope[scope])
}

// file adds an entry to each scope that holds it.
func (l *Ledger) file(e *Entry) {
	for end := range len(e.Key) + 1 {
		if end == len(e.Key) || e.Key[end] == '.' {
			scope := Scope(e.Key[:end])
			l.byScope[scope] = append(l.byScope[scope], e)
		}
	}
}

// TrailsOf returns the trails as far as some steps wrote them. It leaves out what a step's
// own undo has taken back, and what that wrote, since the runbook vouches for both.
func (l *Ledger) TrailsOf(wanted func(key string) bool) []*Trail {
	vouched := map[string]bool{}
	for _, e := range l.Steps {
		if e.UndoneBy != "" && (e.Undone || !e.Acted()) {
			vouched[e.Key], vouched[e.UndoneBy] = true, true
		}
	}
	var trails []*Trail
	for _, whole := range l.Trails {
		var writes []Write
		for i := range whole.Writes {
			step := whole.Writes[i].Step
			if !wanted(step) {
				continue
			}
			if undone, _, _ := strings.Cut(step, "."+journal.UndoPart+"."); !vouched[undone] {
				writes = append(writes, whole.Writes[i])
			}
		}
		if writes != nil {
			part := *whole
			part.Writes = writes
			trails = append(trails, &part)
		}
	}
	return trails
}

// Baselines returns each workload as it was before any of the steps first affected it.
func Baselines(steps []*Entry) []workload.Baseline {
	var surveys []survey
	for _, entry := range steps {
		surveys = append(surveys, entry.surveys...)
	}
	slices.SortFunc(surveys, func(a, b survey) int { return a.order - b.order })
	var first []workload.Baseline
	seen := map[cluster.Key]bool{}
	for _, s := range surveys {
		for _, b := range s.baselines {
			if !seen[b.Workload.Key()] {
				seen[b.Workload.Key()] = true
				first = append(first, b)
			}
		}
	}
	return first
}

// FirstToAffect returns the key of the first step that has a baseline of a workload, or "".
func (l *Ledger) FirstToAffect(ref cluster.Ref) string {
	for _, entry := range l.Steps {
		if slices.ContainsFunc(entry.Baselines, func(b workload.Baseline) bool { return b.Workload.Key() == ref.Key() }) {
			return entry.Key
		}
	}
	return ""
}
