package workload

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// schedulerBackoff is a little over the longest that the scheduler leaves a pod
// untried. An old pod's replacement that wins its place back is left that long,
// so that the next time the waiting pod is first in line.
const schedulerBackoff = 12 * time.Second

// A Freer gets stuck rollouts going again, one pod at a time. It remembers what
// it has asked for, so one serves a whole wait.
type Freer struct {
	// Baselines, if set, spare the pods that were there before the run.
	Baselines map[cluster.Key]Baseline

	asked map[types.UID]ask // by workload
}

type ask struct {
	victim, waiter types.UID
	at             time.Time
}

// Next returns the pod whose removal would let the rollout go on, if there is one.
func (f *Freer) Next(ctx context.Context, r cluster.Reader, w *Workload) ([]cluster.Removal, error) {
	if w.Object == nil || w.unseen || slices.ContainsFunc(w.Pods, Terminating) {
		return nil, nil
	}
	var old, waiting []*corev1.Pod
	starting := len(w.Pods) < w.Desired && w.onDelete
	for _, pod := range w.Pods {
		baseline, known := f.Baselines[w.Ref.Key()]
		switch {
		case w.current(pod) && Unschedulable(pod):
			waiting = append(waiting, pod)
		case w.current(pod):
			starting = starting || !Ready(pod)
		case known && w.predates(baseline, pod), !w.onDelete && w.held(pod) != "":
		case w.Ref.Resource == cluster.StatefulSets && !Ready(pod):
			return []cluster.Removal{{Pod: pod, Cause: cluster.ByStuck}}, nil
		case !Ready(pod) && w.onDelete:
			return []cluster.Removal{{Pod: pod, Cause: cluster.ByRestart}}, nil
		case pod.Spec.NodeName != "":
			old = append(old, pod)
		}
	}
	switch {
	case starting || len(old) == 0:
		return nil, nil
	case len(waiting) > 0:
		return f.unblock(ctx, r, w, old, waiting[0])
	case w.onDelete:
		return []cluster.Removal{{Pod: old[len(old)-1], Cause: cluster.ByRestart}}, nil
	}
	return nil, nil
}

// unblock finds an old pod in whose place the waiter would fit. If the waiter is
// kept out by anything else, evicting would only add an outage.
func (f *Freer) unblock(ctx context.Context, r cluster.Reader, w *Workload, old []*corev1.Pod, waiter *corev1.Pod) ([]cluster.Removal, error) {
	last := f.asked[w.Ref.UID]
	if i := slices.IndexFunc(old, func(pod *corev1.Pod) bool { return pod.UID == last.victim }); i >= 0 {
		old = old[i : i+1] // its budget has not let it go yet
	} else if last.waiter == waiter.UID && time.Since(last.at) < schedulerBackoff {
		return nil, nil
	}
	// The last Ready pod of several stays, while a replacement may yet come up.
	ready := slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return !Ready(pod) })
	if w.Desired > 1 && len(ready) == 1 && slices.Contains(old, ready[0]) {
		old = slices.DeleteFunc(old, Ready)
	}
	state, pods, err := neighbourhood(ctx, r, w, old)
	if err != nil {
		return nil, err
	}
	for _, victim := range old {
		node := state.Node(victim.Spec.NodeName)
		if node == nil || state.Fit(waiter).Fits(node) {
			continue // the victim is not what keeps it out
		}
		state.RemovePod(pods[victim.UID])
		fits := state.Fit(waiter).Fits(node)
		state.AddPod(pods[victim.UID])
		if fits {
			if f.asked == nil {
				f.asked = map[types.UID]ask{}
			}
			f.asked[w.Ref.UID] = ask{victim: victim.UID, waiter: waiter.UID, at: time.Now()}
			return []cluster.Removal{{Pod: victim, Cause: cluster.ByDeadlock}}, nil
		}
	}
	return nil, nil
}

// neighbourhood returns the nodes with the workload's pods, and with all that is
// on the old pods' nodes.
func neighbourhood(ctx context.Context, r cluster.Reader, w *Workload, old []*corev1.Pod) (*schedule.State, map[types.UID]*corev1.Pod, error) {
	names := []string{}
	for _, pod := range old {
		names = append(names, pod.Spec.NodeName)
	}
	slices.Sort(names)
	nodes, err := cluster.List[*corev1.Node](ctx, r, cluster.Query{Resource: cluster.Nodes})
	if err != nil {
		return nil, nil, err
	}
	neighbours, err := cluster.List[*corev1.Pod](ctx, r, cluster.Query{Resource: cluster.Pods, Nodes: slices.Compact(names)})
	if err != nil {
		return nil, nil, err
	}
	state, pods := schedule.NewState(), map[types.UID]*corev1.Pod{}
	for _, node := range nodes {
		state.SetNode(node)
	}
	for _, pod := range slices.Concat(w.Pods, neighbours) {
		if pods[pod.UID] == nil && pod.Spec.NodeName != "" {
			pods[pod.UID] = pod
			state.AddPod(pod)
		}
	}
	return state, pods, nil
}

// Biding reports whether the freer is only waiting for its turn to try again.
func (f *Freer) Biding(w *Workload) bool {
	last := f.asked[w.Ref.UID]
	return time.Since(last.at) < schedulerBackoff &&
		slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.UID == last.waiter && Unschedulable(pod) })
}
