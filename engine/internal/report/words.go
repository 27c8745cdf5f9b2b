package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// A tone is how a piece of text should strike the reader. Its value is also
// its class on the HTML page.
type tone string

const (
	plain   tone = ""
	strong  tone = "strong"
	faint   tone = "faint"
	good    tone = "good"
	caution tone = "caution"
	bad     tone = "bad"
	active  tone = "active"
)

// Mark is the symbol that says what the tone does where there is no colour.
func (t tone) Mark() string {
	switch t {
	case good:
		return "✓"
	case caution:
		return "!"
	case bad:
		return "✗"
	}
	return "·"
}

func statusLook(status journal.Status) (mark string, t tone) {
	switch status {
	case journal.Passed:
		return "✓", good
	case journal.Changed:
		return "~", active
	case journal.Undone:
		return "↩", active
	case journal.Unchanged:
		return "=", faint
	case journal.Skipped:
		return "-", faint
	case journal.Failed:
		return "✗", bad
	case journal.Warned:
		return "!", caution
	case journal.Running:
		return "…", caution
	}
	return "?", caution
}

// limits say how much is spelt out before the rest is counted.
type limits struct {
	items int // rows of a list
	lines int // lines of one object's diff
	steps int // steps of one loop
	names int // names in one line
	// dropRoutine has a plan only count the steps that change nothing and raise no doubt.
	dropRoutine bool
}

// everything is a limit that no list reaches.
const everything = 1 << 30

func screenLimits() limits   { return limits{items: 10, lines: 40, steps: longLoop, names: text.Few} }
func documentLimits() limits { return limits{items: 50, lines: 200, steps: longLoop, names: text.Few} }

// in lifts the limits if the style is verbose.
func (l limits) in(style Style) limits {
	if style.Verbose {
		return limits{items: everything, lines: everything, steps: everything, names: everything}
	}
	return l
}

// listed gives "a, b, c and 7 more".
func (l limits) listed(names []string) string { return text.FoldAfter(l.names, names, ", ") }

// A list holds the first few of its items, and says how many it leaves out.
type list[T any] struct {
	Items []T
	More  string
}

// folded never leaves out a single item, which takes no more room than the count.
func folded[T any](items []T, limit int) list[T] {
	if len(items) <= limit+1 {
		return list[T]{Items: items}
	}
	return list[T]{items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit)}
}

// foldedByStep keeps that many items for each of the runbook's outermost steps, so that a loop
// hides no later step. An item whose key is empty is always kept.
func foldedByStep[T any](items []T, limit int, keyOf func(T) string) list[T] {
	var all, seen, hidden tally
	for _, item := range items {
		all.add(topOf(keyOf(item)))
	}
	var shown list[T]
	for _, item := range items {
		top := topOf(keyOf(item))
		seen.add(top)
		if top == "" || all.counts[top] <= limit+1 || seen.counts[top] <= limit {
			shown.Items = append(shown.Items, item)
		} else {
			hidden.add(top)
		}
	}
	if hidden.names != nil {
		shown.More = "and " + strings.Join(hidden.each(func(top string, n int) string { return fmt.Sprint(n, " more in step ", top) }), ", ")
	}
	return shown
}

// A tally counts things by name, in the order in which they first came.
type tally struct {
	names  []string
	counts map[string]int
}

func (t *tally) add(name string) {
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[name]++
	if t.counts[name] == 1 {
		t.names = append(t.names, name)
	}
}

func (t *tally) each(phrase func(name string, n int) string) []string {
	phrases := make([]string, len(t.names))
	for i, name := range t.names {
		phrases[i] = phrase(name, t.counts[name])
	}
	return phrases
}

// statusCounts gives "3 changed, 1 warned".
func statusCounts(steps []journal.Step) string {
	var statuses tally
	for _, s := range steps {
		statuses.add(statusWord(s.Status))
	}
	return strings.Join(statuses.each(func(status string, n int) string { return fmt.Sprint(n, " ", status) }), ", ")
}

// statusWord does not let a step whose process died pass for one that runs.
func statusWord(status journal.Status) string {
	if status == journal.Running {
		return "unfinished"
	}
	return string(status)
}

// and joins phrases as a sentence would.
func and(phrases []string) string {
	if last := len(phrases) - 1; last > 0 {
		return strings.Join(phrases[:last], ", ") + " and " + phrases[last]
	}
	return strings.Join(phrases, "")
}

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// kindCount gives "1 node" or "3 nodes".
func kindCount(resource cluster.Resource, n int) string {
	if n == 1 || resource.Plural == "" {
		return text.Count(n, strings.ToLower(resource.Kind))
	}
	return fmt.Sprint(n, " ", resource.Plural)
}

// objectName is empty if there is no object.
func objectName(object cluster.Ref) string {
	if object.Name == "" {
		return ""
	}
	return object.String()
}

// objectNames names objects of one kind: "node a", or "2 nodes: a, b".
func objectNames(objects []cluster.Ref, limit limits) string {
	if len(objects) == 1 {
		return objects[0].String()
	}
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = joined("/", object.Namespace, object.Name)
	}
	slices.Sort(names)
	return kindCount(objects[0].Resource, len(objects)) + ": " + limit.listed(names)
}

func elapsed(d time.Duration) string {
	d = max(d, 0)
	switch {
	case d < 9950*time.Millisecond:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

// took is empty unless both times are known.
func took(start, end time.Time) string {
	if start.IsZero() || end.IsZero() {
		return ""
	}
	return elapsed(end.Sub(start))
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateTime) + " UTC"
}
