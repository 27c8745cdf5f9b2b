package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/text"
)

// Available reports whether a pod has been Ready for as long as its workload demands.
func (w *Workload) Available(pod *corev1.Pod) bool {
	return Ready(pod) && (w.minReady == 0 || time.Since(condition(pod, corev1.PodReady).LastTransitionTime.Time) >= w.minReady)
}

// Abandoned reports whether a pod should have ended, and is on a node that will not see to that.
func (w *Workload) Abandoned(pod *corev1.Pod) bool { return Overdue(pod) && w.marooned[pod.UID] }

// Rollout says how far the workload is from having all its pods of its template
// and available, and no others.
func (w *Workload) Rollout() cluster.Progress {
	return w.progress(w.Desired, func(*corev1.Pod) bool { return false })
}

// LetLinger has no wait for the workload be held up by a pod that has been told to end.
func (w *Workload) LetLinger() { w.mayLinger = true }

// progress waits for want available pods, and for every pod that is old or leaving
// to be gone, unless it is excused.
func (w *Workload) progress(want int, excused func(*corev1.Pod) bool) cluster.Progress {
	p := cluster.Progress{Total: want}
	switch {
	case w.Object == nil:
		p.Wait("", "%s does not exist", w.Ref)
		return p
	case w.unseen:
		p.Wait(w.Ref.UID, "%s: its controller has not seen the change yet", w.Ref)
		return p
	}
	var unready cluster.Progress
	var old []string
	quoted := map[string]bool{} // the scheduler's reasons, which are long
	for _, pod := range w.Pods {
		if w.mayLinger && Terminating(pod) {
			continue
		}
		outdated := (!w.current(pod) || w.evicted[pod.UID]) && !excused(pod)
		switch {
		case w.Abandoned(pod):
			p.Warnings = append(p.Warnings, LeftBehind(pod))
		case Terminating(pod) && !excused(pod):
			p.Wait(pod.UID, "%s", Trouble(pod))
		case outdated && Ready(pod):
			old = append(old, pod.Name)
		case outdated:
			p.Wait(pod.UID, "%s (it is of an older template)", Trouble(pod))
		case w.Available(pod):
			p.Ready++
		case Ready(pod):
			unready.Wait(pod.UID, "%s has not been Ready for its minReadySeconds yet", cluster.Pods.Ref(pod))
		case Unschedulable(pod) && quoted[condition(pod, corev1.PodScheduled).Message]:
			unready.Wait(pod.UID, "%s is Pending for the same reason", cluster.Pods.Ref(pod))
		default:
			quoted[condition(pod, corev1.PodScheduled).Message] = true
			unready.Wait(pod.UID, "%s", Trouble(pod))
		}
	}
	if p.Ready < want {
		unready.Add(p)
		p = unready
		if w.trouble != "" {
			p.Wait(w.Ref.UID, "%s: %s", w.Ref, w.trouble)
		}
		if len(w.vacant) > 0 {
			p.Wait(w.Ref.UID, "%s has no pod on %s", w.Ref, text.Fold(w.vacant, ", "))
		}
	}
	if len(old) > 0 {
		p.Wait(w.Ref.UID, "%s still has %s: %s", w.Ref, text.Count(len(old), "old pod"), text.Fold(old, ", "))
	}
	if p.Done() && p.Ready < want {
		p.Wait(w.Ref.UID, "%s has %d of %d pods Ready", w.Ref, p.Ready, want)
	}
	p.Ready = min(p.Ready, want)
	return p
}

// HeldDespiteEviction is Held for a step that evicts old pods, which gets past
// OnDelete but past nothing else.
func (w *Workload) HeldDespiteEviction() error {
	if w.onDelete {
		return nil
	}
	return w.Held()
}

// Held fails if the workload has old pods that its controller will not replace.
func (w *Workload) Held() error {
	if w.unseen {
		return nil
	}
	var pods []string
	why := ""
	for _, pod := range w.Pods {
		if reason := w.held(pod); reason != "" && !w.current(pod) && !Terminating(pod) {
			pods, why = append(pods, pod.Name), reason
		}
	}
	if pods == nil {
		return nil
	}
	return fmt.Errorf("%s will not replace %s by itself: %s", w.Ref, strings.Join(pods, ", "), why)
}

// Stalled reports whether the workload can get no further until the cluster
// changes: a pod has no node or is refused, and nothing is on its way in or out.
func (w *Workload) Stalled() bool { return w.stalledWith(0) }

// stalledWith is Stalled for a workload with that many pods that may never be Ready.
func (w *Workload) stalledWith(broken int) bool {
	starting := slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return Ready(pod) || Unschedulable(pod) })
	if w.unseen || len(starting) > broken || slices.ContainsFunc(w.Pods, Terminating) {
		return false
	}
	return w.trouble != "" || slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return w.current(pod) && Unschedulable(pod) })
}
