package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/spec"
)

func (a *app) show() *cobra.Command {
	command := &cobra.Command{
		Use:   "show RUNBOOK",
		Short: "Show a runbook's parameters and steps, or its source",
		Example: `  runbook show ceph-csi-infra

  # Start a runbook of your own from a built-in
  runbook show dedicate-nodes -o yaml > mine.yaml`,
		Args: takes(1, 1), ValidArgsFunction: completeRunbook,
	}
	a.out.formatFlag(command, "text", "yaml", "json")
	command.RunE = func(_ *cobra.Command, args []string) error {
		runbook, err := a.in.load(args[0])
		if err != nil {
			return err
		}
		switch a.out.format {
		case "yaml":
			source := runbook.Sources[runbook.Root]
			if isTerminal(os.Stdout) {
				source = report.Clean(source)
			}
			return writeBytes("", []byte(source))
		case "json":
			return report.JSON(os.Stdout, outlineOf(runbook))
		}
		return writeBytes("", []byte(outlineOf(runbook).String()))
	}
	return command
}

// An outline is a runbook as show gives it.
type outline struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Params      []paramOutline `json:"params"`
	Guards      []stepOutline  `json:"guards,omitempty"`
	Steps       []stepOutline  `json:"steps"`
	Outputs     []string       `json:"outputs"`
}

type paramOutline struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required"`
	Secret      bool   `json:"secret,omitempty"`
	Default     any    `json:"default,omitempty"`
	Enum        []any  `json:"enum,omitempty"`
}

type stepOutline struct {
	Name         string        `json:"name"`
	ID           string        `json:"id,omitempty"`
	Kind         string        `json:"kind,omitempty"`
	When         string        `json:"when,omitempty"`
	ForEach      string        `json:"forEach,omitempty"`
	Use          string        `json:"use,omitempty"`
	Irreversible bool          `json:"irreversible,omitempty"`
	Checkpoint   bool          `json:"checkpoint,omitempty"`
	ReadOnly     bool          `json:"readOnly,omitempty"`
	Repeatable   bool          `json:"repeatable,omitempty"`
	Temporary    []stepOutline `json:"temporary,omitempty"`
	Steps        []stepOutline `json:"steps,omitempty"`
	// Undo is empty, and not nil, if a rollback leaves what the step did.
	Undo []stepOutline `json:"undo,omitzero"`
}

func outlineOf(r *spec.Runbook) outline {
	o := outline{r.Name, r.Description, []paramOutline{}, outlineSteps(r.Guards), outlineSteps(r.Steps), append([]string{}, r.Outputs...)}
	for _, p := range r.Params {
		param := paramOutline{Name: p.Name, Type: p.String(), Description: p.Description, Required: p.Required, Secret: p.Secret}
		if !p.Secret {
			param.Default, param.Enum = p.Default, p.Enum
		}
		o.Params = append(o.Params, param)
	}
	return o
}

func outlineSteps(steps []*spec.Step) []stepOutline {
	outlines := []stepOutline{}
	for _, s := range steps {
		o := stepOutline{
			Name: s.Name, ID: s.ID, Kind: s.Kind, When: s.When, ForEach: s.ForEach, Use: s.Use,
			Irreversible: s.Irreversible, Checkpoint: s.Checkpoint, ReadOnly: s.ReadOnly, Repeatable: s.Repeatable,
			Temporary: outlineSteps(s.Temporary), Steps: outlineSteps(s.Steps),
		}
		if s.Undo != nil {
			o.Undo = outlineSteps(s.Undo)
		}
		outlines = append(outlines, o)
	}
	return outlines
}

func (o outline) String() string {
	var b strings.Builder
	fmt.Fprintln(&b, strings.TrimSpace(oneLine(o.Name)+"\n"+report.Clean(o.Description)))
	if len(o.Params) > 0 {
		fmt.Fprintln(&b, "\nParameters:")
	}
	for _, p := range o.Params {
		fmt.Fprintf(&b, "  %s (%s)\n", oneLine(p.Name), oneLine(p.traits()))
		if p.Description != "" {
			fmt.Fprintf(&b, "      %s\n", oneLine(p.Description))
		}
	}
	if len(o.Guards) > 0 {
		fmt.Fprintln(&b, "\nGuards:")
		writeSteps(&b, o.Guards, "  ")
	}
	fmt.Fprintln(&b, "\nSteps:")
	writeSteps(&b, o.Steps, "  ")
	if len(o.Outputs) > 0 {
		fmt.Fprintf(&b, "\nOutputs: %s\n", oneLine(strings.Join(o.Outputs, ", ")))
	}
	return b.String()
}

func (p paramOutline) traits() string {
	plain := func(value any) string {
		text, _ := json.Marshal(value) // parameters are plain data
		return string(text)
	}
	traits := p.Type
	if p.Required {
		traits += ", required"
	}
	if p.Secret {
		traits += ", secret"
	}
	if p.Enum != nil {
		traits += ", one of " + plain(p.Enum)
	}
	if p.Default != nil {
		traits += ", default " + plain(p.Default)
	}
	return traits
}

func writeSteps(b *strings.Builder, steps []stepOutline, indent string) {
	for i, s := range steps {
		fmt.Fprintf(b, "%s%d. %s", indent, i+1, oneLine(s.Name))
		if does := cmp.Or(s.Use, s.Kind); does != "" {
			fmt.Fprintf(b, " [%s]", oneLine(does))
		}
		if traits := s.traits(); traits != nil {
			fmt.Fprintf(b, " (%s)", strings.Join(traits, ", "))
		}
		fmt.Fprintln(b)
		for _, clause := range [][2]string{{"when", s.When}, {"for each of", s.ForEach}} {
			if clause[1] != "" {
				fmt.Fprintf(b, "%s     %s %s\n", indent, clause[0], oneLine(clause[1]))
			}
		}
		writeBlock(b, "temporary", s.Temporary, indent+"     ")
		writeSteps(b, s.Steps, indent+"   ")
		writeBlock(b, "undo", s.Undo, indent+"     ")
	}
}

func writeBlock(b *strings.Builder, key string, steps []stepOutline, indent string) {
	if len(steps) > 0 {
		fmt.Fprintf(b, "%s%s:\n", indent, key)
		writeSteps(b, steps, indent+"  ")
	}
}

func (s stepOutline) traits() (traits []string) {
	add := func(has bool, words string) {
		if has {
			traits = append(traits, words)
		}
	}
	add(s.Irreversible, "point of no return")
	add(s.Checkpoint, "checkpoint")
	add(s.ReadOnly, "read-only")
	add(s.Repeatable, "repeatable")
	add(s.Undo != nil && len(s.Undo) == 0, "a rollback leaves it")
	return traits
}
