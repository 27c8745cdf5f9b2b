package report

import (
	"cmp"
	"io"
	"strconv"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

// History writes a table of runs, in the order given.
func History(w io.Writer, runs []journal.Summary, style Style) error {
	s := &screen{Style: style}
	if len(runs) == 0 {
		s.line(0, piece{plain, "No runs."})
		return s.flush(w)
	}
	rows := [][]piece{nil}
	for _, title := range []string{"RUN", "RUNBOOK", "OUTCOME", "STARTED", "TOOK", "CHANGES", "USER", "TICKET"} {
		rows[0] = append(rows[0], piece{faint, title})
	}
	for _, run := range runs {
		var duration, changes string // not known before the end
		if run.Outcome != journal.Unfinished {
			changes = strconv.Itoa(run.Changes)
		}
		if run.ActiveSeconds > 0 {
			duration = elapsed(time.Duration(run.ActiveSeconds * float64(time.Second)))
		}
		row := []piece{
			{strong, run.RunID}, {plain, run.Runbook}, {outcomeTone(run.Outcome), string(run.Outcome)},
			{plain, timestamp(run.StartedAt)}, {plain, duration}, {plain, changes}, {plain, run.User}, {plain, run.Ticket},
		}
		for i := range row {
			row[i].text = cmp.Or(row[i].text, "-")
		}
		rows = append(rows, row)
	}
	s.table(0, rows)
	return s.flush(w)
}

func outcomeTone(outcome journal.Outcome) tone {
	switch outcome {
	case journal.Succeeded:
		return good
	case journal.NeedsAttention:
		return bad
	case journal.RolledBack, journal.Refused:
		return plain
	}
	return caution
}
