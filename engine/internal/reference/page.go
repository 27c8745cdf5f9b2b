package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

//go:embed reference.md.tmpl
var prose string

// A group is a set of fields that several kinds share, and that is stated once.
type group struct {
	link   string
	fields []spec.FieldDoc
}

// A kind is one section of the page.
type kind struct {
	Name, Doc string
	Takes     []string // links to its groups
	Gives     []string
	Fields    []spec.FieldDoc
}

func render() ([]byte, error) {
	target := group{"a [target](#targets)", spec.Fields(&step.Target{})}
	workloads := group{"[`workloads`](#workloads)", without(spec.Fields(&step.WorkloadTarget{}), target.fields)}
	pacing := group{"[pacing](#pacing)", spec.Fields(&step.Pacing{})}
	var kinds []kind
	for _, k := range step.Kinds {
		kinds = append(kinds, describe(k, target, workloads, pacing))
	}
	// The format's own "${{" needs the usual delimiters.
	page, err := template.New("reference").Delims("<<", ">>").Funcs(template.FuncMap{
		"table": table, "join": strings.Join, "codes": codes,
		"number": func(n int) string { return message.NewPrinter(language.English).Sprint(n) },
	}).Option("missingkey=error").Parse(prose)
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	err = page.Execute(&b, map[string]any{
		"File": spec.FileFields(), "Param": spec.Fields(&spec.Param{}), "Step": spec.StepFields(),
		"Target": target.fields, "Workloads": workloads.fields, "Pacing": pacing.fields,
		"Kinds": kinds, "Helpers": eval.Helpers, "Limits": limits,
	})
	return b.Bytes(), err
}

var limits = []struct {
	What string
	Most int
}{
	{"Bytes in a file", spec.MaxFileSize},
	{"Levels of nesting", spec.MaxNesting},
	{"Values in a file with its aliases expanded, or in one typed field", spec.MaxValues},
	{"Parameters, vars, outputs or ids in a file", spec.MaxNames},
	{"Depth of `use`, in which a cycle is refused", spec.MaxUseDepth},
	{"Steps in a runbook, with those that it uses", spec.MaxSteps},
	{"Elements of a `forEach`, and steps in a run", spec.MaxRounds},
	{"Bytes in an expression", eval.MaxLength},
	{"Bytes in a string with its templates filled in", eval.MaxText},
	{"Bytes in all vars together, or in one step's fields", eval.MaxSize},
	{"Operations in one evaluation; a round of a predicate counts 10", eval.MaxCost},
	{"Operations in all of a run's templates, `when` and `forEach`", eval.MaxTotalCost},
	{"Faults reported at once", spec.MaxFaults},
}

func describe(k spec.Kind, groups ...group) kind {
	section := kind{Name: k.Name, Doc: k.Doc, Gives: slices.Sorted(maps.Keys(k.Outputs)), Fields: spec.Fields(k.New())}
	for _, g := range groups {
		if len(without(g.fields, section.Fields)) == 0 {
			section.Takes, section.Fields = append(section.Takes, g.link), without(section.Fields, g.fields)
		}
	}
	return section
}

func without(fields, dropped []spec.FieldDoc) []spec.FieldDoc {
	return slices.DeleteFunc(slices.Clone(fields), func(f spec.FieldDoc) bool {
		return slices.ContainsFunc(dropped, func(d spec.FieldDoc) bool { return d.Name == f.Name && d.Doc == f.Doc })
	})
}

// table has a row for each field, and for each described field directly inside it.
func table(fields []spec.FieldDoc) string {
	rows := []string{"| Field | Meaning |", "|---|---|"}
	for _, f := range fields {
		rows = append(rows, row("", f))
		for _, inner := range without(f.Fields(), fields) {
			if inner.Doc != "" {
				rows = append(rows, row(f.Name+".", inner))
			}
		}
	}
	return strings.Join(rows, "\n")
}

func row(parent string, f spec.FieldDoc) string {
	meaning := f.Doc
	if len(f.Options) > 1 {
		meaning += " Values: " + codes(f.Options) + "."
	}
	if len(f.Sees) > 0 && !strings.Contains(f.Doc, " sees ") {
		meaning += " Sees " + codes(f.Sees) + "."
	}
	if f.Required {
		meaning += " Required."
	}
	return fmt.Sprintf("| `%s%s` | %s |", parent, f.Name, strings.ReplaceAll(meaning, "|", `\|`))
}

func codes(words []string) string { return "`" + strings.Join(words, "`, `") + "`" }
