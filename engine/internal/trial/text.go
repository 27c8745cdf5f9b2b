package trial

import (
	"fmt"
	"io"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/text"
)

// A Detail says of which cases the text shows the run.
type Detail int

// The choices.
const (
	OfFailures Detail = iota
	OfAll
)

// WriteText writes a line for each case, and what went wrong in those that failed. It leaves the
// faults of a file to the caller.
func (r *Report) WriteText(w io.Writer, detail Detail) error {
	var b strings.Builder
	for _, f := range r.Files {
		fmt.Fprintln(&b, oneLine(f.File))
		if f.Errors != nil {
			fmt.Fprintf(&b, "  ERROR the file has %s, so no case was run\n", text.Count(len(f.Errors), "fault"))
		}
		for _, c := range f.Cases {
			fmt.Fprintln(&b, "  "+c.headline())
			if !c.Passed || detail == OfAll {
				fmt.Fprintln(&b, "        "+hang(c.account(f.File), "        "))
			}
		}
	}
	fmt.Fprintf(&b, "\n%s\n", r.totals())
	_, err := io.WriteString(w, report.Clean(b.String()))
	return err
}

func (c Case) headline() string {
	verdict, how := "FAIL ", string(c.Result.Outcome)
	if c.Passed {
		verdict = "ok   "
	}
	if c.Unverified > 0 {
		how += ", " + text.Count(c.Unverified, "step") + " unverified"
	}
	return fmt.Sprintf("%s %s (%s)", verdict, oneLine(c.Name), how)
}

// account says what was expected and what happened, and then how the run went.
func (c Case) account(file string) string {
	const margin = "            "
	var b strings.Builder
	for _, f := range c.Failures {
		fmt.Fprintf(&b, "%s:%d\n  expected: %s\n  happened: %s\n", oneLine(file), f.Line, hang(f.Expected, margin), hang(f.Happened, margin))
	}
	r := c.Result
	if r.Reason != "" {
		fmt.Fprintf(&b, "Reason: %s\n", hang(r.Reason, "  "))
	}
	for _, f := range r.Findings {
		fmt.Fprintf(&b, "Finding: %s: %s: %s\n", f.Kind, f.Object, hang(f.Cause, "  "))
	}
	for _, left := range r.Remaining {
		fmt.Fprintf(&b, "Remaining: %s\n", hang(left.String(), "  "))
	}
	fmt.Fprintln(&b, "Steps:")
	for _, s := range r.Steps {
		fmt.Fprintf(&b, "  %-10s %s\n", s.Status, hang(stepLine(s), margin+"   "))
	}
	return b.String()
}

func stepLine(s journal.Step) string {
	line := s.Key + " " + oneLine(s.Name)
	if s.Undo && s.Status != journal.Undone {
		line = "undoing " + line
	}
	return line + "\n" + s.Message
}

// hang indents all lines but the first.
func hang(lines, margin string) string {
	return strings.ReplaceAll(strings.TrimRight(lines, "\n"), "\n", "\n"+margin)
}

func oneLine(words string) string { return strings.Join(strings.Fields(words), " ") }

func (r *Report) totals() string {
	var cases, failed, faulty int
	for _, f := range r.Files {
		cases, failed = cases+len(f.Cases), failed+f.failed()
		if f.Errors != nil {
			faulty++
		}
	}
	totals := fmt.Sprintf("%s: %d passed, %d failed", text.Count(cases, "case"), cases-failed, failed)
	if faulty > 0 {
		totals += fmt.Sprintf("; %s could not be run", text.Count(faulty, "file"))
	}
	return totals
}
