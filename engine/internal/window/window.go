// Package window reads maintenance windows and says when they are open. It never
// looks at the clock, and leaves waiting and refusing to its caller.
package window

import (
	"iter"
	"time"
	_ "time/tzdata" // the image has no zone files
)

const day = 24 * time.Hour

// Window is a weekly or a single period in which changes may be made. The zero
// Window is never open.
type Window struct {
	text string
	once Opening // for a single period, which has no zone

	zone       *time.Location
	days       weekdays      // on which an opening starts
	start, end time.Duration // wall clock since that day's midnight; end may pass 24h
}

// Opening is one period in which a window is open. It includes Start and
// excludes End, which are in the window's zone.
type Opening struct {
	Start, End time.Time
}

type weekdays [7]bool

var everyDay = weekdays{true, true, true, true, true, true, true}

// String returns the window as it was written, in a form that Parse accepts.
func (w Window) String() string { return w.text }

// At returns the opening that holds t, if there is one.
func (w Window) At(t time.Time) (Opening, bool) {
	for o := range w.around(t) {
		if t.Before(o.End) {
			if t.Before(o.Start) {
				break
			}
			return o, true
		}
	}
	return Opening{}, false
}

// Next returns the first opening that starts after t, if there is one.
func (w Window) Next(t time.Time) (Opening, bool) {
	for o := range w.around(t) {
		if o.Start.After(t) {
			return o, true
		}
	}
	return Opening{}, false
}

// around yields the openings in order, from a week before t until two weeks
// after it, since a clock change can swallow one week's.
func (w Window) around(t time.Time) iter.Seq[Opening] {
	return func(yield func(Opening) bool) {
		if w.zone == nil {
			if w.text != "" {
				yield(w.once)
			}
			return
		}
		year, month, today := t.In(w.zone).Date()
		for offset := -7; offset <= 15; offset++ {
			o, ok := w.startingOn(time.Date(year, month, today+offset, 0, 0, 0, 0, time.UTC))
			if ok && !yield(o) {
				return
			}
		}
	}
}

// startingOn takes a date as its midnight in UTC, where every day has 24 hours.
func (w Window) startingOn(date time.Time) (Opening, bool) {
	if !w.days[date.Weekday()] {
		return Opening{}, false
	}
	last := date
	if w.end-w.start == day && w.days != everyDay {
		// Whole days in a row are one opening: a weekend does not close at midnight.
		if w.days[date.Add(-day).Weekday()] {
			return Opening{}, false
		}
		for w.days[last.Add(day).Weekday()] {
			last = last.Add(day)
		}
	}
	o := Opening{firstShowing(date.Add(w.start), w.zone), firstShowing(last.Add(w.end), w.zone)}
	return o, o.Start.Before(o.End)
}

// firstShowing returns the first instant at which the zone's clocks show what
// wall does in UTC, or later. For a skipped time that is the moment of the jump,
// and for a repeated one its first occurrence; time.Date promises neither.
func firstShowing(wall time.Time, zone *time.Location) time.Time {
	from := wall.Add(-day).In(zone)
	for {
		_, offset := from.Zone()
		at := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if at.Before(from) {
			return from
		}
		_, until := from.ZoneBounds()
		if !until.After(from) || at.Before(until) {
			return at
		}
		from = until
	}
}
