package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/runner"
)

func complete(command *cobra.Command, flag string, with cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, with); err != nil {
		panic(err) // the flag was never added
	}
}

// completeRunbook offers the built-ins, and leaves files to the shell when none fits.
func completeRunbook(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, name := range runner.Loader.Builtins() {
		if strings.HasPrefix(name, typed) {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

// completeParams offers the runbook's parameters, and then the values that one may have.
func completeParams(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	runbook, err := runner.Loader.Load(args[0])
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var words []string
	name, _, named := strings.Cut(typed, "=")
	for _, param := range runbook.Params {
		switch {
		case !named && strings.HasPrefix(param.Name, name):
			words = append(words, cobra.CompletionWithDesc(param.Name+"=", oneLine(param.Description)))
		case named && param.Name == name && param.Type == "bool":
			words = []string{name + "=true", name + "=false"}
		case named && param.Name == name && !param.Secret:
			for _, value := range param.Enum {
				words = append(words, fmt.Sprintf("%s=%v", name, value))
			}
		}
	}
	if named {
		return words, cobra.ShellCompDirectiveNoFileComp
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
