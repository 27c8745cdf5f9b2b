package ledger

import (
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A Scope is a step's key, and stands for that step and all the steps inside it.
type Scope string

// WholeRun is the scope that holds every step.
const WholeRun Scope = ""

// Holds reports whether the step with that key is in the scope.
func (s Scope) Holds(key string) bool {
	return s == WholeRun || key == string(s) || strings.HasPrefix(key, string(s)+".")
}

// Key returns the key of a step directly inside the scope.
func (s Scope) Key(last string) string { return strings.TrimPrefix(string(s)+"."+last, ".") }

// StepsIn returns the entries of a scope's steps, in order.
func (l *Ledger) StepsIn(scope Scope) []*Entry {
	return slices.DeleteFunc(slices.Clone(l.Steps), func(e *Entry) bool { return !scope.Holds(e.Key) })
}

// TrailsIn returns the trails as far as a scope's steps wrote them.
func (l *Ledger) TrailsIn(scope Scope) []*Trail {
	var trails []*Trail
	for _, whole := range l.Trails {
		part := *whole
		part.Writes = slices.DeleteFunc(slices.Clone(whole.Writes), func(w Write) bool { return !scope.Holds(w.Step) })
		if len(part.Writes) > 0 {
			trails = append(trails, &part)
		}
	}
	return trails
}

// Baselines returns each workload as it was before the first of a scope's steps
// that affected it.
func (l *Ledger) Baselines(scope Scope) []workload.Baseline {
	var first []workload.Baseline
	seen := map[cluster.Key]bool{}
	for _, entry := range l.StepsIn(scope) {
		for _, b := range entry.Baselines {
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
