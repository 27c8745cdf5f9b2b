package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
)

func (a *app) report() *cobra.Command {
	var id, out string
	command := &cobra.Command{
		Use:   "report ID-or-FILE",
		Short: "Write up a run or a saved plan, for a ticket or a change board",
		Long: `Write up a run in the cluster, an audit log or a saved plan (- is standard input),
as Markdown or as one self-contained HTML page. Of several runs in a log it takes
the last real one, unless --run-id names another.`,
		Example: `  runbook report approved.jsonl
  runbook report ID -o html > report.html`,
		Args: takes(1, 1),
	}
	command.Flags().StringVar(&id, "run-id", "", "the `id` of the run to take from a log")
	command.Flags().StringVar(&out, "out", "", "write to this `file` and not to standard output")
	a.out.formatFlag(command, "markdown", "html", "text", "json")
	command.Flags().BoolVarP(&a.out.verbose, "verbose", "v", false, "with -o text, fold no long list or loop")
	command.RunE = func(command *cobra.Command, args []string) error {
		trail, err := a.trail(command.Context(), args[0])
		if err != nil {
			return err
		}
		chains, err := journal.Read(trail, nil)
		if err != nil {
			return fmt.Errorf("%s is not an intact audit log or saved plan: %w", args[0], err)
		}
		chain := lastRun(chains, id)
		if chain == nil {
			return fmt.Errorf("%s holds no run %q; `runbook audit verify` lists those that it holds", args[0], id)
		}
		result := journal.ResultOf(chain)
		return writeFile(out, func(w io.Writer) error {
			switch a.out.format {
			case "html":
				return report.HTML(w, result, a.cluster.stateSuffix())
			case "json":
				return report.JSON(w, result)
			case "text":
				return a.out.print(w, result, report.Text)
			}
			return report.Markdown(w, result, a.cluster.stateSuffix())
		})
	}
	return command
}

// lastRun picks the last real run, else the last rehearsal. No id matches any.
func lastRun(chains [][]journal.Line, id string) (found []journal.Line) {
	for _, chain := range slices.Backward(chains) {
		switch first := chain[0]; {
		case id != "" && first.RunID != id:
		case !first.Start.Rehearsal:
			return chain
		case found == nil:
			found = chain
		}
	}
	return found
}
