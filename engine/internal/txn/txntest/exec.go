package txntest

import (
	"context"
	"io"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Exec implements txn.World. A command is a request about its pod, which prints nothing
// and exits 0.
func (p *Process) Exec(_ context.Context, command cluster.Command) (int, error) {
	return 0, p.request(Request{Object: command.In.Pod, Send: func() error { return nil }})
}

// CreateJob implements txn.World. No controller acts on the Job.
func (p *Process) CreateJob(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	return p.Write(ctx, w)
}

// Log implements txn.World. Every log is empty.
func (p *Process) Log(context.Context, cluster.Container, int64, io.Writer) error {
	return context.Cause(p.alive)
}
