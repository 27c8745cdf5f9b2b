package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// checksOf counts the steps that look at something, and then says what each saw. Failures come
// first, and last the checks of which no value is recorded.
func checksOf(r *journal.Result) []remark {
	saw := sightsOf(r)
	var passed, plainly, others []remark
	for _, s := range forwardSteps(r.Steps) {
		sight, looked := saw[s.Key]
		if s.Status == journal.Skipped || !looked && !isCheck(s) {
			continue
		}
		title := stepTitle(s.Key, s.Name)
		if partOf(s.Key) == spec.GuardPart {
			title, sight = "guard ("+s.Name+")", prefixed("at the start, ", sight)
		}
		switch tripped := trippedGuard(r, s); {
		case tripped != "":
			others = append(others, remark{bad, title + " stopped the run: " + tripped})
		case isSetback(s):
			if sight != "" {
				s.Message = sight
			}
			others = append(others, setback(s))
		case sight == "":
			plainly = append(plainly, remark{good, title})
		default:
			passed = append(passed, remark{good, joined(": ", title, sight)})
		}
	}
	passed = append(passed, plainly...)
	count := fmt.Sprintf("%d of %s passed.", len(passed), text.Count(len(passed)+len(others), "check"))
	if passed == nil && others == nil {
		count = "No step made a check."
	}
	return slices.Concat(stated(count), others, passed)
}

// isCheck goes by the status where it can, so that a new kind of check needs no entry here.
func isCheck(s journal.Step) bool {
	switch s.Kind {
	case "pause", "approval":
		return false
	case "assert", "confirm", "metric", "rollout", "verify", "wait":
		return true
	}
	return s.Status == journal.Passed || partOf(s.Key) == spec.GuardPart
}

// sightsOf returns, by step, what its last assertion or read-only action saw.
func sightsOf(r *journal.Result) map[string]string {
	sights := map[string]string{}
	for _, a := range r.Actions {
		if a.ReadOnly {
			sights[a.Step] = joined(": ", a.What, firstLine(a.Message))
		}
	}
	for _, a := range r.Assertions {
		shown := folded(observationWords(a.Saw), 2)
		sights[a.Step] = joined(" ", strings.Join(shown.Items, ", "), shown.More)
	}
	return sights
}

func observationWords(saw []journal.Observation) (words []string) {
	for _, o := range saw {
		words = append(words, joined(": ", o.Of, o.Name+" = "+o.Value))
	}
	return words
}

// trippedGuard says what a guard that held at first saw when it stopped the run, or "". Only its first
// answer is recorded as a step, so the journal has that only in the runner's words.
func trippedGuard(r *journal.Result, guard journal.Step) string {
	if partOf(guard.Key) != spec.GuardPart || isSetback(guard) {
		return ""
	}
	messages := []string{r.Reason}
	for _, s := range r.Steps {
		messages = append(messages, s.Message)
	}
	_, why, _ := strings.Cut(strings.Join(messages, "\n"), fmt.Sprintf("the guard %q does not hold: ", guard.Name))
	return firstLine(why)
}
