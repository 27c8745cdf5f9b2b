package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/status"
)

func (a *app) stop() *cobra.Command {
	var suspend bool
	command := &cobra.Command{
		Use:   "stop ID",
		Short: "Roll back or suspend a run that is under way, from any machine",
		Long: `Ask a run that is under way, as in a Job, to roll back, or with --suspend to stay
where it is. The command waits, and exits with 0 once that is done. A run that still
waits for its window or for the lock ends as refused. For a run that no process is
at work on, use rollback.

A Job does not go on with a run that was suspended in this way; resume and rollback do.`,
		Example: `  runbook stop ID --reason "checkout errors are rising"
  runbook stop ID --suspend --yes`,
		Args: takes(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := newRunFlags(command)
	flags.addYes()
	flags.addReason()
	command.Flags().BoolVar(&suspend, "suspend", false, "suspend the run, and leave its changes in place")
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		if suspend {
			return a.stopRun(command.Context(), args, flags, halt{journal.Suspend, "Suspend", journal.Suspended})
		}
		return a.stopRun(command.Context(), args, flags, halt{journal.Stop, "Stop and roll back", journal.RolledBack})
	}
	return command
}

// A halt is one of the ways to stop a run.
type halt struct {
	kind journal.InterventionKind
	verb string
	goal journal.Outcome
}

// isDone reports whether the run stands as was asked, and will stay so. A Job goes on with a run
// that a signal has suspended.
func (how halt) isDone(run status.Run) bool { return run.Outcome == how.goal && !run.AwaitsJob() }

// hasListener reports whether a process can be asked, or is worth waiting for.
func hasListener(run status.Run) bool { return run.Attended() || run.AwaitsJob() }

func (a *app) stopRun(ctx context.Context, args []string, flags *runFlags, how halt) error {
	options, err := flags.resolve(a)
	if err != nil {
		return err
	}
	desk, runs, err := a.lookAt(ctx, args, options)
	if err != nil {
		return err
	}
	run := runs[0]
	if !hasListener(run) && !how.isDone(run) {
		return a.nothingToStop(run)
	}
	if hasListener(run) {
		if err := a.askAbout(ctx, flags, run, fmt.Sprintf("%s run %s?", how.verb, run.RunID)); err != nil {
			return err
		}
		see := onChange(func(now status.Run) error {
			a.out.logger.Info(report.StatusLine(now))
			return nil
		})
		if run, err = desk.Stop(ctx, run, how.kind, see); err != nil {
			return refusal{err}
		}
	}
	switch {
	case how.isDone(run), run.Outcome == journal.Refused:
		return a.out.printStatus(run)
	case run.Outcome == how.goal:
		return refusal{fmt.Errorf("run %s is suspended, but no process has heard the request; it stands for its Job's next pod", run.RunID)}
	case run.Outcome == journal.NeedsAttention, run.Outcome == journal.Suspended, run.State == status.Lost:
		if run.State != status.Ended {
			a.out.warn("the process has gone before it had done that. The request stands for a Job's next pod, or for `run` with this --run-id; `resume` overrules it")
		}
		return cmp.Or(a.out.printStatus(run), error(exitFor(run.Outcome)))
	}
	return a.nothingToStop(run)
}

func (a *app) nothingToStop(run status.Run) error {
	state := "is " + string(run.State)
	if run.State == status.Ended {
		state = "has ended as " + string(run.Outcome)
	}
	message := fmt.Sprintf("run %s %s, so it has no process to stop", run.RunID, state)
	for _, line := range report.NextFor(run, a.out.commandSuffix()) {
		message += "\n  " + line
	}
	return refusal{errors.New(message)}
}
