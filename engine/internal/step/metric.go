package step

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// Metric checks the values of a Prometheus query.
type Metric struct {
	Endpoint
	Query string        `json:"query" required:"true" doc:"The PromQL query. It must give a scalar, or one value for each series."`
	That  spec.Expr     `json:"that" sees:"value labels" required:"true" doc:"Must hold for every series."`
	For   time.Duration `json:"for" doc:"How long it must hold, at every look; without it, there is one look. The time is added to the timeout."`
}

// Validate checks the query and the endpoint.
func (m *Metric) Validate() error {
	if strings.TrimSpace(m.Query) == "" {
		return spec.Faultf("query", "the query is empty; give one")
	}
	return m.Endpoint.Validate()
}

// Run implements Action.
func (m *Metric) Run(ctx context.Context, r Runner) (Outputs, error) {
	at, err := m.resolve(ctx, r)
	if err != nil {
		return nil, err
	}
	r.Extend(m.For)
	between := min(max(m.For/10, 200*time.Millisecond), 5*time.Second)
	for began := time.Now(); ; {
		left := m.For - time.Since(began)
		var series []cluster.Series
		if err := r.Do(ctx, effect.Measure(at, m.Query, &series)); err != nil {
			return nil, err
		}
		saw, err := m.judge(series)
		if err != nil || left <= 0 {
			r.Asserted(Assertion{That: m.That.String(), Passed: err == nil, Saw: saw})
			return nil, err
		}
		why := fmt.Sprintf("`%s` holds, and must do so for %s", m.That, m.For)
		if err := r.Sleep(ctx, min(between, left), why); err != nil {
			return nil, err
		}
	}
}

// judge returns the first few series, those at fault before the others, and says what is wrong.
func (m *Metric) judge(all []cluster.Series) ([]Observation, error) {
	const recorded = 20
	query := strings.Join(strings.Fields(m.Query), " ")
	if len(all) == 0 {
		return nil, unmet("there is no data for `%s`, and that is never a pass; if no series is a good sign, add `or vector(0)` to the query", query)
	}
	var good, bad []Observation
	var faults []string
	for _, series := range all {
		seen := Observation{Of: series.Name, Name: "value", Value: strconv.FormatFloat(series.Value, 'g', -1, 64)}
		fault, err := m.faultOf(series)
		if err != nil {
			return []Observation{seen}, fmt.Errorf("%s: %w", cmp.Or(series.Name, query), err)
		}
		if fault == "" {
			good = append(good, seen)
			continue
		}
		name := series.Name
		if len(series.Labels) == 0 {
			name = "`" + query + "`"
		}
		bad, faults = append(bad, seen), append(faults, fmt.Sprintf("%s is %s, %s", name, seen.Value, fault))
	}
	saw := append(bad, good...)[:min(len(all), recorded)]
	if faults != nil {
		return saw, unmet("%s", text.Fold(faults, "\n"))
	}
	return saw, nil
}

func (m *Metric) faultOf(series cluster.Series) (string, error) {
	if math.IsNaN(series.Value) {
		return "which is never a pass; it often comes of dividing 0 by 0", nil
	}
	labels := make(map[string]any, len(series.Labels))
	for name, value := range series.Labels {
		labels[name] = value
	}
	holds, err := m.That.Holds(m.That.Scope.With("value", series.Value).With("labels", labels))
	if holds || err != nil {
		return "", err
	}
	return fmt.Sprintf("so `%s` is false", m.That), nil
}
