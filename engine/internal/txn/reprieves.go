package txn

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// reprieves are the pods that tolerate one of the run's NoExecute taints for a time. Their
// workloads can be judged only once they have gone.
type reprieves struct {
	nodes []string
	// brief holds those that are worth the wait, and longest the time of the last of them.
	brief   map[types.UID]bool
	longest time.Duration
}

func (t *Txn) reprieves() reprieves {
	r := reprieves{brief: map[types.UID]bool{}}
	nodes := map[string]bool{}
	for _, e := range t.Ledger.Reprieves() {
		nodes[e.Node] = true
		if after := text.ParseDuration(e.After); after <= t.stepTimeout() {
			r.brief[e.UID] = true
			r.longest = max(r.longest, after)
		}
	}
	r.nodes = slices.Sorted(maps.Keys(nodes))
	return r
}

// doomed returns the pods that the nodes' taints are still to delete.
func (r reprieves) doomed(ctx context.Context, from cluster.Source) (doomed []*corev1.Pod, _ error) {
	if len(r.nodes) == 0 {
		return nil, nil
	}
	nodes, err := cluster.List[*corev1.Node](ctx, from, cluster.Query{Resource: cluster.Nodes})
	if err != nil {
		return nil, err
	}
	taints := map[string][]corev1.Taint{}
	for _, node := range nodes {
		taints[node.Name] = node.Spec.Taints
	}
	pods, err := cluster.List[*corev1.Pod](ctx, from, cluster.Query{Resource: cluster.Pods, Nodes: r.nodes})
	for _, pod := range pods {
		if evicted, _ := schedule.Eviction(pod, taints[pod.Spec.NodeName]); evicted && !workload.Terminating(pod) && !workload.Mirror(pod) {
			doomed = append(doomed, pod)
		}
	}
	return doomed, err
}

// over is the condition that the brief ones have run out.
func (r reprieves) over(ctx context.Context, from cluster.Reader) (p cluster.Progress, _ error) {
	doomed, err := r.doomed(ctx, from)
	for _, pod := range doomed {
		if r.brief[pod.UID] {
			p.Wait("", "%s tolerates a taint of %s for a time, and has not gone yet", cluster.Pods.Ref(pod), pod.Spec.NodeName)
		}
	}
	return p, err
}

// warnOfDoomed names the pods that go after the run: those with a long toleration, and
// replacements that have landed under the same taint.
func (t *Txn) warnOfDoomed(ctx context.Context, r reprieves) {
	doomed, _ := r.doomed(ctx, t.world) // a warning is no reason to fail
	var names []string
	for _, pod := range doomed {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	if names != nil {
		t.warn("a taint will delete %s when their tolerationSeconds run out; what becomes of them is not checked", text.Fold(names, ", "))
	}
}
