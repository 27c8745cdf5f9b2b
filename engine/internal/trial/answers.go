package trial

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
)

// errNoChange ends a step that would ask again, since it would get the same answer for ever.
var errNoChange = errors.New("the answer stays the same")

// A cue is what the step that is playing is given. The step gets it where it would get a real
// answer, and so judges it by its own expect, until or that.
type cue struct {
	spec.Answer
	answered bool
}

func (c *cue) exitCode() int {
	switch {
	case c.ExitCode != nil:
		return *c.ExitCode
	case c.Fail:
		return 1
	}
	return 0
}

func (c *cue) status() int {
	switch {
	case c.Status != nil:
		return *c.Status
	case c.Fail:
		return http.StatusInternalServerError
	}
	return http.StatusOK
}

// Exec implements cluster.Containers.
func (d *director) Exec(ctx context.Context, command cluster.Command) (int, error) {
	if d.cue == nil {
		return d.Understudy.Exec(ctx, command)
	}
	d.cue.answered = true
	_, stdoutErr := io.WriteString(command.Stdout, d.cue.Stdout)
	_, stderrErr := io.WriteString(command.Stderr, d.cue.Stderr)
	return d.cue.exitCode(), errors.Join(stdoutErr, stderrErr)
}

// Request implements cluster.Requester.
func (d *director) Request(ctx context.Context, r cluster.Request) (*cluster.Response, error) {
	if d.cue == nil {
		return d.Understudy.Request(ctx, r)
	}
	d.cue.answered = true
	answer := &cluster.Response{Status: d.cue.status(), Header: http.Header{}, Body: []byte(eval.Text(d.cue.Body))}
	for name, value := range d.cue.Headers {
		answer.Header.Set(name, value)
	}
	return answer, nil
}

// Measure implements cluster.Meter.
func (d *director) Measure(ctx context.Context, at cluster.Endpoint, query string) ([]cluster.Series, error) {
	if d.cue == nil || d.cue.Value == nil && d.cue.Series == nil {
		return d.Understudy.Measure(ctx, at, query)
	}
	d.cue.answered = true
	if d.cue.Value != nil {
		return []cluster.Series{{Value: float64(*d.cue.Value)}}, nil
	}
	all := make([]cluster.Series, len(d.cue.Series))
	for i, s := range d.cue.Series {
		all[i] = cluster.Series{Name: "{" + labels.Set(s.Labels).String() + "}", Labels: s.Labels, Value: float64(s.Value)}
	}
	return all, nil
}

// Pause implements cluster.Cluster.
func (d *director) Pause(ctx context.Context, length time.Duration) error {
	if d.cue != nil && d.cue.answered {
		return errNoChange
	}
	return d.Understudy.Pause(ctx, length)
}
