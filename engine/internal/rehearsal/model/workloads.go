package model

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A pass is one controller's look at one workload. It goes as far as the real
// controller would, given that a pod which gets a node becomes Ready.
type pass struct {
	world    *World
	group    *group
	workload *workload.Workload
	// pods are the workload's, as the pass leaves them.
	pods []*corev1.Pod
	// obstacle is what the pass ended at, or nil.
	obstacle *Obstacle
}

// A controller makes a pass, and returns the workload as it has seen it, typed, with
// the status that readers of the whole object get.
type controller[T metav1.Object] func(ctx context.Context, p *pass, object T) (seen T, status map[string]any)

// reconcileEach has a controller look at each workload of a resource that has changed.
func reconcileEach[T metav1.Object](resource cluster.Resource, control controller[T]) func(context.Context, *World, Changes) {
	return func(ctx context.Context, w *World, changed Changes) {
		for _, found := range survey(ctx, w, changed.Of(resource)) {
			object, exists := found.Object.(T)
			if !exists {
				continue
			}
			p := newPass(w, found)
			seen, status := control(ctx, p, object)
			p.group.ready = p.count(workload.Ready)
			w.groups.obstruct(p.group, p.obstacle)
			status["observedGeneration"] = seen.GetGeneration()
			w.Store.Put(found.Ref, seen)
			w.Store.SetStatus(found.Ref, status)
		}
	}
}

// survey reads the changed workloads with their pods, or distrusts them.
func survey(ctx context.Context, w *World, changed Changes) []*workload.Workload {
	var refs []cluster.Ref
	for _, c := range changed {
		if deleted := c.Was != nil && c.Is == nil; !deleted {
			refs = append(refs, c.Ref)
		}
	}
	if len(refs) == 0 {
		return nil
	}
	able := w.Scheduler.start(ctx)
	workloads, err := workload.Survey(ctx, w.Store, refs)
	if w.Report.tolerate(err, "what becomes of workloads' pods") && able {
		return workloads
	}
	for _, ref := range refs {
		w.Doubts.Distrust(ctx, ref, unreadable)
	}
	return nil
}

func newPass(w *World, found *workload.Workload) *pass {
	g := w.groups.get(found.Ref)
	for _, pod := range found.Pods {
		if store.Imagined(pod.UID) {
			continue
		}
		g.sibling = cmp.Or(g.sibling, pod)
		if pod.Spec.NodeName == "" && !g.counted {
			g.wasPending++
		}
		g.count(w, pod)
	}
	g.counted = true
	return &pass{world: w, group: g, workload: found, pods: slices.Clone(found.Pods)}
}

func (p *pass) count(matches func(*corev1.Pod) bool) (n int) {
	for _, pod := range p.pods {
		if matches(pod) {
			n++
		}
	}
	return n
}

func (p *pass) draft(ctx context.Context, template *corev1.PodTemplateSpec, owner metav1.Object, of cluster.Resource) *corev1.Pod {
	return p.world.Pods.draft(ctx, p.group, template, owner, of)
}

// add makes a pod, unless it meets an obstacle.
func (p *pass) add(ctx context.Context, pod *corev1.Pod) bool {
	if obstacle := p.world.clear(ctx, pod); obstacle != nil {
		p.obstacle = obstacle
		return false
	}
	p.pods = append(p.pods, p.world.Pods.launch(ctx, p.group, pod))
	return true
}

func (p *pass) remove(pod *corev1.Pod) {
	p.pods = slices.DeleteFunc(p.pods, func(other *corev1.Pod) bool { return other == pod })
	p.world.Pods.end(p.group, pod, Retired)
}

// retry gives the pods that are waiting the room that others have left.
func (p *pass) retry(ctx context.Context) {
	for i, pod := range p.pods {
		if pod.Spec.NodeName != "" || !store.Imagined(pod.UID) {
			continue
		}
		p.pods[i] = p.world.Scheduler.place(ctx, p.group, pod)
		if p.pods[i].Spec.NodeName == "" {
			return
		}
	}
}

// worstFirst orders pods as a ReplicaSet gives them up.
func worstFirst(a, b *corev1.Pod) int {
	rank := func(pod *corev1.Pod) int {
		if workload.Ready(pod) {
			return 2
		}
		return min(len(pod.Spec.NodeName), 1)
	}
	return rank(a) - rank(b)
}

// status returns the counts that every workload with replicas reports.
func (p *pass) status(current func(*corev1.Pod) bool) map[string]any {
	ready := int64(p.count(workload.Ready))
	status := map[string]any{"replicas": int64(len(p.pods)), "updatedReplicas": int64(p.count(current)), "readyReplicas": ready, "availableReplicas": ready}
	maps.DeleteFunc(status, func(_ string, n any) bool { return n == int64(0) })
	return status
}
