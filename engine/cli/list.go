package cli

import (
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
)

func (a *app) list() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the built-in runbooks", Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions}
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(*cobra.Command, []string) error {
		type builtin struct {
			Name        string `json:"name"`
			Description string `json:"description"`
		}
		builtins := []builtin{}
		for _, name := range runner.Loader.Builtins() {
			runbook, err := runner.Loader.Load(name)
			if err != nil {
				return err
			}
			builtins = append(builtins, builtin{name, runbook.Description})
		}
		if a.out.format == "json" {
			return report.JSON(os.Stdout, builtins)
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tDESCRIPTION")
		for _, b := range builtins {
			fmt.Fprintf(table, "%s\t%s\n", b.Name, oneLine(b.Description))
		}
		return table.Flush()
	}
	return command
}
