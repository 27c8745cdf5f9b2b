package cli

import (
	"bytes"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
)

func (a *app) schema() *cobra.Command {
	command := &cobra.Command{
		Use:     "schema",
		Short:   "Print the format's JSON Schema, for editors",
		Example: "  runbook schema > runbook.schema.json",
		Args:    takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			schema, err := runner.Loader.JSONSchema()
			if err != nil {
				return err
			}
			return writeBytes("", append(bytes.TrimSpace(schema), '\n'))
		},
	}
	a.out.formatFlag(command, "json")
	return command
}
