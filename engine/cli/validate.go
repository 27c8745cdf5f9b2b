package cli

import (
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/trial"
)

// A validation is what validate prints as JSON.
type validation struct {
	Valid    bool          `json:"valid"`
	Runbooks []fileVerdict `json:"runbooks"`
	Errors   spec.Errors   `json:"errors"`
}

type fileVerdict struct {
	Runbook string `json:"runbook"`
	Valid   bool   `json:"valid"`
}

func (a *app) validate() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate RUNBOOK...",
		Short: "Check runbooks, with no cluster",
		Long: `Check runbooks and their expressions, with no cluster, and report every error with
its place. Given -f or --set, check the parameters too. A test file among them
is checked as a test, and is not run.`,
		Example: `  runbook validate runbooks/*.yaml
  runbook validate lumi-placement -f prod.yaml`,
		Args: takes(1, math.MaxInt),
	}
	params := newParamFlags(command)
	a.out.formatFlag(command, "text", "json")
	command.RunE = func(_ *cobra.Command, args []string) error {
		given, err := params.read(a.in)
		if err != nil {
			return err
		}
		result := validation{Valid: true, Errors: spec.Errors{}}
		for _, ref := range args {
			err := a.in.check(ref, params, given)
			result.add(ref, err)
			if err != nil {
				a.out.printError(err)
			} else if a.out.format != "json" {
				fmt.Println(oneLine(ref) + ": valid")
			}
		}
		if a.out.format == "json" {
			err = report.JSON(os.Stdout, result)
		}
		if !result.Valid {
			return exitBadInput
		}
		return err
	}
	return command
}

// check reads a runbook, with the parameters if there are any, or a test that lies among runbooks.
func (in *input) check(ref string, params *paramFlags, given spec.Input) error {
	if info, err := os.Stat(ref); err == nil && info.Mode().IsRegular() && spec.IsSuite(ref) {
		_, err := trial.Load(ref)
		return err
	}
	runbook, err := in.load(ref)
	if err == nil && params.given() {
		_, err = runbook.Bind(given)
	}
	return err
}

func (v *validation) add(ref string, err error) {
	v.Runbooks = append(v.Runbooks, fileVerdict{ref, err == nil})
	if err == nil {
		return
	}
	faults, placed := errors.AsType[spec.Errors](err)
	if !placed {
		faults = spec.Errors{{File: ref, Message: err.Error()}}
	}
	v.Valid, v.Errors = false, append(v.Errors, faults...)
}
