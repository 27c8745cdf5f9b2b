package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

func (a *app) schema() *cobra.Command {
	command := &cobra.Command{
		Use:   "schema [runbook|test]",
		Short: "Print the JSON Schema of a runbook or a test, for editors",
		Example: `  runbook schema > runbook.schema.json
  runbook schema test > runbook-test.schema.json`,
		Args: takes(0, 1), ValidArgs: []string{"runbook", "test"},
		RunE: func(command *cobra.Command, args []string) error {
			generate := runner.Loader.JSONSchema
			switch {
			case len(args) == 0, args[0] == "runbook":
			case args[0] == "test":
				generate = spec.SuiteSchema
			default:
				return fmt.Errorf("there is no schema %q; %s", args[0], text.Suggest(args[0], command.ValidArgs))
			}
			schema, err := generate()
			if err != nil {
				return err
			}
			return writeBytes("", append(bytes.TrimSpace(schema), '\n'))
		},
	}
	a.out.formatFlag(command, "json")
	return command
}
