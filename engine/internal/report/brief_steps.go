package report

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// plannedSteps gives a line to each step as it is written, however many rounds take it.
// It also says how many steps it has left out as routine.
func (b *brief) plannedSteps() (views []stepView, routine string) {
	var shown, dropped []journal.Step
	groups := slices.DeleteFunc(b.rounds(stepsShown(b.Result)), func(group []journal.Step) bool {
		if b.limit.dropRoutine && !slices.ContainsFunc(group, isEventful) {
			dropped = append(dropped, group...)
			return true
		}
		shown = append(shown, group...)
		return false
	})
	if dropped != nil {
		routine, b.shortened = "and "+text.Count(len(dropped), "step")+" with no change: "+statusCounts(dropped), true
	}
	if len(b.loops) == 0 && len(shown) > longLoop {
		return viewSteps(b.Result, shown, b.limit), routine
	}
	changes := changesByStep(b.Result)
	for _, group := range groups {
		views = append(views, b.viewOfRounds(group, changes.take(group...)))
	}
	return append(views, changes.strays(b.Result, b.limit)...), routine
}

// troubledSteps leaves out the failure that the verdict tells of. After a rollback that was asked for
// and has succeeded, it also leaves out the old failures of the run, which would read as the rollback's.
func (b *brief) troubledSteps() (views []stepView) {
	settled := b.Undone && b.Outcome == journal.Succeeded
	steps := slices.DeleteFunc(stepsInQuestion(b.Result), func(s journal.Step) bool {
		_, t := statusLook(s.Status)
		past := settled && !inRollback(s) && (s.Status == journal.Failed || s.Status == journal.Running)
		return t != caution && t != bad || b.told(s.Message) || past
	})
	changes := changesByStep(b.Result)
	for _, group := range b.rounds(steps) {
		views = append(views, b.viewOfRounds(group, changes.take(group...)))
	}
	return views
}

// isEventful reports whether a reader must hear of a step even in the briefest plan.
func isEventful(s journal.Step) bool {
	switch s.Status {
	case journal.Skipped, journal.Unchanged:
		return false
	case journal.Passed:
		return s.Kind == "pause" || s.Irreversible
	}
	return true
}

// rounds groups the turns of each step. A setback is never grouped with what went well.
func (b *brief) rounds(steps []journal.Step) [][]journal.Step {
	type likeness struct {
		key            string
		undo, rollback bool
		setback        journal.Status
	}
	return alike(b, steps, func(s journal.Step) likeness {
		like := likeness{key: b.loops.anyRound(s.Key), undo: s.Undo, rollback: s.Rollback}
		if isSetback(s) {
			like.setback = s.Status
		}
		return like
	})
}

// viewOfRounds has the mark and the message of the round that matters most.
func (b *brief) viewOfRounds(rounds []journal.Step, changes []journal.Change) stepView {
	lead := slices.MaxFunc(rounds, func(x, y journal.Step) int { return weight(x.Status) - weight(y.Status) })
	if b.told(lead.Message) {
		lead.Message = ""
	}
	lead.Name = commonName(distinct(rounds, func(s journal.Step) string { return s.Name }))
	v := viewStep(lead, changes, b.limit)
	v.Key, v.Rounds = b.loops.keyOf(lead.Key, len(rounds)), times(len(rounds))
	if slices.ContainsFunc(rounds, func(s journal.Step) bool { return s.Status != lead.Status }) {
		v.Rounds, v.Status = v.Rounds+" ("+statusCounts(rounds)+")", ""
	}
	if others := len(distinct(rounds, func(s journal.Step) string { return s.Message })) - 1; others > 0 && isSetback(lead) {
		v.Message = append(v.Message, "and "+text.Count(others, "other message"))
	}
	return v
}

func weight(status journal.Status) int {
	if i := slices.Index([]journal.Status{journal.Skipped, journal.Unchanged, journal.Passed, journal.Undone, journal.Changed}, status); i >= 0 {
		return i
	}
	return everything
}
