package cli

import (
	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/spec"
)

// stdinName stands for standard input where a file's name is shown.
const stdinName = "stdin"

// An input reads the files that the user names, of which one may be standard input.
type input struct{ stdinTaken bool }

// paramFlags are where a runbook's parameters come from.
type paramFlags struct{ files, set []string }

func newParamFlags(command *cobra.Command) *paramFlags {
	p := &paramFlags{}
	command.Flags().StringArrayVarP(&p.files, "values", "f", nil, "read parameters from this YAML or JSON `file`; later ones win")
	command.Flags().StringArrayVar(&p.set, "set", nil, "set a parameter, as `name=value`; wins over files")
	complete(command, "set", completeParams)
	command.ValidArgsFunction = completeRunbook
	return p
}

func (p *paramFlags) given() bool { return len(p.files)+len(p.set) > 0 }

func (p *paramFlags) read(in *input) (spec.Input, error) {
	params := spec.Input{Set: p.set}
	for _, name := range p.files {
		text, err := in.readFile(name)
		if err != nil {
			return params, err
		}
		if name == "-" {
			name = stdinName
		}
		params.Files = append(params.Files, spec.File{Name: name, Text: text})
	}
	return params, nil
}

// load reads a built-in, a file, or for "-" standard input.
func (in *input) load(ref string) (*spec.Runbook, error) {
	if ref != "-" {
		return runner.Loader.Load(ref)
	}
	text, err := in.readFile(ref)
	if err != nil {
		return nil, err
	}
	return runner.Loader.Parse(stdinName, text)
}

// invocation loads a runbook and binds its parameters.
func (in *input) invocation(ref string, params *paramFlags) (*spec.Invocation, error) {
	runbook, err := in.load(ref)
	if err != nil {
		return nil, err
	}
	given, err := params.read(in)
	if err != nil {
		return nil, err
	}
	return runbook.Bind(given)
}
