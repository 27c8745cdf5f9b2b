package rehearsal

import (
	"context"
	"fmt"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Request implements cluster.Requester. It sends nothing.
func (c *Cluster) Request(context.Context, cluster.Request) (*cluster.Response, error) {
	return nil, fmt.Errorf("a rehearsal sends no request, so the answer is %w", cluster.ErrUnknowable)
}

// Measure implements cluster.Meter. Today's values would say nothing of those after the change.
func (c *Cluster) Measure(context.Context, cluster.Endpoint, string) ([]cluster.Series, error) {
	return nil, fmt.Errorf("a rehearsal does not ask Prometheus, so the values are %w", cluster.ErrUnknowable)
}
