package cli

import (
	"errors"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/trial"
)

func (a *app) test() *cobra.Command {
	var junit string
	var verbose bool
	command := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run a runbook's test cases on a snapshot, with no cluster",
		Long: `Run the cases of test files on a snapshot, with no cluster. A folder stands for the
files below it whose names end in .test.yaml. It exits with 0 if every case passes,
with 1 if one fails, and with 2 if a file has a fault.

  apiVersion: runbook/v1
  kind: Test
  runbook: migrate.yaml       # a built-in, or a path from this file
  snapshot: cluster.json
  cases:
    - name: A failed smoke test leaves nothing behind
      params: {version: 7}
      given:                  # by a step's id, name or key
        smoke: {fail: true}
        current: {stdout: "6"}
      expect:
        outcome: rolled-back
        that: len(result.remaining) == 0`,
		Example: `  runbook test migrate.test.yaml
  runbook test runbooks/ --junit report.xml`,
		Args: takes(1, math.MaxInt),
	}
	command.Flags().StringVar(&junit, "junit", "", "also write the verdicts to this `file`, as JUnit XML")
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, "show the steps of the cases that pass too")
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		if junit == "-" {
			return errors.New("--junit takes a file, since the result goes to standard output")
		}
		verdicts, err := trial.Run(command.Context(), args...)
		if err != nil {
			return err
		}
		detail := trial.OfFailures
		if verbose {
			detail = trial.OfAll
		}
		code := a.out.concludeTests(verdicts, detail)
		if junit == "" {
			return code
		}
		if err := writeFile(junit, verdicts.WriteJUnit); err != nil {
			a.out.printError(err) // standard output has its one document already
			return exitBadInput
		}
		return code
	}
	return command
}

// concludeTests prints the verdicts, and returns their exit code.
func (c *console) concludeTests(verdicts *trial.Report, detail trial.Detail) exitCode {
	code := exitFailed
	if verdicts.Passed {
		code = exitSucceeded
	}
	for _, file := range verdicts.Files {
		if file.Errors != nil {
			c.printError(file.Errors)
			code = exitBadInput
		}
	}
	var err error
	if c.format == "json" {
		err = report.JSON(os.Stdout, verdicts)
	} else {
		err = verdicts.WriteText(os.Stdout, detail)
	}
	if err != nil {
		c.warn("the result could not be printed: " + err.Error())
	}
	return code
}
