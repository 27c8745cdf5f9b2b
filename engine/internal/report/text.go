package report

import (
	"io"

	"github.com/runbook/runbook/engine/internal/journal"
)

// Text writes a report for a terminal: the answers to a change board's questions, and then the run step by step.
func Text(w io.Writer, r *journal.Result, style Style, flags Flags) error {
	v := unjoinedViewOf(r, style, flags)
	if r.Rehearsal {
		return layOut(v, style).flush(w)
	}
	s := &screen{Style: style}
	s.line(0, piece{strong, "Run " + r.RunID + " (" + r.Runbook + "):"}, piece{v.Verdict.Tone, v.Verdict.Headline})
	s.gap()
	short, long := firstScreen(boardOf(r), documentLimits().in(style))
	for _, f := range factsOf(r) {
		short = append(short, answerOf(f.Label, stated(f.Value)))
	}
	s.answers(short)
	s.gap()
	s.answers(long)
	if len(v.Steps) > 0 {
		s.heading("Steps", "")
		s.steps(v.Steps)
	}
	s.gap()
	v.Troubled, v.Shortened = nil, s.leftOut
	if err := s.flush(w); err != nil {
		return err
	}
	return layOut(v, style).flush(w)
}

func (s *screen) answers(answers []answer) {
	column := 0
	for _, a := range answers {
		column = max(column, width(a.Question)+1)
	}
	for _, a := range answers {
		label := a.Question
		for _, r := range a.remarks() {
			t := r.Tone
			if t == good {
				t = plain
			}
			s.prose(2, piece{strong, padded(label, column)}, t, r.String())
			label = ""
		}
	}
}
