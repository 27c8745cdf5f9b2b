package model

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// nodeTaints keeps the taints that stand for a node's state in step with it, as the node
// lifecycle controller does.
func nodeTaints() Model { return Model{Reconcile: reconcileNodeTaints} }

// stateTaints holds, by key, the condition that a taint stands for.
var stateTaints = map[string]corev1.NodeCondition{
	corev1.TaintNodeNotReady:           {Type: corev1.NodeReady, Status: corev1.ConditionFalse},
	corev1.TaintNodeUnreachable:        {Type: corev1.NodeReady, Status: corev1.ConditionUnknown},
	corev1.TaintNodeMemoryPressure:     {Type: corev1.NodeMemoryPressure, Status: corev1.ConditionTrue},
	corev1.TaintNodeDiskPressure:       {Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue},
	corev1.TaintNodePIDPressure:        {Type: corev1.NodePIDPressure, Status: corev1.ConditionTrue},
	corev1.TaintNodeNetworkUnavailable: {Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue},
}

// callsFor reports whether a node is in the state that a taint stands for.
func callsFor(node *corev1.Node, taint corev1.Taint) bool {
	if taint.MatchTaint(&cordonTaint) {
		return node.Spec.Unschedulable
	}
	state, stands := stateTaints[taint.Key]
	return stands && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == state.Type && c.Status == state.Status })
}

func reconcileNodeTaints(ctx context.Context, w *World, changed Changes) {
	for _, c := range changed.Of(cluster.Nodes) {
		was, is := c.nodes()
		if was == nil || is == nil {
			continue
		}
		taints := slices.DeleteFunc(slices.Clone(is.Spec.Taints), func(t corev1.Taint) bool {
			return t.MatchTaint(&cordonTaint) && !callsFor(is, t)
		})
		for _, t := range was.Spec.Taints {
			if callsFor(is, t) && !slices.ContainsFunc(taints, func(has corev1.Taint) bool { return has.MatchTaint(&t) }) {
				taints = append(taints, t)
			}
		}
		if !slices.Equal(taints, is.Spec.Taints) {
			w.Report.tolerate(setTaints(ctx, w, c.Ref, taints), "the taints that Kubernetes manages")
		}
	}
}

func setTaints(ctx context.Context, w *World, node cluster.Ref, taints []corev1.Taint) error {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.NodeSpec{Taints: taints})
	if err != nil {
		return err
	}
	return w.Rewrite(ctx, node, func(object map[string]any) { change.Keys("spec", "taints").Set(object, spec["taints"]) })
}
