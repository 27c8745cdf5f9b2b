package model

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// taintEviction deletes the pods that do not tolerate a new NoExecute taint, and
// those of a node that is deleted.
func taintEviction() Model {
	t := &taintManager{timers: map[types.UID]timer{}}
	return Model{Reconcile: t.reconcile, Elapse: t.elapse}
}

type taintManager struct {
	// timers holds the pods that tolerate a taint only for a while.
	timers map[types.UID]timer
}

type timer struct {
	node, step string
	left       time.Duration
}

func (t *taintManager) reconcile(ctx context.Context, w *World, changed Changes) {
	nodes := changed.Of(cluster.Nodes)
	if len(nodes) == 0 || !w.Scheduler.start(ctx) {
		return
	}
	var victims []*corev1.Pod
	var cleared []string
	var forceful []corev1.Taint
	for _, c := range nodes {
		was, is := c.nodes()
		var added []corev1.Taint
		if was != nil && is != nil {
			added = schedule.NewlyEvicting(was.Spec.Taints, is.Spec.Taints)
		}
		if is != nil && added == nil {
			continue
		}
		cleared, forceful = append(cleared, c.Ref.Name), added
		for _, pod := range w.Store.PodsOn(c.Ref.Name) {
			switch evicted, after := schedule.Eviction(pod, added); {
			case workload.Mirror(pod):
			case is == nil || evicted && after == 0:
				victims = append(victims, pod)
			case evicted:
				t.timers[pod.UID] = timer{c.Ref.Name, w.Report.Step, after}
			}
		}
	}
	deleteForTaint(ctx, w, victims)
	picks := func(pod *corev1.Pod) bool {
		evicted, _ := schedule.Eviction(pod, forceful)
		return evicted
	}
	w.Scheduler.Displace(ctx, cluster.Clearing{Nodes: cleared, Picks: picks}, cluster.ByTaint)
}

// deleteForTaint deletes pods all at once, whatever their budgets say.
func deleteForTaint(ctx context.Context, w *World, victims []*corev1.Pod) {
	hit := map[string]bool{}
	for _, pod := range victims {
		hit[pod.Spec.NodeName] = true
	}
	var budgets []*budget
	certain := map[*budget][]string{}
	for _, pod := range victims {
		mayBeSpared := slices.ContainsFunc(w.Scheduler.PossibleNodes(pod), func(node string) bool { return !hit[node] })
		if mayBeSpared || !workload.Ready(pod) {
			continue
		}
		for _, b := range w.Budgets.over(ctx, pod) {
			if certain[b] == nil {
				budgets = append(budgets, b)
			}
			certain[b] = append(certain[b], pod.Name)
		}
	}
	for _, b := range budgets {
		if allowed := max(0, b.healthy-b.needed); len(certain[b]) > allowed {
			w.Report.Find(journal.Budget, b.ref(), fmt.Sprintf("the taint would delete %s at once (%s), and the budget allows %d",
				text.Count(len(certain[b]), "pod"), text.Fold(certain[b], ", "), allowed), "set evict: true on the taint, or give the pods a toleration first")
		}
	}
	for _, pod := range victims {
		w.Pods.take(ctx, pod, DeletedByTaint)
	}
}

func (t *taintManager) elapse(ctx context.Context, w *World, d time.Duration) bool {
	due := map[string][]*corev1.Pod{}
	for uid, timer := range t.timers {
		if timer.left > d {
			timer.left -= d
			t.timers[uid] = timer
			continue
		}
		delete(t.timers, uid)
		if pod, node := w.Store.PodOn(timer.node, uid), w.Scheduler.state.Node(timer.node); pod != nil && node != nil {
			if evicted, _ := schedule.Eviction(pod, node.Spec.Taints); evicted {
				due[timer.step] = append(due[timer.step], pod)
			}
		}
	}
	// What comes of a taint is the fault of the step that added it.
	now := w.Report.Step
	for _, step := range slices.Sorted(maps.Keys(due)) {
		w.Report.Step = step
		cluster.Sort(due[step])
		deleteForTaint(ctx, w, due[step])
		w.Review(ctx)
	}
	w.Report.Step = now
	return len(due) > 0
}
