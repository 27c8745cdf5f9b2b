package cli

import (
	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
)

func (a *app) abandon() *cobra.Command {
	command := &cobra.Command{
		Use:   "abandon ID",
		Short: "Close a run that can be neither finished nor undone",
		Long: `Close a run that can be neither finished nor undone, and free whatever it still
claims. Its changes stay as they are, and the journal records who abandoned it.`,
		Example: "  runbook abandon ID --yes",
	}
	flags := newRunFlags(command)
	flags.addYes()
	flags.addRecord()
	flags.addReason()
	flags.addNotify()
	return a.onRun(command, flags, "Leave its changes in place and abandon", runner.Abandon)
}
