package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/runbook/runbook/engine/internal/text"
)

// choice adds a flag that takes one of a few words, the first by default.
func choice(command *cobra.Command, flags *pflag.FlagSet, value *string, name, short, usage string, words ...string) {
	*value = words[0]
	flags.VarP(&choiceValue{value, words}, name, short, usage+": "+strings.Join(words, ", "))
	complete(command, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

type choiceValue struct {
	value *string
	words []string
}

func (c *choiceValue) Type() string   { return "format" }
func (c *choiceValue) String() string { return *c.value }

func (c *choiceValue) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	*c.value = word
	return nil
}

// formatFlag adds -o. All commands share c.format, so it is empty for a
// command's default, which is the first of its formats.
func (c *console) formatFlag(command *cobra.Command, formats ...string) {
	choice(command, command.Flags(), &c.format, "output", "o", "the format of the result", formats...)
	c.format = ""
}

// flagError suggests the flag that was meant.
func flagError(command *cobra.Command, err error) error {
	if typed, unknown := strings.CutPrefix(err.Error(), "unknown flag: --"); unknown {
		var names []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if nearest := text.Nearest(typed, names); nearest != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, nearest)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
}
