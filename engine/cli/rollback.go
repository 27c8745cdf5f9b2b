package cli

import (
	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
)

func (a *app) rollback() *cobra.Command {
	command := &cobra.Command{
		Use:   "rollback ID",
		Short: "Undo a run",
		Long: `Undo a run, finished or not, newest step first. A field that somebody else has
changed since is left as it is, and reported with exit code 4. It goes back past
checkpoints, but not past a point of no return.`,
		Example: `  runbook rollback ID --dry-run
  runbook rollback ID --yes`,
	}
	flags := newRunFlags(command)
	flags.addExecution(command)
	flags.addRepeat()
	flags.addReason()
	return a.onRun(command, flags, "Roll back", runner.Rollback)
}
