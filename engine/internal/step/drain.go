package step

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Drain evicts the pods on nodes.
type Drain struct {
	NodeTarget
	Keep spec.Expr `json:"keep" sees:"pod" doc:"Spares each pod for which this holds."`
	Pacing
}

// Run implements Action.
func (d *Drain) Run(ctx context.Context, r Runner) (Outputs, error) {
	r.MayEvict(cluster.ByDrain)
	justRead := true
	return nil, d.eachBatch(ctx, r, d.Pacing, func(nodes []found) (err error) {
		if !justRead {
			// No write to the nodes would show that they are no longer picked.
			nodes, err = d.stillPicked(ctx, r, nodes)
		}
		justRead = false
		if err != nil || len(nodes) == 0 {
			return err
		}
		r.Drains(sortedNames(nodes))
		return d.drain(ctx, r, sortedNames(nodes))
	})
}

func (d *Drain) drain(ctx context.Context, r Runner, nodes []string) error {
	leaves, err := d.picker(ctx, r, nodes)
	if err != nil {
		return err
	}
	baselines, err := clearNodes(ctx, r, nodes, leaves)
	if err == nil {
		err = r.Await(ctx, recovery(baselines, (*workload.Workload).Recovery))
	}
	if err == nil {
		leaves, err = d.picker(ctx, r, nodes)
	}
	if err != nil {
		return err
	}
	back, err := podsOn(ctx, r, nodes, leaves)
	back = slices.DeleteFunc(back, workload.Terminating)
	if err != nil || len(back) == 0 {
		return err
	}
	var names []string
	for _, pod := range back {
		if len(r.PossibleNodes(pod)) == 1 {
			names = append(names, fmt.Sprintf("%s is on %s", cluster.Pods.Ref(pod), pod.Spec.NodeName))
		}
	}
	if names == nil {
		return fmt.Errorf("whether pods come back to %s is %w; cordon before the drain", text.Fold(nodes, ", "), cluster.ErrUnknowable)
	}
	return unmet("%s after the drain; cordon the node first, or spare with keep what tolerates a cordon", text.Fold(names, ", "))
}

// picker says which of the pods that are on the nodes now must leave. It is nil if all must
// but those of DaemonSets.
func (d *Drain) picker(ctx context.Context, r Runner, nodes []string) (func(*corev1.Pod) (bool, error), error) {
	if !d.Keep.IsSet() {
		return nil, nil
	}
	objects, err := r.Objects(ctx, cluster.Query{Resource: cluster.Pods, Nodes: nodes})
	if err != nil {
		return nil, err
	}
	whole := map[types.UID]map[string]any{}
	for _, object := range objects {
		whole[object.GetUID()] = object.Object
	}
	return func(pod *corev1.Pod) (bool, error) {
		if workload.Daemon(pod) {
			return false, nil
		}
		if whole[pod.UID] == nil {
			late, err := cluster.Get(ctx, r, cluster.Pods.Ref(pod))
			if late == nil {
				return false, err
			}
			whole[pod.UID] = late.Object
		}
		kept, err := d.Keep.For("pod", whole[pod.UID])
		return !kept, err
	}, nil
}

// podsOn returns the picked pods among those that could be evicted from nodes.
func podsOn(ctx context.Context, r Runner, nodes []string, picks func(*corev1.Pod) (bool, error)) ([]*corev1.Pod, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	pods, err := cluster.List[*corev1.Pod](ctx, r, cluster.Query{Resource: cluster.Pods, Nodes: nodes})
	if err != nil {
		return nil, err
	}
	if picks == nil {
		picks = func(pod *corev1.Pod) (bool, error) { return !workload.Daemon(pod), nil }
	}
	var picked []*corev1.Pod
	for _, pod := range pods {
		if workload.Finished(pod) || workload.Mirror(pod) || r.IsSelf(pod) {
			continue
		}
		switch leaves, err := picks(pod); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", cluster.Pods.Ref(pod), err)
		case leaves:
			picked = append(picked, pod)
		}
	}
	return picked, nil
}

// clearNodes evicts the picked pods and waits until they are gone. It asks for
// all at once, since one pod's budget may open only when another has left. It
// returns the baselines of all the workloads that the step has disturbed.
func clearNodes(ctx context.Context, r Runner, nodes []string, picks func(*corev1.Pod) (bool, error)) ([]workload.Baseline, error) {
	pods, err := podsOn(ctx, r, nodes, picks)
	if err != nil {
		return nil, err
	}
	owners, err := workload.Behind(ctx, r, pods)
	if err != nil {
		return nil, err
	}
	baselines, err := r.Affects(ctx, owners)
	if err != nil || len(nodes) == 0 {
		return baselines, err
	}
	clearing := &cluster.Clearing{Nodes: nodes}
	if picks != nil {
		clearing.Picks = func(pod *corev1.Pod) bool {
			picked, err := picks(pod)
			return picked || err != nil
		}
	}
	left := gone(cluster.Query{Resource: cluster.Pods, Nodes: nodes}, cluster.ByDrain, pods...)
	return baselines, r.Await(ctx, func(ctx context.Context, r cluster.Reader) (cluster.Progress, error) {
		p, err := left(ctx, r)
		p.Clearing = clearing
		return p, err
	})
}

// gone has the pods evicted, and waits until the query no longer finds them.
func gone(q cluster.Query, cause cluster.Cause, pods ...*corev1.Pod) cluster.Condition {
	leaving := map[types.UID]bool{}
	for _, pod := range pods {
		leaving[pod.UID] = true
	}
	return func(ctx context.Context, r cluster.Reader) (cluster.Progress, error) {
		left, err := cluster.List[*corev1.Pod](ctx, r, q)
		left = slices.DeleteFunc(left, func(pod *corev1.Pod) bool { return !leaving[pod.UID] })
		p := cluster.Progress{Ready: len(pods) - len(left), Total: len(pods)}
		for _, pod := range left {
			if workload.Terminating(pod) {
				err = cmp.Or(err, awaitEnd(ctx, r, &p, pod))
				continue
			}
			p.Wait(pod.UID, "%s is not evicted yet", cluster.Pods.Ref(pod))
			p.Remove = append(p.Remove, cluster.Removal{Pod: pod, Cause: cause})
		}
		return p, err
	}
}

// awaitEnd waits for a deleted pod, unless it is overdue on a node that is down.
func awaitEnd(ctx context.Context, r cluster.Reader, p *cluster.Progress, pod *corev1.Pod) (err error) {
	marooned := false
	if workload.Overdue(pod) {
		marooned, err = workload.Marooned(ctx, r, pod)
	}
	if marooned {
		p.Warnings = append(p.Warnings, workload.LeftBehind(pod))
	} else {
		p.Wait(pod.UID, "%s", workload.Trouble(pod))
	}
	return err
}
