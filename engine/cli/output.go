package cli

import (
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/log"
	"golang.org/x/term"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// styleOf is plain for a pipe, a dumb terminal and NO_COLOR.
func styleOf(w io.Writer) report.Style {
	file, isFile := w.(*os.File)
	if !isFile || !isTerminal(file) {
		return report.Style{}
	}
	width, _, _ := term.GetSize(int(file.Fd())) // zero if unknown
	return report.Style{Width: width, Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (a *app) newLogger() *log.Logger {
	formatters := map[string]log.Formatter{"text": log.TextFormatter, "json": log.JSONFormatter, "logfmt": log.LogfmtFormatter}
	// Given the file itself, the logger would query the terminal and read its input.
	return log.NewWithOptions(struct{ io.Writer }{os.Stderr}, log.Options{
		Formatter: formatters[a.logFormat], TimeFormat: time.RFC3339,
		ReportTimestamp: a.logFormat != "text" || !isTerminal(os.Stderr),
	})
}

func (a *app) warn(message string) { a.logger.Warn(report.Clean(a.named(message))) }

// summarize writes a plan, or a run's closing summary.
func (a *app) summarize(to io.Writer, result *journal.Result) error {
	var summary strings.Builder
	if err := report.Summary(&summary, result, styleOf(to), a.commandSuffix()); err != nil {
		return err
	}
	_, err := io.WriteString(to, a.named(summary.String()))
	return err
}

// conclude prints a result and returns its exit code, which says what became of
// the cluster even if nobody reads the output.
func (a *app) conclude(result *journal.Result) error {
	var err error
	if a.output == "json" {
		err = report.JSON(os.Stdout, result)
	} else {
		err = a.summarize(os.Stdout, result)
	}
	if err != nil {
		a.warn("the result could not be printed: " + err.Error())
	}
	return exitFor(result.Outcome)
}

// concludeRefused is conclude for a plan or a run that never reached the runner.
func (a *app) concludeRefused(runbook, id string, why error) error {
	if a.output != "json" {
		return why
	}
	a.printError(why)
	result := journal.Fold(nil)
	result.Runbook, result.RunID, result.StartedAt = runbook, id, journal.Now()
	result.Outcome, result.Reason = journal.Refused, why.Error()
	return a.conclude(result)
}

func oneLine(text string) string { return report.Clean(strings.Join(strings.Fields(text), " ")) }
