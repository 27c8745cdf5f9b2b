package workload

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/text"
)

// Rollout says how far the workload is from having all its pods of its template
// and Ready, and no others.
func (w *Workload) Rollout() cluster.Progress {
	return w.progress(w.Desired, func(*corev1.Pod) bool { return false })
}

// progress waits for want Ready pods, and for every pod that is old or leaving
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
		outdated := (!w.current(pod) || w.evicted[pod.UID]) && !excused(pod)
		switch {
		case Terminating(pod) && !excused(pod):
			p.Wait(pod.UID, "%s", Trouble(pod))
		case outdated && Ready(pod):
			old = append(old, pod.Name)
		case outdated:
			p.Wait(pod.UID, "%s (it is of an older template)", Trouble(pod))
		case Ready(pod):
			p.Ready++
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

// Held fails if the workload has old pods that its controller will not replace.
// Evicting gets past OnDelete, but past nothing else.
func (w *Workload) Held(evicting bool) error {
	if w.unseen || evicting && w.onDelete {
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

// A Baseline is a workload as it was before a step.
type Baseline struct {
	Workload  cluster.Ref          `json:"workload"`
	Placement *placement.Placement `json:"placement,omitempty"`
	Desired   int                  `json:"desired"`
	Ready     int                  `json:"ready"`
	// Stale counts pods that were not of the workload's template.
	Stale int   `json:"stale,omitempty"`
	Pods  []Pod `json:"pods,omitempty"`
}

// A Pod is where one pod was.
type Pod struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid,omitempty"`
	Node string    `json:"node,omitempty"`
}

// Baseline returns the workload as it is now.
func (w *Workload) Baseline() Baseline {
	b := Baseline{Workload: w.Ref, Placement: new(w.Placement()), Desired: w.Desired}
	for _, pod := range w.Pods {
		b.Pods = append(b.Pods, Pod{Name: pod.Name, UID: pod.UID, Node: pod.Spec.NodeName})
		if Ready(pod) {
			b.Ready++
		}
		if !w.current(pod) {
			b.Stale++
		}
	}
	return b
}

// Had reports whether the pod was there at the baseline.
func (b Baseline) Had(pod *corev1.Pod) bool {
	return slices.ContainsFunc(b.Pods, func(p Pod) bool { return p.UID == pod.UID })
}

// want is how many pods must be Ready: what was broken then need not heal.
func (b Baseline) want(w *Workload) int { return max(0, w.Desired-max(0, b.Desired-b.Ready)) }

// Recovery says how far the workload is from being as healthy as at baseline.
func (w *Workload) Recovery(b Baseline) cluster.Progress {
	if w.Object == nil {
		return cluster.Progress{}
	}
	return w.progress(b.want(w), func(*corev1.Pod) bool { return true })
}

// Restoration is Recovery, and also waits for the pods of a template that has
// been taken back to be gone.
func (w *Workload) Restoration(b Baseline) cluster.Progress {
	if w.Object == nil {
		return cluster.Progress{}
	}
	return w.progress(b.want(w), func(pod *corev1.Pod) bool { return w.predates(b, pod) })
}

// predates reports whether a pod is none of the run's doing: it was there at
// the baseline, or stands in for one that was old even then.
func (w *Workload) predates(b Baseline, pod *corev1.Pod) bool {
	return b.Had(pod) || b.Stale > 0 && !w.onDelete && Ready(pod)
}

// Stalled reports whether the workload can get no further until the cluster
// changes: a pod has no node, and nothing is on its way in or out.
func (w *Workload) Stalled() bool {
	return !w.unseen &&
		slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return w.current(pod) && Unschedulable(pod) }) &&
		!slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return !Ready(pod) && !Unschedulable(pod) || Terminating(pod) })
}
