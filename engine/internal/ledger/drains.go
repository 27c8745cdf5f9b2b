package ledger

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A Vacancy is a time for which the run kept nodes empty without calling that a temporary
// measure: from a drain until the step that opened the nodes again.
type Vacancy struct {
	Drain *Entry
	Until string
	Nodes []string
}

// Covers reports whether a step was carried out while the nodes were empty.
func (v Vacancy) Covers(key string) bool {
	return IsBeyond(key, v.Drain.Key) && journal.CompareKeys(key, v.Until) < 0
}

// Vacancies returns those that the run has ended, in order.
func (l *Ledger) Vacancies() (all []Vacancy) {
	for _, drain := range l.Steps {
		if journal.KeyHas(drain.Key, journal.TemporaryPart) || journal.KeyHas(drain.Key, journal.UndoPart) {
			continue
		}
		first := len(all)
		for _, node := range drain.Care.Drained {
			until := l.reopener(node, drain.Key)
			i := slices.IndexFunc(all[first:], func(v Vacancy) bool { return v.Until == until })
			switch {
			case until == "":
			case i < 0:
				all = append(all, Vacancy{Drain: drain, Until: until, Nodes: []string{node}})
			default:
				all[first+i].Nodes = append(all[first+i].Nodes, node)
			}
		}
	}
	return all
}

// reopener returns the first step after a drain that uncordoned a node or took a taint off it, or "".
func (l *Ledger) reopener(node, drain string) string {
	trail := l.Trail(cluster.Ref{Resource: cluster.Nodes, Name: node})
	if trail == nil {
		return ""
	}
	for _, w := range trail.Writes {
		opens := slices.ContainsFunc(w.Fields, func(f change.Field) bool { return f.After == nil && IsFence(w.Object, f) })
		if opens && w.Op == journal.Update && !w.Undo && IsBeyond(w.Step, drain) && !journal.KeyHas(w.Step, journal.UndoPart) && l.lives(w) {
			return w.Step
		}
	}
	return ""
}

// lives reports whether a write is of its step's present entry.
func (l *Ledger) lives(w Write) bool {
	entry := l.byKey[w.Step]
	return !entry.due && slices.ContainsFunc(entry.Changes, func(c journal.Change) bool { return c.Object.Key() == w.Object.Key() })
}

// IsFence reports whether a field keeps pods off a node.
func IsFence(object cluster.Ref, f change.Field) bool {
	return IsTaint(object, f) || object.Resource == cluster.Nodes && slices.Equal(f.Path, change.Keys("spec", "unschedulable"))
}
