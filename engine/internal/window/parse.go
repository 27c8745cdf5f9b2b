package window

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	errForm = errors.New(`write it like "Sat,Sun 22:00-04:00 Europe/Berlin", or as START/END in RFC 3339`)

	datePrefix       = regexp.MustCompile(`^\d{4}-`)
	spacedSeparators = regexp.MustCompile(` ?([,/-]) ?`)
)

// Parse reads a window in one of these forms:
//
//	Sat,Sun 22:00-04:00 Europe/Berlin
//	Mon-Fri 01:00-03:00 UTC
//	22:00-24:00 America/New_York
//	2026-03-07T22:00:00+01:00/2026-03-08T04:00:00+01:00
//
// Days name the day of the start, and without them it opens daily. Each edge is
// the first moment at which the zone's clocks reach that time, which settles the
// hours that a clock change skips or repeats.
func Parse(text string) (Window, error) {
	tidy := spacedSeparators.ReplaceAllString(strings.Join(strings.Fields(text), " "), "$1")
	parse := parseWeekly
	if datePrefix.MatchString(tidy) {
		parse = parseOnce
	}
	w, err := parse(tidy)
	if err != nil {
		return Window{}, fmt.Errorf("window %q: %w", text, err)
	}
	w.text = tidy
	return w, nil
}

func parseOnce(text string) (Window, error) {
	from, to, ok := strings.Cut(text, "/")
	if !ok {
		return Window{}, errors.New("it has no end; write START/END")
	}
	start, err := parseInstant(from)
	if err != nil {
		return Window{}, err
	}
	end, err := parseInstant(to)
	if err != nil {
		return Window{}, err
	}
	if !end.After(start) {
		return Window{}, errors.New("it does not end after it starts; write START/END, the earlier time first")
	}
	return Window{once: Opening{start, end}}, nil
}

func parseInstant(text string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	if _, err := time.Parse("2006-01-02T15:04:05", text); err == nil {
		return time.Time{}, fmt.Errorf("%s has no time zone; add Z for UTC, or an offset such as +01:00", text)
	}
	return time.Time{}, fmt.Errorf("%q is not an RFC 3339 time; write it like 2026-03-07T22:00:00+01:00", text)
}

func parseWeekly(text string) (Window, error) {
	fields := strings.Fields(text)
	hours := slices.IndexFunc(fields, func(field string) bool { return strings.Contains(field, ":") })
	if hours < 0 || hours > 1 || len(fields) > hours+2 {
		return Window{}, errForm
	}
	w := Window{days: everyDay}
	var err error
	if hours == 1 {
		if w.days, err = parseDays(fields[0]); err != nil {
			return Window{}, err
		}
	}
	if w.start, w.end, err = parseHours(fields[hours]); err != nil {
		return Window{}, err
	}
	if len(fields) == hours+1 {
		return Window{}, fmt.Errorf("it has no time zone; add one, as in %q or %q", text+" Europe/Berlin", text+" UTC")
	}
	w.zone, err = parseZone(fields[hours+1])
	return w, err
}

func parseDays(text string) (weekdays, error) {
	var days weekdays
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err := parseDay(from)
		if err != nil {
			return days, err
		}
		last, err := parseDay(to)
		if err != nil {
			return days, err
		}
		for d := first; d != last; d = (d + 1) % 7 {
			days[d] = true
		}
		days[last] = true
	}
	return days, nil
}

func parseDay(text string) (time.Weekday, error) {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if name := d.String(); strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) {
			return d, nil
		}
	}
	return 0, fmt.Errorf("%q is not a day; use Mon, Tue, Wed, Thu, Fri, Sat or Sun, as in Sat,Sun or Mon-Fri", text)
}

func parseHours(text string) (start, end time.Duration, err error) {
	from, to, ok := strings.Cut(text, "-")
	if !ok {
		return 0, 0, fmt.Errorf("%q is not a range of hours; write it like 22:00-04:00", text)
	}
	if start, err = parseClock(from); err != nil {
		return 0, 0, err
	}
	if to == "24:00" {
		return start, day, nil
	}
	if end, err = parseClock(to); err != nil {
		return 0, 0, err
	}
	if end == start {
		return 0, 0, fmt.Errorf("it starts and ends at %s; for a whole day write 00:00-24:00", from)
	}
	if end < start {
		end += day
	}
	return start, end, nil
}

func parseClock(text string) (time.Duration, error) {
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time of day; write HH:MM, from 00:00 to 23:59", text)
	}
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute, nil
}

func parseZone(name string) (*time.Location, error) {
	const remedy = "use an IANA name such as Europe/Berlin, or UTC"
	if name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("the time zone %s differs from one machine to the next; %s", name, remedy)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not a known time zone; %s", name, remedy)
	}
	return zone, nil
}
