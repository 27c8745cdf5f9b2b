package runner

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/window"
)

// A timetable is a window less the time that it keeps for a rollback. The zero
// timetable is always open.
type timetable struct {
	window  *window.Window
	reserve time.Duration
}

func timetableOf(start *journal.Start) (timetable, error) {
	if start.Window == "" {
		return timetable{}, nil
	}
	w, err := window.Parse(start.Window)
	return timetable{&w, duration(start.RollbackReserve)}, err
}

func (t timetable) cutoff(o window.Opening) time.Time {
	return o.End.Add(-cmp.Or(t.reserve, o.End.Sub(o.Start)/4))
}

// at returns when forward work must stop, and whether the window is open at all.
func (t timetable) at(now time.Time) (cutoff time.Time, open bool) {
	if t.window == nil {
		return time.Time{}, true
	}
	opening, open := t.window.At(now)
	return t.cutoff(opening), open
}

// next returns when work may next begin, which may be now.
func (t timetable) next(now time.Time) (time.Time, error) {
	cutoff, open := t.at(now)
	if t.window == nil || open && now.Before(cutoff) {
		return now, nil
	}
	opening, recurs := t.window.Next(now)
	switch {
	case !recurs:
		return now, fmt.Errorf("the window %s has no time left for changes, and does not open again", t.window)
	case !opening.Start.Before(t.cutoff(opening)):
		return now, fmt.Errorf("--rollback-reserve %s leaves no time for changes in the window %s; shorten it", t.reserve, t.window)
	}
	return opening.Start, nil
}

// check fails if work may not begin now, unless it may be waited for.
func (t timetable) check(wait bool) error {
	now := time.Now()
	next, err := t.next(now)
	if err != nil || wait || !next.After(now) {
		return err
	}
	state := "is closed"
	if _, open := t.at(now); open {
		state = "has only its rollback reserve left"
	}
	return fmt.Errorf("the window %s %s; it next opens at %s, in %s. Run then, or add --wait-for-window",
		t.window, state, next.Format("Mon 2006-01-02 15:04 MST"), next.Sub(now).Round(time.Second))
}

// await returns once work may begin, and whether it had to wait.
func (t timetable) await(ctx context.Context, notice func(string)) (waited bool, err error) {
	for ; ; waited = true {
		now := time.Now()
		next, err := t.next(now)
		if err != nil || !next.After(now) {
			return waited, err
		}
		if !waited {
			notice(fmt.Sprintf("waiting for the window to open at %s", next.Format("Mon 2006-01-02 15:04:05 MST")))
		}
		select {
		case <-ctx.Done():
			return waited, context.Cause(ctx)
		case <-time.After(min(time.Until(next), time.Minute)): // the machine may sleep
		}
	}
}
