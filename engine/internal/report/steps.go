package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

// A stepView is one step with its changes, or many rounds of a loop as one.
type stepView struct {
	Key, Name    string
	Status, Mark string
	Tone         tone
	Message      []string
	Began, Took  string
	Diffs        list[diff]
	// Rounds counts the rounds that it stands for, if they are several.
	Rounds string
	// actions are set only while the run is being shown.
	actions    []actionView
	start, end time.Time
}

// Troubled reports whether the step failed, warned, is unverified or did not end.
func (s stepView) Troubled() bool { return s.Tone == caution || s.Tone == bad }

func viewStep(s journal.Step, changes []journal.Change, limit limits) stepView {
	v := stepView{
		Key: s.Key, Name: stepName(s), Status: statusWord(s.Status), Message: linesOf(s.Message),
		Took: took(s.StartedAt, s.EndedAt), Diffs: diffsOf(changes, limit), start: s.StartedAt, end: s.EndedAt,
	}
	v.Mark, v.Tone = statusLook(s.Status)
	if lifts(s) && s.Status == journal.Undone {
		v.Status = "lifted"
	}
	if s.Status == journal.Skipped || encloses(s) { // the steps inside it have the time
		v.Took = ""
	}
	if !s.StartedAt.IsZero() {
		v.Began = s.StartedAt.UTC().Format(time.TimeOnly)
	}
	return v
}

// A stepID tells what a step wrote going forward from what it wrote to take something back.
type stepID struct {
	key  string
	undo bool
}

// idOf gives a measure that is taken again no changes, since its lifting cancels them.
func idOf(s journal.Step) stepID {
	back := s.Undo || journal.KeyHas(s.Key, journal.UndoPart)
	if s.Rollback && !back {
		return stepID{}
	}
	return stepID{s.Key, back}
}

// A loop of more than longLoop steps shows its first loopHead, and as many of
// the troubled ones as a list may hold.
const (
	longLoop = 40
	loopHead = 12
)

func viewSteps(r *journal.Result, steps []journal.Step, limit limits) []stepView {
	changes := changesByStep(r)
	var views []stepView
	for len(steps) > 0 {
		size := slices.IndexFunc(steps, func(s journal.Step) bool { return outermost(s) != outermost(steps[0]) })
		if size < 0 {
			size = len(steps)
		}
		var hidden []journal.Step
		flush := func() {
			if len(hidden) > 0 {
				views, hidden = append(views, viewRounds(hidden, changes.take(hidden...), limit)), nil
			}
		}
		troubled := 0
		for i, s := range steps[:size] {
			_, t := statusLook(s.Status)
			if t == caution {
				troubled++
			}
			if size > limit.steps && i >= loopHead && t != bad && (t != caution || troubled > limit.items) {
				hidden = append(hidden, s)
				continue
			}
			flush()
			views = append(views, viewStep(s, changes.take(s), limit))
		}
		flush()
		steps = steps[size:]
	}
	return append(views, changes.strays(r, limit)...)
}

// stepChanges holds the changes that have not been shown yet.
type stepChanges map[stepID][]journal.Change

func (changes stepChanges) take(steps ...journal.Step) (taken []journal.Change) {
	for _, s := range steps {
		taken = append(taken, changes[idOf(s)]...)
		delete(changes, idOf(s))
	}
	return taken
}

// strays shows the changes of steps whose own records are missing.
func (changes stepChanges) strays(r *journal.Result, limit limits) []stepView {
	changes.take(r.Steps...)
	var strays []journal.Change
	for _, c := range r.Changes {
		if !r.Rehearsal || !r.Undone {
			strays = append(strays, changes.take(journal.Step{Key: c.Step})...)
		}
	}
	for _, c := range r.Reverted {
		strays = append(strays, changes.take(journal.Step{Key: c.Step, Undo: true})...)
	}
	if strays == nil {
		return nil
	}
	return []stepView{viewStep(journal.Step{Name: "Other changes", Status: journal.Changed}, strays, limit)}
}

func changesByStep(r *journal.Result) stepChanges {
	changes := stepChanges{}
	for _, c := range r.Changes {
		changes[stepID{key: c.Step}] = append(changes[stepID{key: c.Step}], c)
	}
	for _, c := range r.Reverted {
		changes[stepID{key: c.Step, undo: true}] = append(changes[stepID{key: c.Step, undo: true}], c)
	}
	return changes
}

func outermost(s journal.Step) stepID {
	return stepID{topOf(s.Key), inRollback(s)}
}

// viewRounds shows steps as one, which is troubled if any of them is.
func viewRounds(steps []journal.Step, changes []journal.Change, limit limits) stepView {
	first, last := steps[0], steps[len(steps)-1]
	if len(steps) == 1 {
		return viewStep(first, changes, limit)
	}
	v := viewStep(journal.Step{
		Key: outermost(first).key, Name: fmt.Sprintf("and %d more steps", len(steps)), StartedAt: first.StartedAt, EndedAt: last.EndedAt,
	}, changes, limit)
	v.Status, v.Mark, v.Tone = statusCounts(steps), "…", faint
	for _, s := range steps {
		if mark, t := statusLook(s.Status); t == caution {
			v.Mark, v.Tone = mark, t
		}
	}
	return v
}
