package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/spec"
)

func (a *app) snapshot() *cobra.Command {
	var out string
	command := &cobra.Command{
		Use:   "snapshot [RUNBOOK]",
		Short: "Save what a rehearsal needs, to plan with no cluster",
		Long: `Save what a rehearsal needs, as a List in JSON: nodes, pods, workloads, budgets and
the like, and with a RUNBOOK also what that reads. Secrets and the values of
containers' environment variables are left out.`,
		Example: `  runbook snapshot ceph-csi-infra --out cluster.json
  runbook plan ceph-csi-infra --snapshot cluster.json`,
		Args: takes(0, 1),
	}
	params := newParamFlags(command)
	command.Flags().StringVar(&out, "out", "", "write to this `file` and not to standard output")
	a.out.formatFlag(command, "json")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		var invocation *spec.Invocation
		if len(args) > 0 {
			invocation, err = a.in.invocation(args[0], params)
		} else if params.given() {
			err = errors.New("parameters were given without a runbook; name the runbook that they are for")
		}
		if err != nil {
			return err
		}
		config, options, err := a.cluster.reach()
		if err != nil {
			return err
		}
		taken, err := runner.Snapshot(command.Context(), config, invocation, options)
		if err != nil {
			return refusal{err}
		}
		if err := writeFile(out, taken.Write); err != nil {
			return err
		}
		a.out.logger.Info("saved the snapshot", "objects", taken.Len())
		return nil
	}
	return command
}
