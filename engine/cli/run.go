package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/runner"
)

func (a *app) run() *cobra.Command {
	command := &cobra.Command{
		Use:   "run RUNBOOK",
		Short: "Rehearse a runbook, carry it out, and undo it if it fails",
		Long: `Rehearse a runbook, carry it out, and undo it if a step fails. RUNBOOK is a
built-in's name, a file, or - for standard input.

On a terminal, run shows the plan and asks. Elsewhere it needs --yes or --plan.
Ctrl-C rolls back. A second Ctrl-C, SIGTERM or SIGHUP suspends the run.`,
		Example: `  runbook run ceph-csi-infra --set nodes=infra-1,infra-2,infra-3 --set taint=true

  # Make the changes that were reviewed, and no others, within a window
  runbook run move-web.yaml -f prod.yaml --plan approved.jsonl \
    --window 'Sat 22:00-04:00 Europe/Berlin' --ticket CHG-1042 --audit-log audit.jsonl`,
		Args: takes(1, 1),
	}
	params, flags := newParamFlags(command), newRunFlags(command)
	flags.addRun(command)
	a.out.formatFlag(command, "text", "json")
	a.out.verboseFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		invocation, err := a.in.invocation(args[0], params)
		if err != nil {
			return err
		}
		if flags.DryRun {
			return a.planAndConclude(command.Context(), invocation, flags, "", "")
		}
		name := invocation.Runbook.Name
		return a.execute(command.Context(), flags, operation{
			runbook: name, id: flags.RunID, question: "Run " + name, command: journal.RunCommand, steps: invocation.Runbook.Steps,
			do: func(ctx context.Context, config *rest.Config, options runner.Options) (*journal.Result, error) {
				return runner.Run(ctx, config, invocation, options)
			},
		})
	}
	return command
}
