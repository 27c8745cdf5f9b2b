package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A refreshment replaces the pods that have come since one step, and have the settings of an earlier one.
type refreshment struct {
	setter *ledger.Entry
	// before holds the workloads as the step found them, and after as they were once the settings were back.
	before, after []workload.Baseline
	pause         time.Duration
	self          types.UID
}

// refreshment leaves out the workloads on which another has failed.
func (u *undo) refreshment(setter, replacer *ledger.Entry, failed map[cluster.Key]bool) refreshment {
	r := refreshment{setter: setter, pause: text.ParseDuration(replacer.Care.Pause), self: u.txn.settings.OwnPod}
	for _, after := range u.txn.Ledger.Step(refresherOf(setter)).Baselines {
		key := after.Workload.Key()
		i := slices.IndexFunc(replacer.Baselines, func(b workload.Baseline) bool { return b.Workload.Key() == key })
		if i >= 0 && !failed[key] {
			r.before, r.after = append(r.before, replacer.Baselines[i]), append(r.after, after)
		}
	}
	return r
}

func (r refreshment) giveUp(failed map[cluster.Key]bool) {
	for _, b := range r.before {
		failed[b.Workload.Key()] = true
	}
}

// stale returns those of a workload's pods that have the run's values.
func (r refreshment) stale(w *workload.Workload, i int) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool {
		return r.before[i].Had(pod) || !r.after[i].Had(pod) || pod.UID == r.self || r.before[i].Finite || w.Abandoned(pod)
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

// carryOut goes through the workloads, and on past one that it must leave.
func (r refreshment) carryOut(ctx context.Context, l *loop) error {
	var staged []error
	for i := 0; i < len(r.before); {
		workloads, err := workload.Revisit(ctx, l.step.Reader, r.before[i:i+1])
		if err != nil {
			return err
		}
		w := workloads[0]
		switch stale := r.stale(w, i); {
		case len(stale) == 0:
			i++
		case w.Staged():
			staged = append(staged, fmt.Errorf("%s has a template that its pods are not of yet, and replacing them would roll that out", w.Ref))
			i++
		default:
			if err := r.replaceNext(ctx, l, i, stale); err != nil {
				return err
			}
		}
	}
	return errors.Join(staged...)
}

// replaceNext evicts all the stale pods that are broken, or else one, and waits for the replacements.
func (r refreshment) replaceNext(ctx context.Context, l *loop, i int, stale []*corev1.Pod) error {
	next := slices.DeleteFunc(slices.Clone(stale), workload.Ready)
	if len(next) == 0 {
		next = stale[:1]
	}
	l.clock.restart()
	if r.pause > 0 {
		if err := l.Pause(ctx, r.pause); err != nil {
			return err
		}
	}
	return l.Await(ctx, func(ctx context.Context, from cluster.Reader) (cluster.Progress, error) {
		workloads, err := workload.Revisit(ctx, from, r.before[i:i+1])
		if err != nil {
			return cluster.Progress{}, err
		}
		left := slices.DeleteFunc(slices.Clone(workloads[0].Pods), func(pod *corev1.Pod) bool {
			return workloads[0].Abandoned(pod) || !slices.ContainsFunc(next, func(leaving *corev1.Pod) bool { return leaving.UID == pod.UID })
		})
		return replacing(workloads[0], r.before[i], left), nil
	})
}

// replacing evicts a pod that is Ready only while its workload lacks nothing.
func replacing(w *workload.Workload, b workload.Baseline, stale []*corev1.Pod) cluster.Progress {
	p := w.Replenishment(b)
	ending := func(pod *corev1.Pod) bool { return workload.Terminating(pod) && !w.Abandoned(pod) }
	rested := p.Done() && !slices.ContainsFunc(w.Pods, ending) && len(w.Pods) >= w.Desired
	if len(stale) == 0 && w.Stalled() {
		return cluster.Progress{} // an earlier step may be what keeps the last one out
	}
	for _, pod := range stale {
		p.Wait(pod.UID, "%s still has the run's values", cluster.Pods.Ref(pod))
		if !workload.Terminating(pod) && (!workload.Ready(pod) || rested) {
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
			Object: b.Workload, Reason: fmt.Sprintf("%s still run with the values of step %s: %v", pods, r.setter.Key, failure),
			Remedy: "replace them when that is safe, and roll back again",
		})
	}
	return all
}
