package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/status"
)

func (a *app) status() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use:   "status [ID]",
		Short: "Say where a run stands, from any machine",
		Long: `Say where a run stands: waiting, running, suspended, lost or ended, with its step,
what it waits for and the time left. Without an ID, do so for every run that has not
ended. It needs only the right to read, and exits with 0 whatever the run's outcome.`,
		Example: `  runbook status
  runbook status ID --follow`,
		Args: takes(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "print each change, until no process is at work on the run")
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		desk, runs, err := a.lookAt(ctx, args, a.cluster.namespaces())
		switch {
		case err != nil:
			return err
		case follow && len(runs) > 0:
			return asRefusal(desk.Follow(ctx, runs, onChange(a.out.printChange)))
		case a.out.format == "json" && len(args) == 0:
			return report.JSON(os.Stdout, a.out.withNext(runs...))
		}
		return a.out.printStatus(runs...)
	}
	return command
}

// lookAt returns the status of the run that the arguments name, or of all that have not ended.
func (a *app) lookAt(ctx context.Context, args []string, options runner.Options) (*runner.Desk, []status.Run, error) {
	options.RunID = strings.Join(args, "")
	if len(args) > 0 && options.RunID == "" {
		return nil, nil, errors.New("the run's id is empty; `runbook status` lists the runs")
	}
	if err := options.Validate(); err != nil {
		return nil, nil, err
	}
	config, err := a.cluster.connect()
	if err != nil {
		return nil, nil, err
	}
	desk, err := runner.OpenDesk(ctx, config, options.RunID, options)
	if err != nil {
		return nil, nil, refusal{err}
	}
	runs, err := desk.Status(ctx)
	return desk, runs, asRefusal(err)
}

// onChange passes a status on only if more has changed than the time.
func onChange(see func(status.Run) error) func(status.Run) error {
	last := map[string]string{}
	return func(run status.Run) error {
		timeless := run
		timeless.SecondsLeft, timeless.UpdatedAt, timeless.Deadline = nil, time.Time{}, time.Time{}
		now, _ := json.Marshal(timeless) // it is plain data
		if last[run.RunID] == string(now) {
			return nil
		}
		last[run.RunID] = string(now)
		return see(run)
	}
}

// withNext adds to each run the commands that take it on.
func (c *console) withNext(runs ...status.Run) []status.Run {
	runs = append([]status.Run{}, runs...)
	for i, run := range runs {
		for _, line := range report.NextFor(run, c.commandSuffix()) {
			runs[i].Next = append(runs[i].Next, c.named(line))
		}
	}
	return runs
}

func (c *console) printStatus(runs ...status.Run) error {
	if c.format == "json" {
		return report.JSON(os.Stdout, c.withNext(runs...)[0])
	}
	return c.describe(os.Stdout, runs...)
}

func (c *console) describe(to io.Writer, runs ...status.Run) error {
	var text strings.Builder
	if err := report.Status(&text, runs, styleOf(to), c.commandSuffix()); err != nil {
		return err
	}
	_, err := io.WriteString(to, c.named(text.String()))
	return err
}

// printChange prints one line.
func (c *console) printChange(run status.Run) error {
	run = c.withNext(run)[0]
	if c.format == "json" {
		return report.JSONLine(os.Stdout, run)
	}
	_, err := fmt.Println(time.Now().Format(time.TimeOnly), report.StatusLine(run))
	return err
}

// askAbout shows a run, and fails unless the person says yes or has passed --yes.
func (a *app) askAbout(ctx context.Context, flags *runFlags, run status.Run, question string) error {
	if flags.yes {
		return nil
	}
	person := a.in.terminal()
	if person == nil {
		return errNoTerminal
	}
	if err := a.out.describe(person.out, run); err != nil {
		return err
	}
	if !person.agrees(ctx, question) {
		return errDeclined
	}
	return nil
}

var errDeclined = refusal{errors.New("the answer was no")}
