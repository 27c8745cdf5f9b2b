package schedule

import (
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// FenceKey is that of the taint which keeps new pods off a node while a step clears it.
const FenceKey = "runbook.dev/fence"

var (
	cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	hardEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute}
)

// Tolerates reports whether any of the tolerations matches the taint.
func Tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return firstMatch(tolerations, &taint) != nil
}

func firstMatch(tolerations []corev1.Toleration, taint *corev1.Taint) *corev1.Toleration {
	// A cluster stores the operators Lt and Gt only if it honours them.
	const comparisonOperators = true
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(klog.Logger{}, taint, comparisonOperators) {
			return &tolerations[i]
		}
	}
	return nil
}

// Untolerated returns the taints of the given effects that no toleration matches.
// Without effects it takes the two that keep a pod off: NoSchedule and NoExecute.
func Untolerated(tolerations []corev1.Toleration, taints []corev1.Taint, effects ...corev1.TaintEffect) []corev1.Taint {
	if len(effects) == 0 {
		effects = hardEffects
	}
	var untolerated []corev1.Taint
	for _, taint := range taints {
		if slices.Contains(effects, taint.Effect) && !Tolerates(tolerations, taint) {
			untolerated = append(untolerated, taint)
		}
	}
	return untolerated
}

// Eviction reports whether the taint eviction controller deletes the pod from a
// node with these taints, and how long it waits first. For each NoExecute taint
// only the first toleration that matches counts, even if a later one lasts longer.
func Eviction(pod *corev1.Pod, taints []corev1.Taint) (evicted bool, after time.Duration) {
	const longest = int64(math.MaxInt64 / time.Second)
	for i := range taints {
		if taints[i].Effect != corev1.TaintEffectNoExecute {
			continue
		}
		toleration := firstMatch(pod.Spec.Tolerations, &taints[i])
		if toleration == nil {
			return true, 0
		}
		if toleration.TolerationSeconds == nil {
			continue
		}
		stay := time.Duration(min(max(*toleration.TolerationSeconds, 0), longest)) * time.Second
		if !evicted || stay < after {
			evicted, after = true, stay
		}
	}
	return evicted, after
}

// NewlyEvicting returns the NoExecute taints of after that before does not have.
func NewlyEvicting(before, after []corev1.Taint) (added []corev1.Taint) {
	for _, taint := range after {
		had := slices.ContainsFunc(before, func(t corev1.Taint) bool { return t.MatchTaint(&taint) && t.Value == taint.Value })
		if taint.Effect == corev1.TaintEffectNoExecute && !had {
			added = append(added, taint)
		}
	}
	return added
}

// DaemonTolerations returns the tolerations of a DaemonSet's pods: the
// template's, and those that the controller adds. The spec is left as it is.
func DaemonTolerations(spec *corev1.PodSpec) []corev1.Toleration {
	tolerations := slices.Clone(spec.Tolerations)
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			added, replaced := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}, false
			for i := range tolerations {
				if added.MatchToleration(&tolerations[i]) {
					tolerations[i], replaced = added, true // which drops its tolerationSeconds
				}
			}
			if !replaced {
				tolerations = append(tolerations, added)
			}
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return tolerations
}

// DaemonOn reports whether the DaemonSet controller creates a pod of this
// template for the node, and whether it leaves one that is already there.
func DaemonOn(spec *corev1.PodSpec, node *corev1.Node) (shouldRun, mayStay bool) {
	if spec.NodeName != "" && spec.NodeName != node.Name || !Selects(spec, node) {
		return false, false
	}
	if len(node.Spec.Taints) == 0 {
		return true, true
	}
	untolerated := Untolerated(DaemonTolerations(spec), node.Spec.Taints)
	evicts := func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }
	return len(untolerated) == 0, !slices.ContainsFunc(untolerated, evicts)
}

func taintRemedy(taint corev1.Taint) string {
	switch taint.Key {
	case FenceKey:
		return "give the pod another node, or have it tolerate the NoExecute taint that is to come; the fence is only there until then"
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure:
		return "repair the node; Kubernetes removes this taint once it is healthy"
	}
	match := "operator: Exists"
	if taint.Value != "" {
		match = fmt.Sprintf("value: %q", taint.Value)
	}
	return fmt.Sprintf("add the toleration {key: %s, %s, effect: %s}", taint.Key, match, taint.Effect)
}
