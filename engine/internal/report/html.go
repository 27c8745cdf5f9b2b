package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// HTML writes a run or a plan as one page that loads nothing and runs nothing.
// commandSuffix holds the flags that the printed commands need, each after a space.
func HTML(w io.Writer, r *journal.Result, commandSuffix string) error {
	d := documentOf(r, commandSuffix)
	page, err := template.New("page").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(pageStyle) },
		"bar":   timeAxis(d.Steps).bar,
		"lines": func(lines []string) string { return strings.Join(lines, "\n") },
	}).Parse(pageTemplate)
	if err != nil {
		return fmt.Errorf("the HTML report's template: %w", err)
	}
	var b strings.Builder
	if err := page.Execute(&b, d); err != nil {
		return fmt.Errorf("writing the HTML report: %w", err)
	}
	// The template deals with markup, which leaves controls and bidi marks.
	_, err = io.WriteString(w, Clean(b.String()))
	return err
}

// An axis lays the steps end to end. The time between them is left out, since
// a rollback may come days after its run.
type axis struct {
	offsets []time.Duration
	total   time.Duration
}

func timeAxis(steps []stepView) axis {
	a := axis{offsets: []time.Duration{0}}
	for _, s := range steps {
		if s.Took != "" {
			a.total += max(s.end.Sub(s.start), 0)
		}
		a.offsets = append(a.offsets, a.total)
	}
	return a
}

// bar places the step with that index on the axis.
func (a axis) bar(step int) template.CSS {
	percent := func(d time.Duration) float64 { return 100 * float64(d) / float64(max(a.total, 1)) }
	start, end := a.offsets[step], a.offsets[step+1]
	return template.CSS(fmt.Sprintf("left:%.1f%%;width:%.1f%%", percent(start), percent(end-start)))
}
