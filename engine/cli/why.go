package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
)

func (a *app) why() *cobra.Command {
	var snapshot string
	command := &cobra.Command{
		Use:   "why POD-or-KIND/NAME",
		Short: "Say what keeps a pod off each node",
		Long: `Say, node by node, which taint, label, neighbour or shortage keeps a pod or a
workload's pods off it, and the smallest change that would let them in.`,
		Example: `  runbook why -n shop web-6d5f8c7b9-x2x4q
  runbook why -n shop deployment/web --snapshot cluster.json`,
		Args: takes(1, 2), ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.Flags().StringVar(&snapshot, "snapshot", "", snapshotUsage)
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		target, err := a.cluster.target(snapshot)
		if err != nil {
			return err
		}
		why, err := runner.Why(command.Context(), target, strings.Join(args, "/"), a.cluster.namespaces())
		if err != nil {
			return refusal{err}
		}
		if a.out.format == "json" {
			return report.JSON(os.Stdout, why)
		}
		return report.Why(os.Stdout, why.Object, why.Pod, why.Node, slices.Concat(why.Admission, why.Unmodelled), why.Groups, styleOf(os.Stdout))
	}
	return command
}
