package report

import (
	"io"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
)

// Summary writes a plan, or the closing summary of a run whose steps were shown
// as they went. What matters most comes last, next to the prompt. Unless the style
// is verbose, it is as long as fits a screen, or as short as it can be.
func Summary(w io.Writer, r *journal.Result, style Style, flags Flags) error {
	return summaryOf(r, style, flags).flush(w)
}

func summaryOf(r *journal.Result, style Style, flags Flags) (s *screen) {
	if style.Verbose {
		return layOut(unjoinedViewOf(r, style, flags), style)
	}
	r = stillToDo(r)
	for _, limit := range brevities() {
		s = layOut(briefViewOf(r, limit, flags), style)
		if strings.Count(s.String(), "\n") <= screenful {
			break
		}
	}
	return s
}

// unjoinedViewOf joins no rounds, and folds long lists unless the style is verbose.
func unjoinedViewOf(r *journal.Result, style Style, flags Flags) view {
	return viewOf(stillToDo(r), screenLimits().in(style), flags)
}

// stillToDo takes out of a rehearsal what earlier processes have really done in its direction.
func stillToDo(r *journal.Result) *journal.Result {
	if r.Ahead == nil {
		return r
	}
	rest := *r
	rest.Steps = slices.DeleteFunc(slices.Clone(r.Steps), func(s journal.Step) bool { return !r.Undone || inRollback(s) })
	rest.Steps, rest.Reverted = append(rest.Steps, r.Ahead.Steps...), r.Ahead.Reverted
	if !r.Undone {
		rest.Changes = r.Ahead.Changes
	}
	return &rest
}

func layOut(v view, style Style) *screen {
	s := &screen{Style: style, leftOut: v.Shortened}
	if v.Rehearsal {
		s.plan(v)
	} else {
		s.run(v)
	}
	s.outputs(v.Outputs)
	s.findings(v.Findings)
	s.points(v.Points)
	s.leftovers(v)
	s.verdict(v)
	return s
}

func (s *screen) plan(v view) {
	if len(v.Steps) > 0 || v.Routine != "" {
		s.heading(v.Kind+" for "+v.Runbook, "(a rehearsal, which changes nothing)")
		s.gap()
		s.steps(v.Steps)
		s.more(2, v.Routine)
	}
	s.actions(v.Actions)
	s.moves(v.Moves, "now ", "then")
	s.evictions(v.Evictions)
	for _, n := range v.Notes {
		s.notes(n)
	}
}

func (s *screen) run(v view) {
	if len(v.Troubled) > 0 {
		s.heading("Steps that did not pass", "")
		s.steps(v.Troubled)
	}
	s.actions(v.Actions)
	s.moves(v.Moves, "was", "now")
	s.evictions(v.Evictions)
	for _, n := range v.Warnings {
		s.notes(n)
	}
}

func (s *screen) steps(steps []stepView) {
	keyWidth := 0
	for _, step := range steps {
		keyWidth = max(keyWidth, width(step.Key))
	}
	for _, step := range steps {
		step.Key, step.Took = padded(step.Key, keyWidth), ""
		s.step(step)
	}
}

func (s *screen) step(step stepView) {
	name, status := piece{plain, step.Name}, piece{faint, prefixed(" ", step.Status)}
	switch {
	case step.Troubled():
		status.tone = step.Tone
	case step.Tone == faint:
		name.tone = faint
	case s.Color:
		status.text = "" // the coloured mark says it
	}
	s.line(2, piece{step.Tone, step.Mark}, piece{faint, step.Key}, name, piece{strong, step.Rounds}, status, piece{faint, step.Took})
	indent, message := width(step.Key)+7, faint
	if step.Troubled() {
		message = plain
	}
	for _, a := range step.actions {
		s.action(indent, a)
	}
	s.prose(indent, piece{}, message, step.Message...)
	for _, d := range step.Diffs.Items {
		s.prose(indent, piece{}, strong, d.Title)
		for _, line := range d.Lines {
			s.line(indent, piece{line.Tone(), line.String()})
		}
	}
	s.more(indent, step.Diffs.More)
}

func (s *screen) points(points list[point]) {
	if len(points.Items) == 0 {
		return
	}
	s.heading("Points of no return", "")
	for _, p := range points.Items {
		s.line(2, piece{caution, caution.Mark()}, piece{strong, p.Title()}, piece{faint, " " + p.Progress})
		s.prose(4, piece{}, plain, append(linesOf(p.Why), p.Effect())...)
	}
	s.more(2, points.More)
}

func (s *screen) actions(actions list[actionView]) {
	if len(actions.Items) == 0 {
		return
	}
	s.heading("Actions", "")
	for _, a := range actions.Items {
		s.action(2, a)
	}
	s.more(2, actions.More)
}

// action leaves what is run unwrapped, since a line break would blur a command's arguments.
func (s *screen) action(indent int, a actionView) {
	remark := a.Remark
	if remark != "" {
		remark = "(" + remark + ")"
	}
	s.line(indent, piece{a.Tone, a.Mark}, piece{faint, a.Step}, piece{a.Tone, a.Result + ":"}, piece{plain, a.What}, piece{faint, remark})
	s.prose(indent+2, piece{}, faint, linesOf(a.Detail)...)
}

func (s *screen) moves(moves list[moveView], before, after string) {
	if len(moves.Items) == 0 {
		return
	}
	s.heading("Pods", "")
	for _, m := range moves.Items {
		s.line(2, piece{plain, m.Workload}, piece{faint, " " + m.Replaced})
		if m.From == m.To {
			s.prose(4, piece{faint, "on"}, plain, m.From)
		} else {
			s.prose(4, piece{faint, before}, plain, m.From)
			s.prose(4, piece{faint, after}, active, m.To)
		}
		s.prose(4, piece{bad, bad.Mark()}, bad, linesOf(m.Pending)...)
	}
	s.more(2, moves.More)
}

func (s *screen) evictions(evictions list[evictionView]) {
	if len(evictions.Items) == 0 {
		return
	}
	s.heading("Evictions", "(these cannot be undone)")
	var rows [][]piece
	for _, e := range evictions.Items {
		rows = append(rows, []piece{{plain, e.Pod}, {plain, e.Node}, {faint, e.Why}})
	}
	s.table(2, rows)
	s.more(2, evictions.More)
}

func (s *screen) notes(n notes) {
	s.gap()
	if n.Tone == plain {
		n.Tone = strong
	}
	s.line(0, piece{n.Tone, n.Title})
	for _, note := range n.Items {
		s.prose(2, piece{faint, "·"}, plain, linesOf(note)...)
	}
	s.more(2, n.More)
}

func (s *screen) findings(findings list[findingView]) {
	if len(findings.Items) == 0 {
		return
	}
	s.heading("Findings", "")
	for _, f := range findings.Items {
		s.line(2, piece{f.Tone, f.Tone.Mark() + " " + f.Kind}, piece{strong, f.Object}, piece{faint, "(" + f.Remark() + ")"})
		s.prose(4, piece{}, plain, f.Cause...)
		s.prose(4, piece{active, "→"}, plain, f.Remedy...)
	}
	s.more(2, findings.More)
}

func (s *screen) leftovers(v view) {
	if len(v.Leftovers) == 0 {
		return
	}
	s.heading(v.LeftoversTitle(), "")
	for _, l := range v.Leftovers {
		s.line(2, piece{bad, bad.Mark()}, piece{strong, l.Object}, piece{plain, l.Field})
		if l.Field != "" {
			s.line(4, piece{faint, "was"}, piece{plain, l.Was})
			s.line(4, piece{faint, "now"}, piece{plain, l.Now})
		}
		s.prose(4, piece{}, plain, l.Reason...)
		s.remedy(4, l.Remedy...)
	}
}

// outputs are neither indented nor wrapped, so that they can be pasted.
func (s *screen) outputs(outputs []output) {
	for _, o := range outputs {
		s.heading(joined(" ", "# Output", o.Name), "")
		for _, line := range o.Lines {
			s.WriteString(line + "\n")
		}
	}
}

func (s *screen) verdict(v view) {
	s.gap()
	s.prose(0, piece{v.Verdict.Tone, v.Verdict.Tone.Mark()}, v.Verdict.Tone, v.Verdict.Headline)
	for _, line := range v.Verdict.Reason {
		if quotedCommand.MatchString(line) {
			s.line(2, piece{plain, line}) // a line break would spoil the command
		} else {
			s.prose(2, piece{}, plain, line)
		}
	}
	s.prose(2, piece{}, plain, linesOf(oneLine(v.State))...)
	totals := v.Verdict.Totals
	if !v.Rehearsal && v.RunID != "" && v.Began && len(v.Commands) == 0 {
		totals = joined(" · ", "run "+v.RunID, totals)
	}
	s.prose(2, piece{}, faint, linesOf(oneLine(totals))...)
	s.prose(2, piece{}, faint, v.Terms...)
	switch {
	case v.Record != "" && (s.leftOut || v.State != "" && v.Commands == nil):
		s.line(2, piece{faint, "To see the whole record: " + v.Record})
	case s.leftOut:
		s.line(2, piece{faint, "This is a summary; -v shows the rest."})
	}
	for _, c := range v.Commands {
		s.line(2, piece{plain, c.Purpose + ":"}, piece{strong, c.Line})
	}
}
