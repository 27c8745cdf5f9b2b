package cli

import (
	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/spec"
)

// stdinName stands for standard input where a file's name is shown.
const stdinName = "stdin"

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

func (p *paramFlags) read(a *app) (spec.Input, error) {
	input := spec.Input{Set: p.set}
	for _, name := range p.files {
		text, err := a.readFile(name)
		if err != nil {
			return input, err
		}
		if name == "-" {
			name = stdinName
		}
		input.Files = append(input.Files, spec.File{Name: name, Text: text})
	}
	return input, nil
}

// load reads a built-in, a file, or for "-" standard input.
func (a *app) load(ref string) (*spec.Runbook, error) {
	if ref != "-" {
		return runner.Loader.Load(ref)
	}
	text, err := a.readFile(ref)
	if err != nil {
		return nil, err
	}
	return runner.Loader.Parse(stdinName, text)
}

// invocation loads a runbook and binds its parameters.
func (a *app) invocation(ref string, params *paramFlags) (*spec.Invocation, error) {
	runbook, err := a.load(ref)
	if err != nil {
		return nil, err
	}
	input, err := params.read(a)
	if err != nil {
		return nil, err
	}
	return runbook.Bind(input)
}
