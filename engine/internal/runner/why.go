package runner

import (
	"context"
	"fmt"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal"
)

// An Explanation says, node by node, where a pod fits and why it does not.
type Explanation = rehearsal.Explanation

// Why explains a pod, given by its name, or a workload, given as KIND/NAME.
func Why(ctx context.Context, target Target, subject string, opts Options) (*Explanation, error) {
	p, err := visit(ctx, whyCommand, target, opts)
	if err != nil {
		return nil, err
	}
	ref := cluster.Ref{Resource: cluster.Pods, Namespace: p.opts.Namespace, Name: subject}
	if kind, name, qualified := strings.Cut(subject, "/"); qualified {
		if ref.Resource, err = p.stage.Source.Resolve(ctx, kind); err != nil {
			return nil, fmt.Errorf("%w. For a pod in another namespace, give --namespace", err)
		}
		ref.Name = name
	}
	if ref.Resource != cluster.Pods && !ref.IsWorkload() || ref.Name == "" {
		return nil, fmt.Errorf("%q is neither a pod nor a Deployment, StatefulSet or DaemonSet; name one of those", subject)
	}
	return rehearsal.New(p.stage.Source, p.stage.Server).Explain(ctx, ref)
}
