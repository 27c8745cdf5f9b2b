package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/status"
	"github.com/runbook/runbook/engine/internal/text"
)

// Status writes where runs stand, and what can be done about each.
func Status(w io.Writer, runs []status.Run, style Style, suffix string) error {
	s := &screen{Style: style}
	if len(runs) == 0 {
		s.line(0, piece{plain, "No run is under way, suspended or lost. `runbook history` lists those that have ended, and any that need attention."})
	}
	for _, run := range runs {
		s.gap()
		s.line(0, piece{strong, fmt.Sprintf("Run %s (%s) ", run.RunID, run.Runbook)}, piece{stateTone(run), stateWords(run)})
		var rows [][]piece
		row := func(label string, values ...string) {
			for _, value := range slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" }) {
				rows, label = append(rows, []piece{{faint, label}, {plain, value}}), ""
			}
		}
		row("Step", stepWords(run))
		row("Waits for", append(slices.Clone(run.Waiting), readyWords(run))...)
		row("Time left", timeLeft(run)...)
		row("Reason", linesOf(run.Reason)...)
		row("By", joined(" on ", run.User, run.Host))
		row("Ticket", run.Ticket)
		row("Started", timestamp(run.StartedAt))
		if run.Claim != nil {
			row("Claims", run.Claim.String())
		}
		for _, c := range statusCommands(run, suffix) {
			row(c.Purpose, c.Line)
		}
		s.table(2, rows)
	}
	return s.flush(w)
}

// StatusLine is Status for one run, on one line.
func StatusLine(run status.Run) string {
	return oneLine(joined("; ", "run "+run.RunID+" "+stateWords(run), prefixed("step ", stepWords(run)), text.Fold(run.Waiting, ", "), readyWords(run),
		strings.Join(timeLeft(run), ", "), run.Reason, prefixed("next: ", strings.Join(run.Next, " or "))))
}

func prefixed(prefix, words string) string {
	if words == "" {
		return ""
	}
	return prefix + words
}

func stateWords(run status.Run) string {
	awaited := map[lock.Awaited]string{lock.Window: "its window", lock.Turn: "the lock", lock.Approval: "an approval"}
	words := "is " + string(run.State)
	switch run.State {
	case status.Ended:
		return "has ended: " + string(run.Outcome)
	case status.Waiting:
		words += " for " + awaited[run.WaitingFor]
	case status.Lost:
		words += ": its process has died"
	}
	if run.RollingBack {
		words += ", in its rollback"
	}
	return words
}

func stateTone(run status.Run) tone {
	switch run.State {
	case status.Ended:
		return outcomeTone(run.Outcome)
	case status.Lost:
		return bad
	case status.Running:
		return good
	}
	return caution
}

func stepWords(run status.Run) string {
	if run.Step == nil {
		return ""
	}
	return run.Step.Key + " " + stepName(journal.Step{Name: run.Step.Name, Undo: run.Step.Undo})
}

func readyWords(run status.Run) string {
	if run.Total == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d are ready", run.Ready, run.Total)
}

func timeLeft(run status.Run) (lines []string) {
	until := func(end time.Time, what string) {
		if !end.IsZero() {
			lines = append(lines, fmt.Sprintf("%s %s", max(time.Until(end), 0).Round(time.Second), what))
		}
	}
	if run.WaitingFor == lock.Window {
		until(run.Deadline, "until the window opens")
	} else {
		until(run.Deadline, "for this wait")
	}
	until(run.Cutoff, "for changes in this window")
	return lines
}

// NextFor returns the commands that take a run on.
func NextFor(run status.Run, suffix string) (lines []string) {
	for _, c := range statusCommands(run, suffix) {
		lines = append(lines, c.Line)
	}
	return lines
}

func statusCommands(run status.Run, suffix string) (commands []command) {
	var offers []next
	if run.Question != nil {
		offers = append(offers, next{"To approve", "approve", " --step " + shellWord(run.Question.Step)})
	}
	switch unattended := run.State == status.Lost || run.State == status.Suspended; {
	case run.StartedAt.IsZero():
	case unattended && run.RollingBack:
		offers = append(offers, finishUndoing)
	case unattended:
		offers = append(offers, goOn, undo)
	case run.Outcome == journal.NeedsAttention:
		offers = append(offers, next{"To see what is left", "report", " -o text"})
	case run.Outcome == journal.Succeeded:
		offers = append(offers, undo)
	}
	for _, n := range offers {
		commands = append(commands, n.about(run.RunID, suffix))
	}
	return commands
}
