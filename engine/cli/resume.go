package cli

import (
	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
)

func (a *app) resume() *cobra.Command {
	command := &cobra.Command{
		Use:   "resume ID",
		Short: "Go on with a run that was suspended or killed",
		Long: `Go on with a run that was suspended or killed, or with its rollback. A run that
was rolled back to a checkpoint goes on from there. The runbook, its parameters and
its window come from the journal, so any machine can do it.`,
		Example: `  runbook history
  runbook resume ID --dry-run
  runbook resume ID --yes`,
	}
	flags := newRunFlags(command)
	flags.addExecution(command)
	flags.addWaitForWindow()
	flags.addRepeat()
	flags.addReason()
	return a.onRun(command, flags, "Resume", runner.Resume)
}
