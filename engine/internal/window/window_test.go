package window

import (
	"go/build"
	"slices"
	"strings"
	"testing"
	"time"
)

func spell(o Opening, ok bool) string {
	if !ok {
		return ""
	}
	const layout = "Mon 01-02 15:04Z07"
	return o.Start.Format(layout) + " to " + o.End.Format(layout)
}

// In 2026 Berlin's clocks skip 02:00-03:00 on 29 March and repeat it on 25 October.
var openings = []struct{ name, window, now, at, next string }{
	{"the small hours of the named day are closed", "Sat 22:00-04:00 Europe/Berlin", "2026-03-07T01:00:00+01:00",
		"", "Sat 03-07 22:00+01 to Sun 03-08 04:00+01"},
	{"the small hours after it are open", "Sat 22:00-04:00 Europe/Berlin", "2026-03-08T01:00:00+01:00",
		"Sat 03-07 22:00+01 to Sun 03-08 04:00+01", "Sat 03-14 22:00+01 to Sun 03-15 04:00+01"},
	{"the start is inside", "Sat,Sun 22:00-04:00 Europe/Berlin", "2026-03-07T21:00:00Z",
		"Sat 03-07 22:00+01 to Sun 03-08 04:00+01", "Sun 03-08 22:00+01 to Mon 03-09 04:00+01"},
	{"the end is outside", "Sat,Sun 22:00-04:00 Europe/Berlin", "2026-03-08T03:00:00Z",
		"", "Sun 03-08 22:00+01 to Mon 03-09 04:00+01"},
	{"the night in spring is an hour shorter", "Sat 22:00-04:00 Europe/Berlin", "2026-03-29T03:30:00+02:00",
		"Sat 03-28 22:00+01 to Sun 03-29 04:00+02", "Sat 04-04 22:00+02 to Sun 04-05 04:00+02"},
	{"the night in autumn is an hour longer", "Sat 22:00-04:00 Europe/Berlin", "2026-10-25T03:30:00+01:00",
		"Sat 10-24 22:00+02 to Sun 10-25 04:00+01", "Sat 10-31 22:00+01 to Sun 11-01 04:00+01"},
	{"a skipped start opens at the jump", "Sun 02:30-05:00 Europe/Berlin", "2026-03-29T01:59:00+01:00",
		"", "Sun 03-29 03:00+02 to Sun 03-29 05:00+02"},
	{"a skipped end closes at the jump", "Sat 22:00-02:30 Europe/Berlin", "2026-03-29T01:59:00+01:00",
		"Sat 03-28 22:00+01 to Sun 03-29 03:00+02", "Sat 04-04 22:00+02 to Sun 04-05 02:30+02"},
	{"a window that is skipped whole waits a week", "Sun 02:00-03:00 Europe/Berlin", "2026-03-22T02:00:00+01:00",
		"Sun 03-22 02:00+01 to Sun 03-22 03:00+01", "Sun 04-05 02:00+02 to Sun 04-05 03:00+02"},
	{"a repeated start opens the first time and stays open", "Sun 02:30-05:00 Europe/Berlin", "2026-10-25T02:10:00+01:00",
		"Sun 10-25 02:30+02 to Sun 10-25 05:00+01", "Sun 11-01 02:30+01 to Sun 11-01 05:00+01"},
	{"a repeated end closes the first time and stays closed", "Sat 22:00-02:30 Europe/Berlin", "2026-10-25T02:10:00+01:00",
		"", "Sat 10-31 22:00+01 to Sun 11-01 02:30+01"},
	{"west of Greenwich too", "Sun 01:30-02:30 America/New_York", "2026-11-01T00:00:00-04:00",
		"", "Sun 11-01 01:30-04 to Sun 11-01 02:30-05"},
	{"midnight itself can be skipped", "Sun 00:00-02:00 America/Santiago", "2024-09-07T12:00:00Z",
		"", "Sun 09-08 01:00-03 to Sun 09-08 02:00-03"},
	{"the last day of a distant leap year", "22:00-04:00 Europe/Berlin", "2040-12-31T23:00:00+01:00",
		"Mon 12-31 22:00+01 to Tue 01-01 04:00+01", "Tue 01-01 22:00+01 to Wed 01-02 04:00+01"},
	{"the day is the zone's", "Mon 01:00-03:00 Asia/Tokyo", "2026-03-08T17:00:00Z",
		"Mon 03-09 01:00+09 to Mon 03-09 03:00+09", "Mon 03-16 01:00+09 to Mon 03-16 03:00+09"},
	{"a range of days", "Mon-Fri 09:00-17:00 UTC", "2026-03-06T10:00:00Z",
		"Fri 03-06 09:00Z to Fri 03-06 17:00Z", "Mon 03-09 09:00Z to Mon 03-09 17:00Z"},
	{"a range over the weekend", "Fri-Mon 09:00-17:00 UTC", "2026-03-09T10:00:00Z",
		"Mon 03-09 09:00Z to Mon 03-09 17:00Z", "Fri 03-13 09:00Z to Fri 03-13 17:00Z"},
	{"loose spelling", " monday , WED-thu  9:00 - 24:00 UTC", "2026-03-09T10:00:00Z",
		"Mon 03-09 09:00Z to Tue 03-10 00:00Z", "Wed 03-11 09:00Z to Thu 03-12 00:00Z"},
	{"whole days in a row are one opening", "Sat,Sun 00:00-24:00 UTC", "2026-03-08T10:00:00Z",
		"Sat 03-07 00:00Z to Mon 03-09 00:00Z", "Sat 03-14 00:00Z to Mon 03-16 00:00Z"},
	{"all of every day opens daily", "00:00-24:00 UTC", "2026-03-08T10:00:00Z",
		"Sun 03-08 00:00Z to Mon 03-09 00:00Z", "Mon 03-09 00:00Z to Tue 03-10 00:00Z"},
	{"before a single period", "2026-03-07T22:00:00+01:00/2026-03-08T03:00:00Z", "2025-01-01T00:00:00Z",
		"", "Sat 03-07 22:00+01 to Sun 03-08 03:00Z"},
	{"within a single period", "2026-03-07T22:00:00+01:00/2026-03-08T03:00:00Z", "2026-03-08T00:00:00Z",
		"Sat 03-07 22:00+01 to Sun 03-08 03:00Z", ""},
	{"after a single period", "2026-03-07T22:00:00+01:00/2026-03-08T03:00:00Z", "2026-03-08T03:00:00Z", "", ""},
}

func TestOpenings(t *testing.T) {
	for _, tc := range openings {
		t.Run(tc.name, func(t *testing.T) {
			w, err := Parse(tc.window)
			if err != nil {
				t.Fatal(err)
			}
			now, err := time.Parse(time.RFC3339, tc.now)
			if err != nil {
				t.Fatal(err)
			}
			if got := spell(w.At(now)); got != tc.at {
				t.Errorf("At = %q, want %q", got, tc.at)
			}
			if got := spell(w.Next(now)); got != tc.next {
				t.Errorf("Next = %q, want %q", got, tc.next)
			}
		})
	}
}

var mistakes = []struct{ window, want string }{
	{"", `write it like "Sat,Sun 22:00-04:00 Europe/Berlin"`},
	{"Sat Sun 22:00-04:00 UTC", "write it like"},
	{"Sat 22:00-04:00 UTC please", "write it like"},
	{"Sat 22:00-04:00", `it has no time zone; add one, as in "Sat 22:00-04:00 Europe/Berlin"`},
	{"22:00-04:00", "it has no time zone"},
	{"Sat 22:00-04:00 Berlin", `"Berlin" is not a known time zone; use an IANA name`},
	{"Sat 22:00-04:00 Local", "differs from one machine to the next"},
	{"Sam 22:00-04:00 UTC", `"Sam" is not a day; use Mon,`},
	{"Mon-Wed-Fri 22:00-04:00 UTC", `"Wed-Fri" is not a day`},
	{"Sat 22:00 UTC", "not a range of hours"},
	{"Sat 24:00-04:00 UTC", `"24:00" is not a time of day`},
	{"Sat 22:00-04:60 UTC", `"04:60" is not a time of day`},
	{"Sat 22:00-22:00 UTC", "for a whole day write 00:00-24:00"},
	{"2026-03-07T22:00:00Z", "it has no end"},
	{"2026-03-07T22:00:00/2026-03-08T04:00:00", "has no time zone; add Z"},
	{"2026-03-07T22:00:00Z/6h", `"6h" is not an RFC 3339 time`},
	{"2026-03-07T22:00:00Z/2026-03-07T23:00:00+01:00", "does not end after it starts"},
}

func TestErrorsSayWhatToWrite(t *testing.T) {
	for _, tc := range mistakes {
		if _, err := Parse(tc.window); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("Parse(%q) = %v, want an error with %q", tc.window, err, tc.want)
		}
	}
}

func TestZeroWindowIsNeverOpen(t *testing.T) {
	var w Window
	if got := spell(w.At(time.Time{})) + spell(w.Next(time.Time{}.Add(-day))); got != "" {
		t.Errorf("it opens %s", got)
	}
}

// The time package falls back on this machine's zone files and on the Go
// installation's, so no call of Parse here could notice that the import was gone.
func TestZonesAreEmbedded(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(pkg.Imports, "time/tzdata") {
		t.Error("the package does not import time/tzdata")
	}
}

func FuzzWindow(f *testing.F) {
	for _, tc := range openings {
		now, _ := time.Parse(time.RFC3339, tc.now)
		f.Add(tc.window, uint32(now.Unix()))
	}
	for _, tc := range mistakes {
		f.Add(tc.window, uint32(0))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		w, err := Parse(text)
		if err != nil {
			return
		}
		now := time.Unix(int64(seconds), 0)
		again, err := Parse(w.String())
		if err != nil || again.String() != w.String() || spell(again.Next(now)) != spell(w.Next(now)) {
			t.Fatalf("%q does not survive being printed: %q, %v", text, again, err)
		}
		current, open := w.At(now)
		if open && (now.Before(current.Start) || !now.Before(current.End)) {
			t.Fatalf("At(%v) = %v", now, current)
		}
		next, ok := w.Next(now)
		if !ok {
			if w.zone != nil {
				t.Fatalf("a weekly window has no opening after %v", now)
			}
			return
		}
		if !next.Start.After(now) || open && next.Start.Before(current.End) {
			t.Fatalf("at %v, in %v, Next = %v", now, current, next)
		}
		for _, inside := range []time.Time{next.Start, next.End.Add(-time.Nanosecond)} {
			if got := spell(w.At(inside)); got != spell(next, true) {
				t.Fatalf("At(%v) = %q, want %v", inside, got, next)
			}
		}
	})
}
