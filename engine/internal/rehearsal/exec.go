package rehearsal

import (
	"context"
	"io"

	"github.com/runbook/runbook/engine/internal/cluster"
)

var _ cluster.Containers = (*Cluster)(nil)

// Exec implements cluster.Containers. Nothing is run.
func (c *Cluster) Exec(context.Context, cluster.Command) (int, error) {
	return 0, cluster.ErrUnknowable
}

// CreateJob implements cluster.Containers. The Job is checked, and is not put in the copy.
func (c *Cluster) CreateJob(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	if _, err := c.validator.validate(ctx, w); err != nil {
		return nil, err
	}
	return nil, cluster.ErrUnknowable
}

// Log implements cluster.Logs. A copy has no logs.
func (c *Cluster) Log(context.Context, cluster.Container, int64, io.Writer) error {
	return cluster.ErrUnknowable
}
