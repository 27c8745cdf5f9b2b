package report

import (
	"io"

	"github.com/runbook/runbook/engine/internal/journal"
)

// Text writes a report for a terminal: the answers to a change board's questions, and then the run step by step.
func Text(w io.Writer, r *journal.Result, style Style, flags Flags) error {
	if r.Rehearsal {
		return stepByStep(r, style, flags).flush(w)
	}
	s, v := &screen{Style: style}, verdictOf(r)
	s.line(0, piece{strong, "Run " + r.RunID + " (" + r.Runbook + "):"}, piece{v.Tone, v.Headline})
	s.gap()
	short, long := firstScreen(boardOf(r), documentLimits().in(style))
	for _, f := range factsOf(r) {
		short = append(short, answerOf(f.Label, stated(f.Value)))
	}
	s.answers(short)
	s.gap()
	s.answers(long)
	s.gap()
	if err := s.flush(w); err != nil {
		return err
	}
	return stepByStep(r, style, flags).flush(w)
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
