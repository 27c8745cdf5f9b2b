package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A diff is one change, made alike to one object or to many.
type diff struct {
	Title string
	Lines []diffLine
}

// A diffLine is a line of YAML that comes, goes, or says where the next ones are.
type diffLine struct {
	Sign string // "+", "-" or " "
	Text string // clean, and without line breaks
}

// Tone is the line's colour.
func (l diffLine) Tone() tone {
	switch l.Sign {
	case "+":
		return good
	case "-":
		return bad
	}
	return faint
}

func (l diffLine) String() string { return l.Sign + " " + l.Text }

func diffsOf(changes []journal.Change, limit limits) list[diff] {
	groups := groupChanges(changes)
	if len(groups) > limit.items {
		// The changes to most objects come first, so that folding hides the fewest.
		slices.SortStableFunc(groups, func(a, b *changeGroup) int { return len(b.objects) - len(a.objects) })
	}
	var diffs list[diff]
	for _, g := range folded(groups, limit.items).Items {
		diffs.Items = append(diffs.Items, diff{g.title(limit), append(fieldLines(g.change.Fields, limit.lines), renderedLines(g.change.Objects, limit)...)})
	}
	if rest := groups[len(diffs.Items):]; len(rest) > 0 {
		var objects []cluster.Ref
		for _, g := range rest {
			objects = append(objects, g.objects...)
		}
		diffs.More = moreChanges(rest) + ", to " + limit.listed(distinct(objects, cluster.Ref.String))
	}
	return diffs
}

// A changeGroup holds changes that differ in nothing but their object's name.
type changeGroup struct {
	change  journal.Change
	objects []cluster.Ref
}

func groupChanges(changes []journal.Change) []*changeGroup {
	var groups []*changeGroup
	alike := map[string]*changeGroup{}
	for _, c := range changes {
		c.Fields = tellingFields(c)
		key := change.Show([]any{c.Op, c.Object.Resource, c.Release, c.Fields, c.Objects})
		if alike[key] == nil {
			alike[key] = &changeGroup{change: c}
			groups = append(groups, alike[key])
		}
		if c.Object.Name == "" {
			c.Object.Name = c.Generated + "…"
		}
		alike[key].objects = append(alike[key].objects, c.Object)
	}
	return groups
}

func moreChanges(groups []*changeGroup) string {
	changes := 0
	for _, g := range groups {
		changes += len(g.objects)
	}
	return fmt.Sprintf("and %d more changes", changes)
}

// tellingFields leaves out what the diff's title says already, and the
// bookkeeping in which equal changes may differ.
func tellingFields(c journal.Change) []change.Field {
	if c.Op == journal.Delete {
		return nil
	}
	var fields []change.Field
	for _, f := range c.Fields {
		if c.Op == journal.Create && slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, f.Path.String()) {
			continue
		}
		fields = append(fields, change.Field{Path: f.Path, Before: f.Before, After: f.After})
	}
	return fields
}

func (g *changeGroup) title(limit limits) string {
	c, title := g.change, objectNames(g.objects, limit)
	if c.Op != journal.Update {
		title = string(c.Op) + " " + title
	}
	if r := c.Release; r != nil {
		details := fmt.Sprint("from revision ", r.From)
		if c.Undo {
			details = fmt.Sprint("back to revision ", r.From)
		} else if r.To != 0 {
			details += fmt.Sprint(" to ", r.To)
		}
		if r.Partial {
			details += ", broken off"
		}
		title += " (" + joined(", ", r.Chart, details) + ")"
	}
	return title
}

// renderedLines names each object that Helm writes.
func renderedLines(objects []journal.Rendered, limit limits) (lines []diffLine) {
	for _, r := range objects {
		sign := map[journal.Op]string{journal.Create: "+", journal.Delete: "-"}[r.Op]
		line := fmt.Sprintf("# Helm %ss %s", r.Op, r.Object)
		if len(r.Paths) > 0 {
			line += " at " + limit.listed(r.Paths)
		}
		lines = append(lines, diffLine{cmp.Or(sign, " "), oneLine(line)})
	}
	return lines
}

// fieldLines shows each field under the path of the map or list that holds it.
func fieldLines(fields []change.Field, limit int) []diffLine {
	var lines []diffLine
	heading := ""
	for _, f := range fields {
		parent, indent := f.Path[:max(len(f.Path)-1, 0)], ""
		if len(parent) > 0 {
			indent = "  "
			if parent.String() != heading {
				lines = append(lines, diffLine{" ", oneLine(parent.String()) + ":"})
			}
		}
		heading = parent.String()
		for _, line := range compare(valueLines(f.Path, f.Before), valueLines(f.Path, f.After)) {
			lines = append(lines, diffLine{line.Sign, indent + line.Text})
		}
	}
	if shown := folded(lines, limit); shown.More != "" {
		return append(shown.Items, diffLine{" ", shown.More + " lines"})
	}
	return lines
}

// valueLines writes value as the map or list entry that path ends in.
func valueLines(path change.Path, value any) []string {
	switch last := len(path) - 1; {
	case value == nil:
		return nil
	case last < 0:
	case path[last].Entry:
		value = []any{value}
	default:
		value = map[string]any{path[last].Name: value}
	}
	return encode(compact(yamlNode(value)))
}

// compare marks what lies between the lines that two texts start and end with.
func compare(before, after []string) []diffLine {
	shorter := min(len(before), len(after))
	head, tail := 0, 0
	for head < shorter && before[head] == after[head] {
		head++
	}
	if head == len(before) && head == len(after) {
		head = 0 // two masked values: they look alike, and are not
	} else {
		for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
			tail++
		}
	}
	var lines []diffLine
	mark := func(sign string, texts ...string) {
		for _, text := range texts {
			lines = append(lines, diffLine{sign, text})
		}
	}
	const context = 3
	if head > context+2 {
		next := before[head-context]
		mark(" ", before[0], next[:len(next)-len(strings.TrimLeft(next, " "))]+"…")
		mark(" ", before[head-context:head]...)
	} else {
		mark(" ", before[:head]...)
	}
	mark("-", before[head:len(before)-tail]...)
	mark("+", after[head:len(after)-tail]...)
	mark(" ", after[len(after)-tail:][:min(tail, context)]...)
	return lines
}
