package report

import (
	"regexp"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
)

// Flags are what a printed command needs besides its run. Each flag comes after a space.
type Flags struct {
	// Reach leads any command to the run.
	Reach string
	// Record has a command that writes to the journal sign and log as the run did.
	Record string
	// Work is for the commands that take steps.
	Work string
}

func (f Flags) of(verb journal.Command) string {
	switch verb {
	case journal.ResumeCommand, journal.RollbackCommand:
		return f.Reach + f.Record + f.Work
	case journal.AbandonCommand:
		return f.Reach + f.Record
	}
	return f.Reach
}

var (
	quotedCommand = regexp.MustCompile("`runbook (abandon|approve|report|resume|rollback|status|stop) ([a-z0-9][^`\n]*)`")
	stateFlag     = regexp.MustCompile(` --state-namespace \S+`)
)

// Complete adds the flags to each command about a run that a message quotes.
func (f Flags) Complete(message string) string {
	return quotedCommand.ReplaceAllStringFunc(message, func(quoted string) string {
		match := quotedCommand.FindStringSubmatch(quoted)
		verb, arguments := match[1], match[2]
		if strings.Contains(f.Reach, " --state-namespace ") {
			arguments = stateFlag.ReplaceAllString(arguments, "")
		}
		return "`runbook " + verb + " " + arguments + f.of(journal.Command(verb)) + "`"
	})
}
