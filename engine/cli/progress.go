package cli

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/runner"
)

// A display shows a run's progress on standard error. It can be paused, to let
// a question have the terminal.
type display struct {
	out      *console
	mu       sync.Mutex
	progress report.Progress // nil while paused
	ended    bool
	// begun is set by the first record; before it there is nothing to undo.
	begun atomic.Bool
}

func (d *display) observe(event runner.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended {
		return
	}
	if d.progress == nil {
		d.progress = d.open()
	}
	switch p := event.Progress; {
	case event.Record != nil:
		d.begun.Store(true)
		d.progress.Record(*event.Record)
	case p != nil:
		d.progress.Update(report.Wait(*p))
	default:
		d.progress.Notice(d.out.spelled(event.Notice))
	}
}

func (d *display) open() report.Progress {
	switch style := d.out.styleOf(os.Stderr); {
	case d.out.logFormat != "text":
		return report.NewStructured(d.out.logger)
	case style.Color:
		return report.NewLive(stderr, style)
	}
	return report.NewLogged(d.out.logger)
}

func (d *display) notice(text string) { d.observe(runner.Event{Notice: text}) }

func (d *display) interrupted() {
	if d.begun.Load() {
		d.notice("interrupted; if a rollback follows, Ctrl-C suspends it")
	}
}

func (d *display) suspending() { d.notice("suspending at the next safe point") }

// pause holds until the next event.
func (d *display) pause() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.progress != nil {
		d.progress.Close()
		d.progress = nil
	}
}

// end drops all later events, so that none is drawn over the result.
func (d *display) end() {
	d.mu.Lock()
	d.ended = true
	d.mu.Unlock()
	d.pause()
}
