package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// pendingPods tries the pods without a node again when there may be one, and
// reports those that are left, and the controllers that have met an obstacle.
func pendingPods() Model {
	p := &pending{reported: map[*group]int{}}
	return Model{
		Reconcile: func(ctx context.Context, w *World, changed Changes) {
			retryPending(ctx, w, changed)
			retryObstructed(ctx, w, changed)
		},
		Stuck:  p.stuck,
		Review: func(ctx context.Context, w *World, _ Changes) { p.review(ctx, w) },
	}
}

type pending struct {
	// reported counts, by group, the pods without a node that have a finding.
	reported map[*group]int
}

func retryPending(ctx context.Context, w *World, changed Changes) {
	// A pod that had no node before the rehearsal needs more than a little room.
	reopened := changed.Has(cluster.Nodes)
	freed := slices.ContainsFunc(changed, func(c Change) bool { return c.End != "" && cluster.NodeOf(c.Was) != "" })
	if !reopened && !freed {
		return
	}
	if !reopened && len(w.Store.PodsOn("")) == 0 || !w.Scheduler.start(ctx) {
		return
	}
	failed := map[*group]bool{}
	for _, pod := range w.Store.PodsOn("") {
		g := w.groups.of(ctx, pod)
		if !reopened && !store.Imagined(pod.UID) || failed[g] && g.ref.Resource == cluster.Deployments {
			continue
		}
		failed[g] = w.Scheduler.place(ctx, g, pod).Spec.NodeName == ""
		if !failed[g] {
			w.stir(g)
		}
	}
}

// waitingByGroup returns the pods without a node.
func waitingByGroup(ctx context.Context, w *World) map[*group][]*corev1.Pod {
	waiting := map[*group][]*corev1.Pod{}
	for _, pod := range w.Store.PodsOn("") {
		g := w.groups.of(ctx, pod)
		waiting[g] = append(waiting[g], pod)
	}
	return waiting
}

// review reports the groups that have more pods without a node than before.
func (p *pending) review(ctx context.Context, w *World) {
	if !w.Scheduler.started() {
		return
	}
	waiting := waitingByGroup(ctx, w)
	for g := range p.reported {
		if len(waiting[g]) == 0 && g.obstacle == nil {
			delete(p.reported, g)
			w.Report.withdraw(g.ref.Key())
		}
	}
	for _, g := range w.groups.concerned() {
		pods := waiting[g]
		fresh := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return store.Imagined(pod.UID) })
		switch {
		case g.obstacle != nil:
			p.reported[g] = max(p.reported[g], 1)
			reportObstacle(w, g)
		case fresh >= 0 && len(pods) > p.reported[g] && worseOff(ctx, w, g, len(pods)):
			p.reported[g] = len(pods)
			reportPending(ctx, w, g, pods[fresh], len(pods)-g.wasPending)
		}
	}
}

// stuck reviews at once, before the step tidies up and the cause is gone.
func (p *pending) stuck(ctx context.Context, w *World, on []types.UID) bool {
	p.review(ctx, w)
	return hopeless(ctx, w, on)
}

// hopeless reports whether one of these pods is sure to get no node, or one of these
// workloads no pod.
func hopeless(ctx context.Context, w *World, on []types.UID) bool {
	waited := map[types.UID]bool{}
	for _, uid := range on {
		waited[uid] = true
	}
	for _, g := range w.groups.all {
		if waited[g.ref.UID] && g.obstacle != nil && !w.Doubts.Has(g.ref.UID) {
			return true
		}
	}
	for g, pods := range waitingByGroup(ctx, w) {
		isWaited := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return waited[pod.UID] && store.Imagined(pod.UID) })
		if isWaited && !w.Doubts.Has(g.ref.UID) && worseOff(ctx, w, g, len(pods)) {
			return true
		}
	}
	return false
}

// Unplaceable reports whether one of these is a new pod that is sure to get no node.
func (w *World) Unplaceable(ctx context.Context, pods []types.UID) bool {
	return len(pods) > 0 && slices.ContainsFunc(w.Store.PodsOn(""), func(pod *corev1.Pod) bool {
		return store.Imagined(pod.UID) && slices.Contains(pods, pod.UID) && !w.Doubts.Has(w.groups.of(ctx, pod).ref.UID)
	})
}

// worseOff reports whether so many pods without a node are more than a group had
// before. A surge pod beside one that was already waiting costs nothing more.
func worseOff(ctx context.Context, w *World, g *group, waiting int) bool {
	if g.wasPending > 0 {
		if d := surveyDeployment(ctx, w, g); d != nil {
			waiting = min(waiting, d.Desired-(len(d.Pods)-waiting))
		}
	}
	return waiting > g.wasPending
}

// surveyDeployment returns a group's workload if that is a Deployment, or nil.
func surveyDeployment(ctx context.Context, w *World, g *group) *workload.Workload {
	if g.ref.Resource != cluster.Deployments {
		return nil
	}
	found, err := workload.Survey(ctx, w.Store, []cluster.Ref{g.ref})
	if err != nil {
		return nil // which was noted when it was reconciled
	}
	return found[0]
}

func reportObstacle(w *World, g *group) {
	price := harmless
	if g.ready < g.wasReady {
		price = harmful
	}
	w.Report.noteCost(g.ref.Key(), price)
	w.Report.Find(g.obstacle.Kind, g.ref, g.obstacle.Cause, g.obstacle.Remedy)
}

func reportPending(ctx context.Context, w *World, g *group, pod *corev1.Pod, n int) {
	fit := w.Scheduler.fit(ctx, pod)
	groups := fit.Explain()
	if len(groups) > 0 && workload.Daemon(pod) {
		node := workload.DaemonNode(pod)
		groups = []schedule.Group{{Nodes: []string{node}, Reasons: fit.On(w.Scheduler.state.Node(node))}}
	}
	cause, remedy := fmt.Sprintf("%s would have no node. %s", text.Count(n, "pod"), schedule.Summary(groups)), "add a node that it fits"
	if len(groups) > 0 && len(groups[0].Reasons) > 0 {
		remedy = groups[0].Reasons[0].Remedy
	}
	if strings.Contains(remedy, "/"+g.ref.Name+"-") {
		remedy = "give it more nodes: its own pods keep each other apart"
	}
	price := harmful
	d := surveyDeployment(ctx, w, g)
	if g.created || d != nil && d.Baseline().Ready >= d.Desired {
		price = harmless
	}
	if d != nil && deadlocked(ctx, w, d, pod) {
		price = harmless
		cause = "its rollout would deadlock: its old pods hold every node that a new one could take. " + schedule.Summary(groups)
		remedy = "add a rollout step with evictStale: true, which evicts the old pods one at a time"
	}
	w.Report.noteCost(g.ref.Key(), price)
	w.Report.Find(journal.Pending, g.ref, cause, remedy)
}

// deadlocked reports whether a new pod would fit, were it not for the old ones.
func deadlocked(ctx context.Context, w *World, d *workload.Workload, pod *corev1.Pod) bool {
	old := slices.DeleteFunc(slices.Clone(d.Pods), func(p *corev1.Pod) bool { return d.IsCurrent(p) || p.Spec.NodeName == "" })
	return len(old) > 0 && w.Scheduler.fitsWithout(ctx, pod, old...)
}
