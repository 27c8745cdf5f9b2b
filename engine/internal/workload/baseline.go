package workload

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
)

// A Baseline is a workload as it was before a step.
type Baseline struct {
	Workload  cluster.Ref          `json:"workload"`
	Placement *placement.Placement `json:"placement,omitempty"`
	Desired   int                  `json:"desired"`
	Ready     int                  `json:"ready"`
	// Stale counts pods that were not of the workload's template.
	Stale int   `json:"stale,omitempty"`
	Pods  []Pod `json:"pods,omitempty"`
	// Generation is that of the workload's spec.
	Generation int64 `json:"generation,omitempty"`
	// Finite is set if its pods are meant to end.
	Finite bool `json:"finite,omitempty"`
}

// A Pod is where one pod was.
type Pod struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid,omitempty"`
	Node string    `json:"node,omitempty"`
	// Unavailable is set if it does not count towards Ready.
	Unavailable bool `json:"unavailable,omitempty"`
}

// Baseline returns the workload as it is now.
func (w *Workload) Baseline() Baseline {
	b := Baseline{Workload: w.Ref, Placement: new(w.Placement()), Desired: w.Desired}
	if w.Object != nil {
		b.Generation = w.Object.GetGeneration()
	}
	b.Pods = slices.Grow(b.Pods, len(w.Pods))
	for _, pod := range w.Pods {
		b.Finite = b.Finite || pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
		b.Pods = append(b.Pods, Pod{Name: pod.Name, UID: pod.UID, Node: pod.Spec.NodeName, Unavailable: !w.Available(pod)})
		if w.Available(pod) {
			b.Ready++
		}
		if !w.current(pod) {
			b.Stale++
		}
	}
	return b
}

// Edited reports whether the workload's spec has changed since the baseline.
func (w *Workload) Edited(b Baseline) bool {
	return w.Object == nil || w.Object.GetGeneration() != b.Generation
}

// Had reports whether the pod was there at the baseline.
func (b Baseline) Had(pod *corev1.Pod) bool {
	return slices.ContainsFunc(b.Pods, func(p Pod) bool { return p.UID == pod.UID })
}

// Recovery says how far the workload is from being as healthy as at baseline.
func (w *Workload) Recovery(b Baseline) cluster.Progress {
	if w.Object == nil {
		return cluster.Progress{}
	}
	return w.progress(b.want(w), anyPod)
}

// Restoration is Recovery, and also waits for the pods of a template that has
// been taken back to be gone.
func (w *Workload) Restoration(b Baseline) cluster.Progress {
	if w.Object == nil {
		return cluster.Progress{}
	}
	lingers := func(pod *corev1.Pod) bool { return !w.predates(b, pod) && w.lingers(b, pod) }
	p := w.progress(b.want(w), func(pod *corev1.Pod) bool { return w.predates(b, pod) || lingers(pod) })
	for _, pod := range w.Pods {
		if lingers(pod) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s, of the template that was taken back, is not Ready, and stays until %s has enough Ready pods", cluster.Pods.Ref(pod), w.Ref))
		}
	}
	return p
}

// KeepPods takes every pod for one of the workload's template. It is for an undo that has not
// changed that template, and so has no business with what somebody else has staged in it.
func (w *Workload) KeepPods() { w.current = anyPod }

// lingers reports whether a pod that serves nothing is old, and kept by a Deployment which
// was short of pods at the baseline and still is. Its rollout then removes none.
func (w *Workload) lingers(b Baseline, pod *corev1.Pod) bool {
	if w.Ref.Resource != cluster.Deployments || b.Ready >= b.Desired || w.current(pod) || Ready(pod) || Terminating(pod) {
		return false
	}
	counting := slices.DeleteFunc(slices.Clone(w.Pods), func(other *corev1.Pod) bool {
		return Terminating(other) || w.current(other) && !w.Available(other)
	})
	return len(counting) <= w.Desired-w.tolerated
}

// predates reports whether a pod is none of the run's doing: it was there at
// the baseline, or stands in for one that was old even then.
func (w *Workload) predates(b Baseline, pod *corev1.Pod) bool {
	return b.Had(pod) || b.Stale > 0 && !w.onDelete && Ready(pod)
}

// Refs returns the workloads of the baselines.
func Refs(baselines []Baseline) []cluster.Ref {
	return cluster.RefsOf(baselines, func(b Baseline) cluster.Ref { return b.Workload })
}

// Revisit surveys the baselines' workloads, and finds out which of the pods that they
// had have been lost with their nodes.
func Revisit(ctx context.Context, s cluster.Source, baselines []Baseline) ([]*Workload, error) {
	workloads, err := Survey(ctx, s, Refs(baselines))
	for i, w := range workloads {
		fallen := func(pod *corev1.Pod) bool { return !Ready(pod) && !Terminating(pod) && baselines[i].hadAvailable(pod) }
		if err := w.noteMarooned(ctx, s, fallen); err != nil {
			return nil, err
		}
	}
	return workloads, err
}

func (b Baseline) hadAvailable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(b.Pods, func(p Pod) bool { return p.UID == pod.UID && !p.Unavailable })
}

// want is how many pods must be available: as many as were, unless the workload has been
// scaled down. What was broken then need not heal, and a node's death is not the run's doing.
func (b Baseline) want(w *Workload) int {
	room := w.Desired
	switch {
	case w.uncounted && (b.Finite || w.Edited(b)):
		return 0 // its pods may be meant to go
	case w.uncounted:
		room = b.Ready
	case !w.interchangeable:
		room -= max(0, b.Desired-b.Ready)
	}
	want := min(b.Ready, room)
	for _, pod := range w.Pods {
		if w.marooned[pod.UID] && !Terminating(pod) {
			want--
		}
	}
	return max(0, want)
}

// Replenishment is Recovery for a workload whose pods are evicted so as to be replaced,
// which is expected of every controller.
func (w *Workload) Replenishment(b Baseline) cluster.Progress {
	if !w.uncounted {
		return w.Recovery(b)
	}
	return w.progress(b.Ready, anyPod)
}

func anyPod(*corev1.Pod) bool { return true }
