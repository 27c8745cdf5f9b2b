package runner

import (
	"regexp"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/text"
)

// The edits by which a process tells `status` what it is doing.

func waitingFor(what lock.Awaited, deadline time.Time, lines ...string) func(*lock.Activity) {
	return func(a *lock.Activity) {
		a.For, a.Deadline, a.Waiting, a.Ready, a.Total = what, deadline, briefly(lines), 0, 0
	}
}

func summedUp(summary journal.Summary) func(*lock.Activity) {
	summary.Reason = withoutData(summary.Reason)
	return func(a *lock.Activity) { a.Summary = &summary }
}

func atStep(step *journal.Step) func(*lock.Activity) {
	return func(a *lock.Activity) {
		waitingFor("", time.Time{})(a)
		a.Step = step.Place()
	}
}

func progressing(p Progress) func(*lock.Activity) {
	return func(a *lock.Activity) {
		waitingFor("", p.Deadline, p.Waiting...)(a)
		a.Ready, a.Total = p.Ready, p.Total
	}
}

// briefly keeps what all the runs can have in one annotation.
func briefly(lines []string) []string {
	const shown, longest = 5, 250
	brief := slices.Clone(lines[:min(len(lines), shown)])
	for i, line := range brief {
		brief[i] = text.Shorten(withoutData(line), longest)
	}
	return brief
}

var configMapData = regexp.MustCompile(`(?s)(configmap \S+: .*?\bdata\b[^=]* = ).*`)

// withoutData cuts off what a check saw in a ConfigMap, which a reader of the lock may have no right to.
func withoutData(message string) string { return configMapData.ReplaceAllString(message, "$1…") }
