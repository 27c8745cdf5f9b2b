package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A Standard is what a run owes a workload that it has touched.
type Standard struct {
	Baseline
	// MayPend is set if the user has accepted that pods find no node.
	MayPend bool
	// Awaited is set if the run has orphaned the workload's pods for its successor to adopt.
	Awaited bool
}

// excuses reports whether all that the workload lacks has been accepted.
func (s Standard) excuses(w *Workload) bool {
	return s.MayPend && w.stalledWith(max(0, s.Desired-s.Ready))
}

// Harm says how far the workload is from being as available as at its baseline.
func (w *Workload) Harm(s Standard) (p cluster.Progress) {
	if w.Object == nil && s.Awaited {
		p.WaitForOthers("", "%s has not been created again, so its pods have no controller", w.Ref)
		return p
	}
	if w.Object == nil || s.want(w) == 0 || s.excuses(w) {
		return cluster.Progress{}
	}
	return w.Recovery(s.Baseline)
}

// Threat is Harm, and also waits for a rollout that may yet take the workload below its
// baseline. Its Ready then counts the pods that have rolled out.
func (w *Workload) Threat(s Standard) cluster.Progress {
	harm := w.Harm(s)
	want := s.want(w)
	replaceable := func(pod *corev1.Pod) bool { return !Terminating(pod) && !w.current(pod) && w.held(pod) == "" }
	safe := want == 0 || w.Desired-w.tolerated >= want || s.excuses(w)
	if safe || !slices.ContainsFunc(w.Pods, replaceable) {
		return harm
	}
	return w.Rollout()
}
