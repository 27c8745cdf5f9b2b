package report

import (
	"io"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
)

// Markdown writes a run or a plan for a ticket, in CommonMark with tables.
// commandSuffix holds the flags that the printed commands need, each after a space.
func Markdown(w io.Writer, r *journal.Result, commandSuffix string) error {
	d, m := documentOf(r, commandSuffix), &markdown{}
	m.head(d)
	m.points(d.Points)
	m.leftovers(d)
	m.findings(d.Findings)
	m.inFull(d.InFull)
	m.timeline(d)
	m.actions(d.Actions)
	m.pods(d)
	m.changes(d.Changed)
	m.assertions(d.Assertions)
	m.notes(d.Notes)
	m.values(d)
	if len(d.Provenance) > 0 {
		m.block("---")
		m.block(factLines(d.Provenance)...)
	}
	_, err := io.WriteString(w, strings.TrimSuffix(m.String(), "\n"))
	return err
}

// markdown collects blocks. Its methods take text that is escaped already.
type markdown struct{ strings.Builder }

func (m *markdown) block(lines ...string) {
	if text := strings.Join(lines, "\n"); text != "" {
		m.WriteString(text + "\n\n")
	}
}

// table writes nothing without rows.
func (m *markdown) table(heading string, titles []string, rows [][]string, more string) {
	if len(rows) == 0 {
		return
	}
	lines := []string{"| " + strings.Join(titles, " | ") + " |", strings.Repeat("|---", len(titles)) + "|"}
	for _, row := range rows {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
	}
	m.block(heading)
	m.block(lines...)
	m.block(escape(more))
}

// fenced takes clean text, and fences it with more backticks than it holds in a row.
func (m *markdown) fenced(language string, lines ...string) {
	text, fence := strings.Join(lines, "\n"), "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	m.block(fence+language, text, fence)
}

func (m *markdown) head(d document) {
	m.block("# " + d.Kind + ": " + escape(d.Runbook))
	m.block("**" + d.Verdict.Tone.Mark() + " " + strings.TrimSpace(escape(d.Verdict.Headline)) + "**")
	m.block(escape(d.Verdict.Reason...))
	if d.Rehearsal {
		m.block(escape(d.Verdict.Totals))
	}
	var answers [][]string
	for _, a := range d.Board {
		answers = append(answers, []string{bold(a.Question), escape(a.lines()...)})
	}
	m.table("", []string{"Question", "Answer"}, answers, "")
	facts := factLines(d.Facts)
	for _, c := range d.Commands {
		facts = append(facts, "- **"+escape(c.Purpose)+":** "+code(c.Line))
	}
	m.block(facts...)
	m.block(escape(linesOf(d.Description)...))
	if d.Rehearsal {
		m.block("This is a rehearsal: nothing in it has happened.")
	}
}

func (m *markdown) inFull(answers []answer) {
	for _, a := range answers {
		var items []string
		for _, line := range a.lines() {
			items = append(items, "- "+escape(line))
		}
		m.block("## " + a.Question)
		m.block(items...)
	}
}

func (m *markdown) points(points list[point]) {
	var rows [][]string
	for _, p := range points.Items {
		rows = append(rows, []string{code(p.Step), joined("<br>", escape(p.Name), bold(p.Progress)), escape(append(linesOf(p.Why), p.Effect())...)})
	}
	m.table("## Points of no return", []string{"Step", "Name", "What it means"}, rows, points.More)
}

func (m *markdown) actions(actions list[actionView]) {
	var rows [][]string
	for _, a := range actions.Items {
		result := a.Result
		if a.Troubled() {
			result = bold(a.Mark + " " + result)
		}
		rows = append(rows, []string{code(a.Step), joined("<br>", code(a.What), escape(a.Remark)), joined("<br>", result, escape(a.Detail))})
	}
	m.table("## Actions", []string{"Step", "What", "Result"}, rows, actions.More)
}

func (m *markdown) leftovers(d document) {
	var rows [][]string
	for _, l := range d.Leftovers {
		what := code(l.Object)
		if l.Field != "" {
			what += "<br>" + code(l.Field) + "<br>was " + code(l.Was) + ", now " + code(l.Now)
		}
		rows = append(rows, []string{what, escape(l.Reason...), escape(l.Remedy...)})
	}
	m.table("## "+d.LeftoversTitle(), []string{"What", "Why", "What to do"}, rows, "")
}

func (m *markdown) findings(findings list[findingView]) {
	var rows [][]string
	for _, f := range findings.Items {
		finding := f.Tone.Mark() + " " + escape(f.Kind+" ("+f.Remark()+")")
		rows = append(rows, []string{finding, code(f.Object), escape(f.Cause...), escape(f.Remedy...)})
	}
	m.table("## Findings", []string{"Finding", "Object", "Cause", "Remedy"}, rows, findings.More)
}

func (m *markdown) timeline(d document) {
	heading, titles := "## Timeline", []string{"Step", "Name", "Result", "Began (UTC)", "Took"}
	if d.Rehearsal {
		heading, titles = "## Steps", titles[:3]
	}
	var rows [][]string
	for _, s := range d.Steps {
		result := escape(s.Status)
		if s.Troubled() {
			result = "**" + s.Mark + " " + strings.TrimSpace(result) + "**"
		}
		row := []string{code(s.Key), escape(s.Name), joined("<br>", result, escape(s.Message...)), s.Began, s.Took}
		rows = append(rows, row[:len(titles)])
	}
	m.table(heading, titles, rows, "")
}

func (m *markdown) pods(d document) {
	var moves, nodes, disruptions, evictions [][]string
	for _, v := range d.Moves.Items {
		moves = append(moves, []string{code(v.Workload), escape(v.From), escape(v.To), joined(", ", v.Replaced, bold(v.Pending))})
	}
	m.table("## Pods", []string{"Workload", "Before", "After", "Effect"}, moves, d.Moves.More)

	for _, row := range d.Picture.Rows {
		nodes = append(nodes, []string{joined(" ", code(row.Name), row.Note), markWords(row.Before), markWords(row.After)})
	}
	m.table("## Nodes", []string{"Node", "Pods before", "Pods after"}, nodes, "")
	var legend []string
	for _, entry := range d.Picture.Legend {
		legend = append(legend, "- "+entry.Pod.Letter()+": "+code(entry.Workload))
	}
	if d.Picture.Uncertain {
		legend = append(legend, "- ?: a pod may land here")
	}
	if len(nodes) > 0 {
		m.block(legend...)
	}

	for _, row := range d.Disruptions.Items {
		disruptions = append(disruptions, []string{code(row.Workload), row.Predicted.String(), joined(", ", row.Actual.String(), bold(row.Surprise))})
	}
	m.table("## Disruption", []string{"Workload", "Predicted", "Actual"}, disruptions, d.Disruptions.More)
	if len(disruptions) > 0 {
		m.block(d.DisruptionCaveat)
	}

	for _, e := range d.Evictions.Items {
		evictions = append(evictions, []string{code(e.Pod), code(e.Node), escape(e.Why)})
	}
	m.table("## Evictions\n\nThese cannot be undone.", []string{"Pod", "Node", "Why"}, evictions, d.Evictions.More)
}

func (m *markdown) changes(steps []stepView) {
	if len(steps) > 0 {
		m.block("## Changes")
	}
	for _, s := range steps {
		m.block("### " + joined(" ", code(s.Key), escape(s.Name)))
		var lines []string
		for _, d := range s.Diffs.Items {
			lines = append(lines, "@@ "+oneLine(d.Title)+" @@")
			for _, line := range d.Lines {
				lines = append(lines, line.String())
			}
		}
		m.fenced("diff", lines...)
		m.block(s.Diffs.More)
	}
}

func (m *markdown) assertions(assertions list[assertionView]) {
	var rows [][]string
	for _, a := range assertions.Items {
		var saw []string
		for _, value := range a.Saw.Items {
			saw = append(saw, code(value))
		}
		rows = append(rows, []string{code(a.Step), code(a.That), a.Tone.Mark() + " " + a.Result, joined("<br>", append(saw, a.Saw.More)...)})
	}
	m.table("## Assertions", []string{"Step", "That", "Result", "Saw"}, rows, assertions.More)
}

func (m *markdown) notes(all []notes) {
	if len(all) > 0 {
		m.block("## From the rehearsal")
	}
	for _, n := range all {
		m.block(bold(escape(n.Title)))
		var lines []string
		for _, note := range n.Items {
			lines = append(lines, "- "+escape(linesOf(note)...))
		}
		m.block(lines...)
		m.block(escape(n.More))
	}
}

func (m *markdown) values(d document) {
	if len(d.Outputs) > 0 {
		m.block("## Outputs")
	}
	for _, o := range d.Outputs {
		m.block(code(o.Name))
		m.fenced("yaml", o.Lines...)
	}
	if len(d.Params) > 0 {
		m.block("## Parameters")
		m.fenced("yaml", d.Params...)
	}
}

func factLines(facts []fact) []string {
	var lines []string
	for _, f := range facts {
		lines = append(lines, "- **"+f.Label+":** "+code(f.Value))
	}
	return lines
}

func markWords(marks []podMark) string {
	words := make([]string, len(marks))
	for i, mark := range marks {
		words[i] = mark.String()
	}
	return strings.Join(words, " ")
}

func bold(text string) string {
	if text == "" {
		return ""
	}
	return "**" + text + "**"
}
