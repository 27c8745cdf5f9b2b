package model

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func TestANodesTaintsFollowItsState(t *testing.T) {
	s := play(t, node("n1", "unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]", "True")+
		node("n2", "taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}, {key: own, effect: NoSchedule}]", "Unknown"), nodeTaints())
	s.set("Node/n1", "spec.unschedulable", "null")
	if left := cluster.Taints(s.get("Node/n1").Object); len(left) != 0 {
		t.Errorf("an uncordoned node has %v", left)
	}
	s.set("Node/n2", "spec.taints", "null")
	if left := cluster.Taints(s.get("Node/n2").Object); len(left) != 1 || left[0].Key != corev1.TaintNodeUnreachable {
		t.Errorf("a dead node has %v", left)
	}
}

func TestAPodThatToleratesADeadNodeIsInDoubt(t *testing.T) {
	s := play(t, nodes("n1")+node("n2", "taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}]", "Unknown"))
	s.create(pod("new", "", "", "tolerations: [{operator: Exists}]"))
	s.wantUnchecked("n2, which is down")
}
