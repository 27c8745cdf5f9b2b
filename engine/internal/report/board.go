package report

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// An answer is what the record says to one of a change board's questions.
type answer struct {
	Question string
	list[remark]
}

// A remark is one line. It bears its tone's mark, if that is a judgement.
type remark struct {
	Tone tone
	Text string
}

// Mark is empty for a plain statement.
func (r remark) Mark() string {
	if r.Tone == plain {
		return ""
	}
	return r.Tone.Mark()
}

func (r remark) String() string { return joined(" ", r.Mark(), r.Text) }

// remarks ends with the count of those that are left out.
func (a answer) remarks() []remark { return slices.Concat(a.Items, stated(a.More)) }

func (a answer) lines() (lines []string) {
	for _, r := range a.remarks() {
		lines = append(lines, r.String())
	}
	return lines
}

func answerOf(question string, remarks []remark) answer {
	return answer{question, list[remark]{Items: remarks}}
}

// answerLines is how many lines an answer has on a report's first screen.
const answerLines = 4

// boardOf answers in full. Of a rehearsal there is only one thing to ask.
func boardOf(r *journal.Result) []answer {
	switch {
	case r.Rehearsal && r.Undone:
		return nil
	case r.Rehearsal:
		return []answer{answerOf("Approved", approvalsOfPlan(r.Approvals))}
	}
	return []answer{
		answerOf("Approved", approvalsOfRun(r)),
		answerOf("Ran", whatRan(r)),
		answerOf("Against the plan", deviationsOf(r)),
		answerOf("Checks", checksOf(r)),
		answerOf("Stepped in", whoSteppedIn(r)),
		answerOf("Left", whatIsLeft(r)),
	}
}

// firstScreen shortens the answers, and also returns at more length those that it has shortened.
func firstScreen(board []answer, limit limits) (short, long []answer) {
	for _, a := range board {
		shown := folded(a.Items, answerLines)
		if shown.More != "" {
			shown.More += ", listed below"
			long = append(long, answer{a.Question, folded(a.Items, limit.items)})
		}
		short = append(short, answer{a.Question, shown})
	}
	return short, long
}

func whatRan(r *journal.Result) []remark {
	who := ""
	if len(r.Actors) > 0 {
		who = "by " + actorWords(r.Actors[0])
	}
	when := prefixed("from ", timestamp(r.StartedAt)) + prefixed(" to ", timestamp(r.EndedAt))
	if r.Outcome == journal.Refused {
		return []remark{{plain, joined(", ", "Nothing: "+r.Runbook+" was refused", prefixed("at ", timestamp(r.EndedAt)), prefixed("when run ", who))}}
	}
	return stated(joined(", ", r.Runbook, who), joined(", ", when, prefixed("under the window ", r.Window)), totals(r))
}

func whatIsLeft(r *journal.Result) []remark {
	state := remark{plain, stateOf(r)}
	if len(r.Remaining) > 0 || r.Outcome == journal.Unfinished {
		state.Tone = caution
	}
	var names tally
	for _, l := range r.Remaining {
		names.add(leftoverName(l))
	}
	return slices.Concat([]remark{state}, stated(prefixed("See to ", text.Fold(names.names, ", "))))
}

// stated makes plain remarks of the lines that are not empty.
func stated(lines ...string) (remarks []remark) {
	for _, line := range lines {
		if line != "" {
			remarks = append(remarks, remark{plain, line})
		}
	}
	return remarks
}
