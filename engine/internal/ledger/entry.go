package ledger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/workload"
)

// An Entry is all that one step did. A step that is undone, and then carried out again,
// starts its entry afresh.
type Entry struct {
	journal.Step
	Changes []journal.Change
	// Restores holds the fields that an operator changes on the run's behalf.
	Restores  []journal.Change
	Baselines []workload.Baseline
	Evictions int
	Care      journal.Care
	// Action is the latest state of what the step runs, and Attempts how often it has set about that.
	Action   *journal.Action
	Attempts int
	// Question is what the step has asked a person, until the step ends.
	Question *journal.Question
	// UndoBegun is set once an undo has taken the step up, and Undone if the latest one succeeded.
	UndoBegun, Undone bool

	// surveys outlast a fresh start, since what the step found at first is what the run owes.
	surveys []survey
	// places holds where each of the Changes is in its trail.
	places []int
	// due is set if a rollback has passed the step, and the run has gone forward again.
	due bool
	// withdrawn is set on all the measures of a group, once the first of them is to be undone.
	withdrawn bool
	// left is set if the step's own undo has done nothing, so that all that it did still stands.
	left bool
	// orphaned is set if the process that was carrying the step out has gone.
	orphaned bool
}

// A survey is the baselines of one record, with its place among all such records.
type survey struct {
	order     int
	baselines []workload.Baseline
}

// Acted reports whether the step may have changed anything, or will in the run that is rehearsed.
func (e *Entry) Acted() bool {
	return len(e.Changes)+e.Evictions > 0 || e.Action.MayHaveActed() || e.Status == journal.Unverified && e.Action == nil
}

// MeasureOf returns the key of the group whose temporary measure the step is, or "".
func (e *Entry) MeasureOf() string {
	at := strings.LastIndex(e.Key, "."+journal.TemporaryPart+".")
	return e.Key[:max(at, 0)]
}

// MeasuresOf returns the scope of a group's temporary measures.
func MeasuresOf(group string) Scope { return Scope(group + "." + journal.TemporaryPart) }

// UndoOf returns the scope of the steps that undo a step.
func UndoOf(step string) Scope { return Scope(step + "." + journal.UndoPart) }

// Groups returns the keys of the groups around a step, outermost first, less those whose
// measure it is.
func (e *Entry) Groups() (groups []string) {
	parts := strings.Split(e.Key, ".")
	for i := 1; i < len(parts); i++ {
		if parts[i] != journal.TemporaryPart {
			groups = append(groups, strings.Join(parts[:i], "."))
		}
	}
	return groups
}

// Finished returns how a step ended, unless it has yet to be carried out. A measure that has
// been withdrawn is due again, unless its group is over and no rollback needs it.
func (l *Ledger) Finished(key string) (journal.Step, bool) {
	entry := l.byKey[key]
	if entry == nil {
		return journal.Step{}, false
	}
	ended := !slices.Contains([]journal.Status{"", journal.Running, journal.Failed}, entry.Status)
	group := entry.MeasureOf()
	over := l.lifted[group] && (!l.Reversed || journal.KeyHas(group, journal.UndoPart))
	return entry.Step, ended && !entry.due && (!entry.withdrawn || over)
}

// UnderMeasures returns the groups that have a measure in force which has changed an object.
func (l *Ledger) UnderMeasures() (groups []string) {
	for _, e := range l.Steps {
		if group := e.MeasureOf(); group != "" && e.Changes != nil && !e.withdrawn && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}

// Stands reports whether an action may have changed something that no undo has dealt with. One of
// unknown outcome stands if its undo had steps, and skipped them all.
func (l *Ledger) Stands(e *Entry) bool {
	if !e.Action.MayHaveActed() {
		return false
	}
	return !e.Undone || e.left && e.Action.State == journal.ActionBegun && l.StepsIn(UndoOf(e.UndoneBy)) != nil
}

// Lifted reports whether a group's steps are over, and have not been undone.
func (l *Ledger) Lifted(group string) bool { return l.lifted[group] }

// Undecided returns an action whose outcome went with the process that began it, or nil.
// A Job does not count, since it can be looked for.
func (l *Ledger) Undecided() *journal.Action {
	for _, e := range l.Steps {
		if a := e.Action; e.orphaned && !e.Undone && a.MayHaveActed() && a.State == journal.ActionBegun && a.Object.Resource != cluster.Jobs {
			return a
		}
	}
	return nil
}

func (l *Ledger) take(step journal.Step) {
	entry := l.Step(step.Key)
	if step.Undo && !entry.withdrawn && entry.MeasureOf() != "" {
		l.withdraw(entry.MeasureOf())
	}
	switch {
	case step.Undo && step.UndoneBy != "":
		idle := !slices.ContainsFunc(l.StepsIn(UndoOf(step.Key)), (*Entry).Acted)
		for _, e := range l.Steps {
			if e.UndoneBy == step.Key {
				e.undo(step.Status)
				e.left = idle && step.Status != journal.Running && e.MeasureOf() == ""
			}
		}
	case step.Undo:
		entry.undo(step.Status)
	default:
		if entry.UndoBegun || entry.due || entry.withdrawn {
			l.redo(entry)
		}
		if step.Irreversible && !entry.Irreversible {
			l.Progress++
		}
		if step.Status != journal.Running {
			entry.Question = nil
		}
		entry.Step = step
	}
}

func (l *Ledger) withdraw(group string) {
	for _, e := range l.StepsIn(MeasuresOf(group)) {
		e.withdrawn = !journal.KeyHas(e.Key[len(group):], journal.UndoPart)
	}
}

func (e *Entry) undo(status journal.Status) {
	e.UndoBegun, e.Undone = true, status == journal.Undone || status == journal.Unverified
}

// redo prepares the entry of a step that is carried out again after an undo. What that undo
// has not finished stays on it, and an action that it has half undone is in no known state.
func (l *Ledger) redo(entry *Entry) {
	for _, e := range l.StepsIn(UndoOf(cmp.Or(entry.UndoneBy, entry.Key))) {
		e.reset()
	}
	switch {
	case entry.left:
	case entry.Undone, len(entry.Changes) == 0 && !entry.Action.MayHaveActed():
		entry.reset()
	case entry.UndoBegun && entry.Action.MayHaveActed():
		entry.Action = new(*entry.Action)
		entry.Action.State = journal.ActionBegun
	}
	entry.UndoBegun, entry.Undone, entry.due, entry.withdrawn, entry.left = false, false, false, false, false
}

func (e *Entry) reset() {
	*e = Entry{Step: journal.Step{Key: e.Key}, Attempts: e.Attempts, surveys: e.surveys}
}

// resume makes every step after a barrier due again, with the measures of its groups. What
// the rollback owed nothing for is forgotten, or it would cancel the steps' next changes.
func (l *Ledger) resume(barrier string) {
	l.Reversed, l.Requested, l.Reason, l.StoppedAt = false, false, "", nil
	passed := slices.DeleteFunc(slices.Clone(l.Steps), func(e *Entry) bool {
		return !IsBeyond(e.Key, barrier) || e.Status == "" || journal.KeyHas(e.Key, journal.UndoPart)
	})
	slices.SortStableFunc(passed, ByKey)
	unmerged := l.Owed(passed, func(e *Entry) []string { return []string{e.Key} })
	for _, entry := range passed {
		entry.due = true
		if entry.UndoneBy == "" && (entry.Undone || len(unmerged.Changes[entry.Key]) == 0) {
			entry.Changes, entry.places = nil, nil
		}
		for _, group := range entry.Groups() {
			delete(l.lifted, group)
		}
	}
}

// ByKey orders entries as the runbook has their steps.
func ByKey(a, b *Entry) int { return journal.CompareKeys(a.Key, b.Key) }

// note replaces what is known of one object's fields to restore.
func (e *Entry) note(c journal.Change) {
	e.Restores = slices.DeleteFunc(e.Restores, func(old journal.Change) bool { return old.Object == c.Object })
	e.Restores = append(e.Restores, c)
}

func (e *Entry) care(more journal.Care) {
	if more.Batch > 0 {
		e.Care.Batch, e.Care.Pause = more.Batch, more.Pause
	}
	e.Care.Lingering = append(e.Care.Lingering, more.Lingering...)
	for _, node := range more.Drained {
		if !slices.Contains(e.Care.Drained, node) {
			e.Care.Drained = append(e.Care.Drained, node)
		}
	}
}

// evicted also notes a drain's node, since a journal of version 1 records no care.
func (e *Entry) evicted(eviction journal.Eviction) {
	e.Evictions++
	if e.Kind == "drain" && eviction.Node != "" {
		e.care(journal.Care{Drained: []string{eviction.Node}})
	}
}
