package txn

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A refreshment replaces the pods that came after a step changed settings, and before those were back.
type refreshment struct {
	step string
	// before and after hold the same workloads at those two times.
	before, after []workload.Baseline
	self          func(*corev1.Pod) bool
}

func (u *undo) refreshment(entry *ledger.Entry) refreshment {
	r := refreshment{step: entry.Key, self: func(pod *corev1.Pod) bool { return pod.UID == u.txn.settings.OwnPod }}
	first := ledger.Baselines(u.since(entry))
	for _, after := range u.txn.Ledger.Step(refresherOf(entry)).Baselines {
		if i := slices.IndexFunc(first, func(b workload.Baseline) bool { return b.Workload.Key() == after.Workload.Key() }); i >= 0 {
			r.before, r.after = append(r.before, first[i]), append(r.after, after)
		}
	}
	return r
}

// stale returns those of a workload's pods that have the run's values.
func (r refreshment) stale(w *workload.Workload, i int) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool {
		return r.before[i].Had(pod) || !r.after[i].Had(pod) || r.self(pod) || r.before[i].Finite
	})
}

func (r refreshment) nonePending(ctx context.Context, from cluster.Reader) (p cluster.Progress, _ error) {
	workloads, err := workload.Revisit(ctx, from, r.before)
	for i, w := range workloads {
		if len(r.stale(w, i)) > 0 {
			p.Wait(w.Ref.UID, "%s has pods with the run's values", w.Ref)
		}
	}
	return p, err
}

// carryOut evicts the broken pods at once, and the others one at a time, each available before the next.
func (r refreshment) carryOut(ctx context.Context, l *loop) error {
	var staged error
	fewest := math.MaxInt
	err := l.Await(ctx, func(ctx context.Context, from cluster.Reader) (p cluster.Progress, _ error) {
		workloads, err := workload.Revisit(ctx, from, r.before)
		staged = nil
		for i, w := range workloads {
			stale := r.stale(w, i)
			if len(stale) > 0 && w.Staged() {
				staged = fmt.Errorf("%s has a template that its pods are not of yet, and replacing them would roll that out", w.Ref)
				continue
			}
			p.Add(replacing(w, r.before[i], stale))
		}
		if left := len(p.Waiting); left < fewest {
			fewest = left
			l.clock.restart() // a large workload is no fault
		}
		return p, err
	})
	return cmp.Or(err, staged)
}

func replacing(w *workload.Workload, b workload.Baseline, stale []*corev1.Pod) cluster.Progress {
	p := w.Replenishment(b)
	rested := p.Done() && !slices.ContainsFunc(w.Pods, workload.Terminating) && len(w.Pods) >= w.Desired
	if len(stale) == 0 && w.Stalled() {
		return cluster.Progress{} // an earlier step may be what keeps the last one out
	}
	for _, pod := range stale {
		p.Wait(pod.UID, "%s still has the run's values", cluster.Pods.Ref(pod))
		if !workload.Terminating(pod) && (!workload.Ready(pod) || rested && p.Remove == nil) {
			p.Remove = append(p.Remove, cluster.Removal{Pod: pod, Cause: cluster.ByRestart})
		}
	}
	return p
}

func (r refreshment) leftovers(ctx context.Context, from cluster.Source, failure error) (all []journal.Leftover) {
	workloads, err := workload.Revisit(ctx, from, r.before)
	for i, b := range r.before {
		pods := "its pods may"
		if err == nil {
			stale := r.stale(workloads[i], i)
			if len(stale) == 0 {
				continue
			}
			pods = text.Count(len(stale), "pod") + " may"
		}
		all = append(all, journal.Leftover{
			Object: b.Workload, Reason: fmt.Sprintf("%s still run with the values of step %s: %v", pods, r.step, failure),
			Remedy: "replace them when that is safe, and roll back again",
		})
	}
	return all
}
