package model

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/workload"
)

// eligibleFor returns the nodes that a pod's selectors and tolerations allow.
func (s *Scheduler) eligibleFor(pod *corev1.Pod) *nodeSet {
	if node := workload.DaemonNode(pod); pod.Spec.NodeName == "" && node != "" && workload.Daemon(pod) {
		return &nodeSet{names: []string{node}}
	}
	signature := placementOf(pod)
	if s.eligible[signature] == nil {
		set := &nodeSet{}
		for _, node := range s.state.Nodes() {
			cordoned := node.Spec.Unschedulable && !schedule.Tolerates(pod.Spec.Tolerations, cordonTaint)
			if !cordoned && allows(&pod.Spec, node) {
				set.names = append(set.names, node.Name)
				if workload.Down(node) {
					set.down = node.Name
				}
			}
		}
		s.eligible[signature] = set
	}
	return s.eligible[signature]
}

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// allows reports whether a node's labels and taints let a pod on.
func allows(spec *corev1.PodSpec, node *corev1.Node) bool {
	return len(schedule.Untolerated(spec.Tolerations, node.Spec.Taints)) == 0 && schedule.Selects(spec, node)
}

// firstFit returns a node among the eligible that the pod fits, or "".
func (s *Scheduler) firstFit(fit *schedule.Fit, eligible *nodeSet, except string) string {
	fits := func(name string) bool {
		node := s.state.Node(name)
		return name != except && node != nil && fit.Fits(node)
	}
	if name := s.toRefill(); eligible.has(name) && fits(name) {
		return name
	}
	for range eligible.names {
		s.cursor++
		if name := eligible.names[s.cursor%len(eligible.names)]; fits(name) {
			return name
		}
	}
	return ""
}

// toRefill returns the latest of the reopened nodes that is still short of pods, or "".
func (s *Scheduler) toRefill() string {
	for i, name := range slices.Backward(s.reopened) {
		if s.state.Sparse(name) {
			return name
		}
		s.reopened = s.reopened[:i]
	}
	return ""
}

// openTo returns the nodes that a pod fits now.
func (s *Scheduler) openTo(ctx context.Context, pod *corev1.Pod) []string {
	if pod.Spec.NodeName != "" {
		return []string{pod.Spec.NodeName}
	}
	fit := s.fit(ctx, pod)
	return slices.DeleteFunc(slices.Clone(s.eligibleFor(pod).names), func(name string) bool { return !fit.Fits(s.state.Node(name)) })
}

// fitsWithout reports whether a pod would fit somewhere if those others left.
func (s *Scheduler) fitsWithout(ctx context.Context, pod *corev1.Pod, others ...*corev1.Pod) bool {
	for _, other := range others {
		s.state.RemovePod(other)
		defer s.state.AddPod(other)
	}
	return s.firstFit(s.fit(ctx, pod), s.eligibleFor(pod), "") != ""
}

// makeRoom moves another group's new pod to one of its other nodes, if the pod
// then fits. The first choice of node was arbitrary, and must not decide anything.
func (s *Scheduler) makeRoom(ctx context.Context, g *group, pod *corev1.Pod, eligible *nodeSet) string {
	const tries = 200
	tried := 0
	for _, name := range eligible.names[:min(len(eligible.names), tries)] {
		for _, other := range s.world.Store.PodsOn(name) {
			if !s.HasChoice(other.UID) || tried >= tries || s.world.groups.of(ctx, other) == g {
				continue
			}
			tried++
			s.state.RemovePod(other)
			helps := s.state.Fit(pod).Fits(s.state.Node(name))
			s.state.AddPod(other)
			elsewhere := s.firstFit(s.state.Fit(other), s.possible.of(other.UID), name)
			if !helps || elsewhere == "" {
				continue
			}
			s.world.Pods.bind(other, elsewhere)
			if s.state.Fit(pod).Fits(s.state.Node(name)) {
				return name
			}
		}
	}
	return ""
}

// narrow drops the nodes that are closed to a pod however the scheduler has
// chosen so far. It may keep too many, never too few.
func (s *Scheduler) narrow(fit *schedule.Fit, eligible *nodeSet, pod *corev1.Pod) *nodeSet {
	hasClaims := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	if n := len(eligible.names); n == 1 || n > 500 || n > 50 && !hasClaims {
		return eligible
	}
	open := slices.DeleteFunc(slices.Clone(eligible.names), func(name string) bool {
		return slices.ContainsFunc(fit.On(s.state.Node(name)), func(reason schedule.Reason) bool {
			lacksRoom := reason.Rule == schedule.RuleResources || reason.Rule == schedule.RulePodCount || reason.Rule == schedule.RuleHostPort
			return reason.Rule == schedule.RuleVolume || lacksRoom && !s.inFlux(name, pod)
		})
	})
	if len(open) == len(eligible.names) {
		return eligible
	}
	return &nodeSet{names: open}
}

// inFlux reports whether a node has a pod that may be elsewhere, or is leaving.
func (s *Scheduler) inFlux(node string, pod *corev1.Pod) bool {
	return s.world.Store.AnyPodOn(node, func(other *corev1.Pod) bool {
		sameFamily := other.Namespace == pod.Namespace && len(other.Spec.Containers) > 0 && other.Spec.Containers[0].Name == pod.Spec.Containers[0].Name
		return s.possible.of(other.UID) != nil || sameFamily
	})
}
