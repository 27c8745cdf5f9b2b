package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/spec"
)

// An operation changes a cluster: run, resume, rollback or abandon.
type operation struct {
	// runbook and id say what it is about, as far as that is known.
	runbook, id string
	question    string
	command     journal.Command
	// steps are the runbook's, if the command was given one.
	steps []*spec.Step
	do    func(context.Context, *rest.Config, runner.Options) (*journal.Result, error)
}

// questionAbout says so if going on with the run means finishing its rollback.
func (op operation) questionAbout(plan *journal.Result) string {
	resumes := op.command == journal.RunCommand || op.command == journal.ResumeCommand
	if resumes && plan != nil && plan.Undone {
		return "Finish rolling back run " + plan.RunID
	}
	return op.question
}

// execute carries an operation out with a prompt, progress and signals, and prints its result.
func (a *app) execute(ctx context.Context, flags *runFlags, op operation) error {
	options, err := flags.resolve(a)
	if err != nil {
		return err
	}
	a.out.carry(flags)
	person := a.in.terminal()
	mustAsk := !flags.yes && !flags.DryRun && flags.planFile == ""
	if mustAsk && person == nil && op.command == journal.RunCommand {
		return errors.New("there is no terminal to ask on; pass --yes, or --plan with a saved plan")
	} else if mustAsk && person == nil {
		return errNoTerminal
	}
	progress := &display{out: a.out}
	options.Observe = progress.observe
	config, err := a.cluster.connect()
	if err != nil {
		runner.TellRefusal(op.runbook, err, options)
		progress.end()
		return a.out.concludeRefused(op.runbook, op.id, err)
	}

	if flags.SkipRehearsal && flags.planFile == "" {
		a.out.warnOfDeclared(op.steps)
	}
	ctx, options.Suspend = steerBySignals(ctx, progress.interrupted, progress.suspending)
	if person != nil {
		options.Answer = func(ctx context.Context, question journal.Question) (bool, error) {
			progress.pause()
			return person.insist(ctx, fmt.Sprintf("Step %s: %s", question.Step, question.Message))
		}
	}
	if mustAsk {
		options.Confirm = func(ctx context.Context, plan *journal.Result) (bool, error) {
			progress.pause()
			return a.out.confirm(ctx, person, plan, op.questionAbout(plan))
		}
	}
	result, err := op.do(ctx, config, options)
	if err != nil {
		runner.TellRefusal(op.runbook, err, options)
	}
	progress.end()
	if err != nil {
		return err
	}
	return a.out.conclude(result)
}

// onRun completes a command that goes on with the run that its argument names.
func (a *app) onRun(command *cobra.Command, flags *runFlags, verb string,
	do func(context.Context, *rest.Config, string, runner.Options) (*journal.Result, error),
) *cobra.Command {
	a.out.formatFlag(command, "text", "json")
	a.out.verboseFlag(command)
	command.Args, command.ValidArgsFunction = takes(1, 1), cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.execute(command.Context(), flags, operation{
			id: args[0], question: verb + " run " + args[0], command: journal.Command(command.Name()),
			do: func(ctx context.Context, config *rest.Config, options runner.Options) (*journal.Result, error) {
				return do(ctx, config, args[0], options)
			},
		})
	}
	return command
}
