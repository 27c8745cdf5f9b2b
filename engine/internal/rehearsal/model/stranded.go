package model

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/workload"
)

// strandedPods finds what runs today, but would have no node the next time.
func strandedPods() Model {
	return Model{Review: func(ctx context.Context, w *World, changed Changes) {
		for _, c := range changed.Of(cluster.CronJobs) {
			reviewCronJob(ctx, w, c)
		}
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
	reviewNextPod(ctx, w, g, w.Pods.draft(ctx, g, templateOf(object), object, g.ref.Resource))
}

// reviewCronJob tries a template whose placement has changed, unless the last one had no node either.
func reviewCronJob(ctx context.Context, w *World, c Change) {
	was, is := jobTemplateOf(c.Was), jobTemplateOf(c.Is)
	if was == nil || is == nil || change.Equal(placement.Of(&was.Spec).Fields(), placement.Of(&is.Spec).Fields()) || !w.Scheduler.start(ctx) {
		return
	}
	g := w.groups.get(c.Ref)
	last := w.Pods.draft(ctx, g, was, c.Was, c.Ref.Resource)
	if w.Admit(ctx, last) == nil && len(w.Scheduler.eligibleFor(last).names) > 0 {
		reviewNextPod(ctx, w, g, w.Pods.draft(ctx, g, is, c.Is, c.Ref.Resource))
	}
}

// jobTemplateOf returns the pod template of a CronJob, or nil.
func jobTemplateOf(object metav1.Object) *corev1.PodTemplateSpec {
	var cronJob batchv1.CronJob
	plain, exists := object.(*cluster.Object)
	if !exists || runtime.DefaultUnstructuredConverter.FromUnstructured(plain.Object, &cronJob) != nil {
		return nil
	}
	return &cronJob.Spec.JobTemplate.Spec.Template
}

func reviewNextPod(ctx context.Context, w *World, g *group, pod *corev1.Pod) {
	if err := w.Admit(ctx, pod); err != nil {
		w.Report.Find(journal.Stranded, g.ref, "its next pod would be refused at admission: "+err.Error(), "make its placement agree with its namespace's")
	} else if len(w.Scheduler.eligibleFor(pod).names) == 0 {
		w.Report.Find(journal.Stranded, g.ref, "its next pod would have no node. "+schedule.Summary(w.Scheduler.fit(ctx, pod).Explain()), "check its placement against the nodes")
	}
}
