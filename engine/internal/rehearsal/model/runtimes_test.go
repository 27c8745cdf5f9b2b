package model

import "testing"

func TestARuntimeClassAddsItsPlacement(t *testing.T) {
	s := play(t, nodes("n1")+node("n2", "taints: [{key: k, effect: NoSchedule}]", "True")+
		"{kind: RuntimeClass, metadata: {name: kata}, handler: kata, scheduling: {nodeSelector: {host: n2}, tolerations: [{key: k, operator: Exists}]}}", runtimeClasses())
	s.create(pod("new", "", "", "runtimeClassName: kata"))
	s.wantPods("new@n2")
	_, err := s.admit("runtimeClassName: kata, nodeSelector: {host: n1}")
	wantError(t, err, "conflicts")
	_, err = s.admit("runtimeClassName: other")
	wantError(t, err, "does not exist")
}
