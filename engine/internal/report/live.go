package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// Progress shows a run while it goes. Its methods may be called concurrently.
// A failure to show something never disturbs the run.
type Progress interface {
	// Record takes the journal's next record.
	Record(journal.Record)
	// Update says how far a step's wait has come, and what it still waits for.
	Update(Wait)
	// Notice says what is going on outside any step.
	Notice(string)
	// Close ends the display. It may be called more than once.
	Close()
}

// A Wait is how far a step has come with what it waits for.
type Wait struct {
	StepKey      string
	Ready, Total int
	Waiting      []string
	// Deadline is when the wait is over, one way or the other, if that is known.
	Deadline time.Time
}

func (w Wait) isOver() bool { return w.Ready == w.Total && len(w.Waiting) == 0 }

// left is empty without a deadline.
func (w Wait) left() string {
	if w.Deadline.IsZero() || w.isOver() {
		return ""
	}
	return max(time.Until(w.Deadline), 0).Round(time.Second).String()
}

// NewLive returns the Progress for a terminal. Only the running step's lines are
// redrawn, so between steps others may write to the terminal, or ask a question.
func NewLive(w io.Writer, style Style) Progress {
	return &live{w: w, screen: screen{Style: style}, loops: loops{}, causes: causes{}, shown: map[stepID]bool{}}
}

const frameTime = 100 * time.Millisecond

type live struct {
	mu     sync.Mutex
	w      io.Writer
	screen screen
	step   *liveStep // nil between steps
	drawn  int       // lines to erase before the next write
	timer  *time.Timer
	began  bool
	closed bool
	// asking is set while the step has a question open, for which the display may be closed.
	asking bool
	causes causes
	// shown holds the steps that have had their lines, in any round of the loops.
	shown map[stepID]bool
	loops loops
}

type liveStep struct {
	journal.Step
	since   time.Time
	changes []journal.Change
	action  *journal.Action
	evicted int
	wait    Wait
}

func (l *live) Record(record journal.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
	case record.Type == journal.StepBegan && encloses(*record.Step): // it gets its line after the steps inside it
	case record.Type == journal.StepBegan:
		l.endStep(nil)
		l.step, l.began = &liveStep{Step: *record.Step, since: time.Now()}, true
		l.draw()
	case record.Type == journal.StepEnded:
		l.endStep(record.Step)
		l.began = true
		l.draw()
	case record.Type == journal.Wrote && l.step != nil:
		l.step.changes = append(l.step.changes, record.Changes...)
	case record.Type == journal.Evicted && l.step != nil:
		l.step.evicted += len(record.Evictions)
	case record.Action != nil && l.step != nil:
		l.step.action = record.Action
	case record.Type == journal.Rehearsed:
		l.announce(plannedPoints(record.Plan))
	case record.Type == journal.Reached:
		l.screen.line(2, piece{good, "⚑"}, piece{faint, record.StepKey}, piece{plain, "Checkpoint: " + record.Name})
		l.draw()
	case record.Type == journal.Asked:
		l.asking = true
		l.screen.line(2, piece{caution, "?"}, piece{faint, record.Question.Step}, piece{plain, "Needs an approval"})
		l.draw()
	case record.Type == journal.Intervened:
		t := interventionTone(record.Intervention.Kind)
		l.screen.prose(2, piece{t, t.Mark()}, plain, interventionWords(*record.Intervention))
		l.draw()
	case record.Type == journal.Resumed:
		l.screen.line(0, piece{strong, "Going on from step " + record.StepKey})
		l.draw()
	case record.Type == journal.Started:
		l.screen.line(0, piece{strong, "Running " + record.Start.Runbook}, piece{faint, "(run " + record.RunID + ")"})
		l.draw()
	case record.Type == journal.Reversed:
		l.endStep(nil)
		if l.began {
			l.screen.line(0)
		}
		l.screen.line(0, piece{caution, "Rolling back"})
		l.screen.prose(2, piece{}, faint, linesOf(l.causes.news(record.Reason))...)
		l.draw()
	case record.Type == journal.Ended:
		l.endStep(nil)
		l.draw()
	}
}

func (l *live) announce(points []point) {
	if len(points) > 0 {
		l.screen.points(foldedPoints(points, screenLimits().in(l.screen.Style)))
		l.screen.gap()
		l.draw()
	}
}

func (l *live) Update(wait Wait) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.step != nil && l.step.Key == wait.StepKey {
		wait.Waiting = slices.Clone(wait.Waiting)
		l.step.wait = wait
	}
}

func (l *live) Notice(notice string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.screen.prose(0, piece{faint, "·"}, faint, linesOf(notice)...)
		l.draw()
	}
}

func (l *live) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.asking {
		l.step, l.began = nil, false
	}
	l.endStep(nil)
	l.closed = true
	if l.began {
		l.screen.line(0) // sets the summary apart
	}
	l.draw()
}

// endStep gives a step its lasting lines. Without ended, the step that is
// running, if any, is shown as unfinished.
func (l *live) endStep(ended *journal.Step) {
	step := cmp.Or(l.step, &liveStep{})
	l.asking = false
	switch {
	case ended != nil:
		step.Step = *ended
	case l.step == nil:
		return
	default:
		step.Status = journal.Running
	}
	v := viewStep(step.Step, journal.Net(step.changes), screenLimits().in(l.screen.Style))
	if step.evicted > 0 {
		v.Took = joined(" · ", v.Took, text.Count(step.evicted, "pod")+" evicted")
	}
	if step.action != nil {
		a := viewAction(*step.action)
		a.Step, a.Detail = "", "" // the step's own lines have both
		v.actions = []actionView{a}
	}
	l.step = nil
	if step.Status == journal.Failed {
		l.causes.add(step.Message)
	}
	if l.screen.Verbose || v.Troubled() {
		l.screen.step(v)
	} else {
		l.briefly(step.Step, v)
	}
}

// briefly gives no line to a step that is skipped. After a loop's first round it shows only what
// changes something, without the fields.
func (l *live) briefly(s journal.Step, v stepView) {
	if s.Status == journal.Skipped {
		return
	}
	l.loops.learn(s)
	id := stepID{l.loops.anyRound(s.Key), s.Undo}
	if l.shown[id] && id.key != s.Key {
		if !isEventful(s) {
			return
		}
		v.Took = joined(" · ", v.Took, text.Fold(distinct(v.Diffs.Items, func(d diff) string { return d.Title }), "; "))
		v.Diffs = list[diff]{}
	}
	l.shown[id] = l.shown[id] || s.Status != journal.Unchanged
	l.screen.step(v)
}

// draw replaces the running step's lines with the lasting lines that have come
// since, and the running step as it is now, in one write.
func (l *live) draw() {
	var frame string
	if l.drawn > 0 {
		frame = "\r" + ansi.CursorUp(l.drawn) + ansi.EraseScreenBelow
	}
	frame += l.screen.String()
	l.screen.Reset()
	lines := l.runningLines()
	for _, line := range lines {
		// A line that wrapped would spoil the count of lines to erase.
		frame += ansi.Truncate(line, cmp.Or(l.screen.Width, 80)-1, "…") + "\n"
	}
	l.drawn = len(lines)
	if frame != "" {
		_, _ = io.WriteString(l.w, frame)
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.step != nil {
		l.timer = time.AfterFunc(frameTime, l.tick)
	}
}

func (l *live) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.draw()
}

func (l *live) runningLines() []string {
	step := l.step
	if step == nil {
		return nil
	}
	spinner, age := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"), time.Since(step.since)
	var counts []string
	if len(step.changes) > 0 {
		counts = append(counts, text.Count(len(step.changes), "write"))
	}
	if step.evicted > 0 {
		counts = append(counts, fmt.Sprint(step.evicted, " evicted"))
	}
	counts = append(counts, elapsed(age))
	if left := step.wait.left(); left != "" {
		counts = append(counts, "at most "+left+" more")
	}
	figures := l.screen.render(1, step.wait.bar(), piece{faint, strings.Join(counts, " · ")})
	// A long name gives way to the figures.
	room := max(cmp.Or(l.screen.Width, 80)-ansi.StringWidth(figures)-width(step.Key)-7, 10)
	name := ansi.Truncate(oneLine(stepName(step.Step)), room, "…")
	mark := piece{active, string(spinner[int(age/frameTime)%len(spinner)])}
	lines := []string{l.screen.render(2, mark, piece{faint, step.Key}, piece{plain, name}) + figures}
	if step.action != nil {
		lines = append(lines, l.screen.render(width(step.Key)+7, piece{faint, "running " + step.action.What}))
	}
	waiting := folded(step.wait.Waiting, 3)
	for _, line := range append(slices.Clone(waiting.Items), waiting.More) {
		if line != "" {
			lines = append(lines, l.screen.render(width(step.Key)+7, piece{faint, line}))
		}
	}
	return lines
}

// bar gives "━━━━━───── 2/4", and is full only when all are ready.
func (w Wait) bar() piece {
	const cells = 10
	if w.Total <= 0 {
		return piece{}
	}
	full := min(max(w.Ready*cells/w.Total, 0), cells)
	return piece{active, fmt.Sprintf("%s%s %d/%d", strings.Repeat("━", full), strings.Repeat("─", cells-full), w.Ready, w.Total)}
}
