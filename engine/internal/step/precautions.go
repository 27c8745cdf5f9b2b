package step

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
)

// The actions here have no kind. An undo takes them as measures of its own.

func nodesNamed(names []string) NodeTarget {
	return NodeTarget{Target{Resource: cluster.Nodes.Plural, Names: names, Optional: true}}
}

// CordonOf returns the cordon of those of the nodes that are still there.
func CordonOf(nodes []string) Action { return &Cordon{NodeTarget: nodesNamed(nodes)} }

// Again returns the same drain for those nodes.
func (d Drain) Again(nodes []string) Action {
	d.NodeTarget = nodesNamed(nodes)
	return &d
}

// A Clearance fences nodes, and evicts some of their pods within their budgets.
type Clearance struct {
	// Nodes are sorted.
	Nodes  []string
	Leaves func(*corev1.Pod) bool
}

// Run implements Action.
func (c Clearance) Run(ctx context.Context, r Runner) (Outputs, error) {
	fencing := Taint{NodeTarget: nodesNamed(c.Nodes), Add: []placement.Taint{placement.Fence}}
	if _, err := fencing.Run(ctx, r); err != nil {
		return nil, err
	}
	_, err := clearNodes(ctx, r, c.Nodes, func(pod *corev1.Pod) (bool, error) { return c.Leaves(pod), nil })
	return nil, err
}
