package model

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/workload"
)

// strandedPods finds what runs today, but would have no node the next time.
func strandedPods() Model {
	return Model{Review: func(ctx context.Context, w *World, changed Changes) {
		if !w.Scheduler.started() {
			return
		}
		reviewRunning(ctx, w, changed.Of(cluster.Nodes))
		for _, g := range w.groups.concerned() {
			if g.atBegin != nil && g.untried {
				reviewUntried(ctx, w, g)
			}
		}
	}}
}

// reviewRunning finds running pods that a node no longer lets on, and that have
// nowhere else to go.
func reviewRunning(ctx context.Context, w *World, nodes Changes) {
	seen := map[*group]bool{}
	for _, c := range nodes {
		was, is := c.nodes()
		if was == nil || is == nil {
			continue
		}
		for _, pod := range w.Store.PodsOn(is.Name) {
			if workload.Daemon(pod) || workload.Mirror(pod) || allows(&pod.Spec, is) || !allows(&pod.Spec, was) {
				continue
			}
			g := w.groups.of(ctx, pod)
			if !seen[g] && !w.Scheduler.fitsWithout(ctx, pod) {
				cause := fmt.Sprintf("%s keeps running on %s, but could not be placed again. %s", cluster.Pods.Ref(pod), is.Name, schedule.Summary(w.Scheduler.fit(ctx, pod).Explain()))
				w.Report.Find(journal.Stranded, g.ref, cause, "change its placement first, or keep a node that it fits", is.Name)
			}
			seen[g] = true
		}
	}
}

// reviewUntried tries a new template from which no pod has been made yet.
func reviewUntried(ctx context.Context, w *World, g *group) {
	object := store.Get[metav1.Object](w.Store, g.ref.Resource, g.ref.Namespace, g.ref.Name)
	if object == nil || g.ref.Resource == cluster.DaemonSets {
		return
	}
	pod := w.Pods.draft(ctx, g, templateOf(object), object, g.ref.Resource)
	if err := w.Admit(ctx, pod); err != nil {
		w.Report.Find(journal.Stranded, g.ref, "its next pod would be refused at admission: "+err.Error(), "make its placement agree with its namespace's")
	} else if len(w.Scheduler.eligibleFor(pod).names) == 0 {
		w.Report.Find(journal.Stranded, g.ref, "its next pod would have no node. "+schedule.Summary(w.Scheduler.fit(ctx, pod).Explain()), "check its placement against the nodes")
	}
}
