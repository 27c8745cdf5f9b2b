package report

import (
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
)

// A command is something that the reader may want to type next.
type command struct{ Purpose, Line string }

// A next is a command before it has its run.
type next struct {
	purpose string
	verb    journal.Command
	flags   string
}

var (
	goOn = next{"To go on", journal.ResumeCommand, ""}
	undo = next{"To undo", journal.RollbackCommand, ""}

	finishUndoing = next{"To finish undoing", journal.RollbackCommand, ""}
	leave         = next{"To leave things as they are", journal.AbandonCommand, ""}
)

func (n next) about(run, suffix string) command {
	return command{n.purpose, "runbook " + string(n.verb) + " " + shellWord(run) + n.flags + suffix}
}

func commandsFor(r *journal.Result, flags Flags) []command {
	if r.Rehearsal || r.RunID == "" || unrehearsed(r) || r.Absence != journal.InCharge {
		return nil
	}
	var commands []command
	for _, n := range nextFor(r) {
		commands = append(commands, n.about(r.RunID, flags.of(n.verb)))
	}
	return commands
}

func nextFor(r *journal.Result) []next {
	switch open := r.Outcome == journal.Suspended || r.Outcome == journal.Unfinished; {
	case open && r.Undone:
		return []next{finishUndoing}
	case open:
		return []next{goOn, undo}
	case r.Outcome == journal.NeedsAttention && r.Undone:
		return afterRollback(r)
	case r.Outcome == journal.NeedsAttention && undecided(r) != nil:
		return append([]next{repeating(undecided(r).Step)}, undoOf(r)...)
	case r.Outcome == journal.NeedsAttention && isHeld(r):
		return append([]next{lifting(r)}, undoOf(r)...)
	case r.Outcome == journal.NeedsAttention:
		return append([]next{goOn}, undoOf(r)...)
	case r.Outcome == journal.Succeeded && !r.Undone && len(lastingSteps(r)) > 0:
		return undoOf(r)
	}
	return nil
}

func repeating(key string) next {
	return next{"To run step " + key + " again and go on", journal.ResumeCommand, " --repeat"}
}

// lifting is for a measure that could not be lifted. If an action failed at that, it runs again only with --repeat.
func lifting(r *journal.Result) next {
	for _, a := range slices.Backward(unsettled(r)) {
		if partOf(a.Step) == journal.UndoPart && !inRollback(a.step) {
			return repeating(a.Step)
		}
	}
	return next{"To lift it and go on", journal.ResumeCommand, ""}
}

// undoOf offers no more than a rollback can do.
func undoOf(r *journal.Result) []next {
	last := lastPoint(r)
	if last == nil {
		return []next{undo}
	}
	var offers []next
	if slices.ContainsFunc(lastingSteps(r), func(key string) bool { return journal.CompareKeys(key, last.Step) > 0 }) {
		offers = append(offers, next{"To undo what came after step " + last.Step, journal.RollbackCommand, ""})
	}
	if last.Why != "" {
		offers = append(offers, crossing(last.Step))
	}
	return offers
}

func crossing(key string) next {
	return next{"To undo what can be, past step " + key, journal.RollbackCommand, " --allow irreversible"}
}

// afterRollback is for one that has not reached the start.
func afterRollback(r *journal.Result) []next {
	barrier := r.StoppedAt
	switch unknown := undecided(r); {
	case unknown != nil:
		return []next{{"To run step " + unknown.Step + " again and finish undoing", journal.RollbackCommand, " --repeat"}}
	case !atBarrier(r) && barrier != nil && barrier.Kind == journal.Checkpoint:
		return []next{{"To try the undo again, back past the checkpoint", journal.RollbackCommand, ""}, leave}
	case !atBarrier(r):
		return []next{{"To try the undo again", journal.RollbackCommand, ""}, leave}
	case barrier.Kind == journal.Checkpoint:
		return append(onFrom(r), undoOf(r)...)
	case barrier.Kind == journal.Loss:
		return append(onFrom(r), crossing(barrier.Step))
	}
	return onFrom(r)
}

// onFrom offers to go forward from a barrier, unless a person has asked for the rollback.
func onFrom(r *journal.Result) []next {
	if slices.ContainsFunc(r.Actors, func(a journal.Actor) bool { return a.Command() == journal.RollbackCommand }) {
		return nil
	}
	for _, a := range unsettled(r) {
		if within(a.Step, r.StoppedAt.Step) {
			return []next{repeating(a.Step)}
		}
	}
	return []next{{"To go on from there", journal.ResumeCommand, ""}}
}

// shellWord quotes a word that a shell would otherwise act on.
func shellWord(word string) string {
	if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-._") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
