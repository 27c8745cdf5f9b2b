package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/text"
)

// Scaling says how far the workload is from having the pods that it wants: each one that
// it has gained since the baseline available, and each one that it has given up gone.
func (w *Workload) Scaling(b Baseline) cluster.Progress {
	p := w.progress(b.want(w)+max(0, w.Desired-b.Desired), anyPod)
	if p.Done() {
		p.Add(w.Surplus())
	}
	return p
}

// Surplus waits while the workload has more pods than it wants, terminating ones included.
func (w *Workload) Surplus() (p cluster.Progress) {
	pods := slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return Overdue(pod) && w.marooned[pod.UID] })
	if len(pods) <= w.Desired+w.surge() {
		return p
	}
	for _, pod := range pods {
		if Terminating(pod) {
			p.Wait(pod.UID, "%s", Trouble(pod))
		}
	}
	p.Wait(w.Ref.UID, "%s still has %s, and wants %d", w.Ref, text.Count(len(pods), "pod"), w.Desired)
	return p
}

// surge is how many pods too many a Deployment keeps for a rollout that is under way.
func (w *Workload) surge() int {
	d, isDeployment := w.Object.(*appsv1.Deployment)
	old := func(pod *corev1.Pod) bool { return !Terminating(pod) && !w.current(pod) }
	if !isDeployment || w.Desired == 0 || d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType || !slices.ContainsFunc(w.Pods, old) {
		return 0
	}
	rolling := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	return scaled(intstr.ValueOrDefault(rolling.MaxSurge, intstr.FromString("25%")), w.Desired)
}
