package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/txn"
	"github.com/runbook/runbook/engine/internal/window"
)

var errClosed = errors.New("the maintenance window's time for changes is over")

// Hours are a maintenance window less the time that it keeps for a rollback. The zero
// Hours are always open.
type Hours struct {
	txn.Lenient
	window  *window.Window
	reserve time.Duration
}

// HoursOf returns those of a run.
func HoursOf(start *journal.Start) (Hours, error) {
	if start.Window == "" {
		return Hours{}, nil
	}
	w, err := window.Parse(start.Window)
	return Hours{window: &w, reserve: text.ParseDuration(start.RollbackReserve)}, err
}

// Watch implements txn.Guard. The context ends when the reserve begins.
func (h Hours) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	if h.window == nil {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, h.Cutoff(time.Now()), errClosed)
}

// Cutoff returns when the reserve of the present opening begins. It is zero without a window.
func (h Hours) Cutoff(now time.Time) time.Time {
	if h.window == nil {
		return time.Time{}
	}
	opening, _ := h.window.At(now)
	return h.cutoff(opening)
}

func (h Hours) cutoff(o window.Opening) time.Time {
	return o.End.Add(-cmp.Or(h.reserve, o.End.Sub(o.Start)/4))
}

// InReserve reports whether the window is open, but only for a rollback.
func (h Hours) InReserve(now time.Time) bool {
	if h.window == nil {
		return false
	}
	opening, open := h.window.At(now)
	return open && !now.Before(h.cutoff(opening))
}

// Next returns when work may next begin, which may be now. It fails if that is never.
func (h Hours) Next(now time.Time) (time.Time, error) {
	if h.window == nil {
		return now, nil
	}
	if opening, open := h.window.At(now); open && now.Before(h.cutoff(opening)) {
		return now, nil
	}
	opening, recurs := h.window.Next(now)
	switch {
	case !recurs:
		return now, fmt.Errorf("the window %s has no time left for changes, and does not open again", h.window)
	case !opening.Start.Before(h.cutoff(opening)):
		return now, fmt.Errorf("--rollback-reserve %s leaves no time for changes in the window %s; shorten it", h.reserve, h.window)
	}
	return opening.Start, nil
}

// Check fails unless work may begin now.
func (h Hours) Check(now time.Time) error {
	next, err := h.Next(now)
	if err != nil || !next.After(now) {
		return err
	}
	state := "is closed"
	if h.InReserve(now) {
		state = "has only its rollback reserve left"
	}
	return fmt.Errorf("the window %s %s; it next opens at %s, in %s. Run then, or add --wait-for-window",
		h.window, state, next.Format("Mon 2006-01-02 15:04 MST"), next.Sub(now).Round(time.Second))
}

// Await returns once work may begin, and whether it had to wait. It calls notice if it has to.
func (h Hours) Await(ctx context.Context, notice func(opening time.Time, message string)) (waited bool, _ error) {
	for ; ; waited = true {
		now := time.Now()
		next, err := h.Next(now)
		if err != nil || !next.After(now) {
			return waited, err
		}
		if !waited {
			notice(next, fmt.Sprintf("waiting for the window to open at %s", next.Format("Mon 2006-01-02 15:04:05 MST")))
		}
		select {
		case <-ctx.Done():
			return waited, context.Cause(ctx)
		case <-time.After(min(time.Until(next), time.Minute)): // the machine may sleep
		}
	}
}
