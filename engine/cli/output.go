package cli

import (
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/charmbracelet/log"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/runbook/runbook/engine/internal/job"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/spec"
)

// A console prints results on standard output and logs on standard error.
type console struct {
	// name is what the user types to start the program.
	name string
	// format is that of the result, and empty for the command's default.
	format, logFormat string
	logger            *log.Logger
	// commandSuffix gives the flags that a printed command needs to reach the same run.
	commandSuffix func() string
	// carried holds the further flags that it needs to go on with the run.
	carried report.Flags
	verbose bool
}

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

func (c *console) styleOf(w io.Writer) report.Style {
	style := styleOf(w)
	style.Verbose = c.verbose
	return style
}

func (c *console) verboseFlag(command *cobra.Command) {
	command.Flags().BoolVarP(&c.verbose, "verbose", "v", false, "show every step, round, object and finding")
}

func (c *console) commandFlags() report.Flags {
	flags := c.carried
	flags.Reach = c.commandSuffix()
	return flags
}

// carry has printed commands repeat the flags that a journal does not remember. A Job's files are
// in its pod, where nobody else has them.
func (c *console) carry(f *runFlags) {
	if os.Getenv(job.PodUIDVariable) != "" {
		return
	}
	flag := func(name, value string) string {
		if value == "" || value == "-" {
			return ""
		}
		return " --" + name + " " + shellWord(value)
	}
	c.carried = report.Flags{Record: flag("sign-key", f.signKeyFile) + flag("audit-log", f.AuditLog) + flag("notify-file", f.notifyFile)}
	for _, chart := range f.chartFiles {
		c.carried.Work += flag("chart-file", chart)
	}
}

// spelled gives the commands in a message as the user would type them, flags and all.
func (c *console) spelled(message string) string { return c.named(c.commandFlags().Complete(message)) }

func (c *console) newLogger() *log.Logger {
	formatters := map[string]log.Formatter{"text": log.TextFormatter, "json": log.JSONFormatter, "logfmt": log.LogfmtFormatter}
	return log.NewWithOptions(stderr, log.Options{
		Formatter: formatters[c.logFormat], TimeFormat: time.RFC3339,
		ReportTimestamp: c.logFormat != "text" || !isTerminal(os.Stderr),
	})
}

func (c *console) warn(message string) { c.logger.Warn(report.Clean(c.named(message))) }

// warnOfDeclared names the points of no return of a run that no rehearsal has looked at.
func (c *console) warnOfDeclared(steps []*spec.Step) {
	for _, s := range steps {
		if s.Irreversible {
			c.logger.Warn("point of no return", "name", oneLine(s.Name), "detail", "the runbook says so; without a rehearsal there may be others")
		} else {
			c.warnOfDeclared(s.Steps)
		}
	}
}

// summarize writes a plan, or a run's closing summary.
func (c *console) summarize(to io.Writer, result *journal.Result) error {
	return c.print(to, result, report.Summary)
}

// print writes a result as text, in the style that suits where it goes.
func (c *console) print(to io.Writer, result *journal.Result, write func(io.Writer, *journal.Result, report.Style, report.Flags) error) error {
	var text strings.Builder
	if err := write(&text, result, c.styleOf(to), c.commandFlags()); err != nil {
		return err
	}
	_, err := io.WriteString(to, c.named(text.String()))
	return err
}

// conclude prints a result and returns its exit code, which says what became of
// the cluster even if nobody reads the output.
func (c *console) conclude(result *journal.Result) error {
	var err error
	if c.format == "json" {
		err = report.JSON(os.Stdout, result)
	} else {
		err = c.summarize(os.Stdout, result)
	}
	if err != nil {
		c.warn("the result could not be printed: " + err.Error())
	}
	return exitFor(result.Outcome)
}

// concludeRefused is conclude for a plan or a run that never reached the runner.
func (c *console) concludeRefused(runbook, id string, why error) error {
	if c.format != "json" {
		return why
	}
	c.printError(why)
	result := journal.Fold(nil)
	result.Runbook, result.RunID, result.StartedAt = runbook, id, journal.Now()
	result.Outcome, result.Reason = journal.Refused, why.Error()
	return c.conclude(result)
}

func oneLine(text string) string { return report.Clean(strings.Join(strings.Fields(text), " ")) }

var printedCommand = regexp.MustCompile("(?m)(^|`|  |: |\x1b\\[[0-9;]*m)runbook (abandon|approve|audit|history|job|list|options|plan|report|resume|rollback|run|schema|show|snapshot|status|stop|test|validate|why)\\b")

// named spells the commands in a message as the user would type them.
func (c *console) named(message string) string {
	if c.name == "runbook" {
		return message
	}
	return printedCommand.ReplaceAllString(message, "${1}"+c.name+" $2")
}
