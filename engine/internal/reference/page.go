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
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/snapshot"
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
	endpoint := group{"an [endpoint](#endpoints)", spec.Fields(&step.Endpoint{})}
	var kinds []kind
	for _, k := range step.Kinds {
		kinds = append(kinds, describe(k, target, workloads, pacing, endpoint))
	}
	// The format's own "${{" needs the usual delimiters.
	page, err := template.New("reference").Delims("<<", ">>").Funcs(template.FuncMap{
		"table": table, "join": strings.Join, "codes": codes, "number": number,
	}).Option("missingkey=error").Parse(prose)
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	err = page.Execute(&b, map[string]any{
		"File": spec.FileFields(), "Param": spec.Fields(&spec.Param{}), "Step": spec.StepFields(), "Guard": spec.GuardFields(),
		"Target": target.fields, "Workloads": workloads.fields, "Pacing": pacing.fields,
		"Endpoint": endpoint.fields, "Rule": spec.Fields(&placement.Rule{}), "Kinds": kinds, "Helpers": eval.Helpers, "Limits": limits,
	})
	return b.Bytes(), err
}

// limits has 0 where a limit is not for that kind of file.
var limits = []struct {
	What                          string
	Runbook, Parameters, Snapshot int64
}{
	{"Bytes in a file", spec.MaxFileSize, spec.MaxFileSize, snapshot.MaxFileSize},
	{"Bytes in all the files that `apply` steps name", spec.MaxManifestsSize, 0, 0},
	{"Levels of nesting", spec.MaxNesting, spec.MaxNesting, snapshot.MaxNesting},
	{"Values in a file with its aliases expanded, or in one typed field", spec.MaxValues, spec.MaxValues, 0},
	{"Bytes that a file's aliases stand for", 0, 0, snapshot.MaxExpansion},
	{"Documents and List items in a file", 0, 0, snapshot.MaxItems},
	{"Bytes in one object as written, or in a List in braces that is not plain JSON", 0, 0, snapshot.MaxItemSize},
	{"Bytes in a file whose items share anchors; it cannot be a pipe", 0, 0, snapshot.MaxUnsplit},
	{"Parameters, vars, outputs or ids in a file", spec.MaxNames, 0, 0},
	{"Depth of `use`, in which a cycle is refused", spec.MaxUseDepth, 0, 0},
	{"Steps in a runbook, with those that it uses", spec.MaxSteps, 0, 0},
	{"Elements of a `forEach`, and steps in a run", spec.MaxRounds, 0, 0},
	{"Bytes in an expression", eval.MaxLength, 0, 0},
	{"Bytes in a string with its templates filled in", eval.MaxText, 0, 0},
	{"Bytes in all vars together, or in one step's fields", eval.MaxSize, 0, 0},
	{"Operations in one evaluation; a round of a predicate counts 10", eval.MaxCost, 0, 0},
	{"Operations in all of a run's templates, `when` and `forEach`", eval.MaxTotalCost, 0, 0},
	{"Faults reported at once", spec.MaxFaults, spec.MaxFaults, 1},
}

// number leaves a cell empty for 0, and gives round sizes in their unit.
func number(n int64) string {
	switch {
	case n == 0:
		return ""
	case n%(1<<30) == 0:
		return fmt.Sprint(n>>30, " GiB")
	case n%(1<<20) == 0:
		return fmt.Sprint(n>>20, " MiB")
	}
	return message.NewPrinter(language.English).Sprint(n)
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
		if isTarget(f) {
			continue
		}
		for _, inner := range without(f.Fields(), fields) {
			if inner.Doc != "" {
				rows = append(rows, row(f.Name+".", inner))
			}
		}
	}
	return strings.Join(rows, "\n")
}

// isTarget reports whether a field holds targets, whose own fields have their table elsewhere.
func isTarget(f spec.FieldDoc) bool {
	return len(without(spec.Fields(&step.Target{}), f.Fields())) == 0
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
