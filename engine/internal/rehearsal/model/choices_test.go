package model

import "testing"

func TestANodeThatIsUncordonedIsFilledFirst(t *testing.T) {
	full := pod("a", "n1", "", "") + pod("b", "n1", "", "") + pod("c", "n2", "", "") + pod("d", "n2", "", "")
	s := play(t, nodes("n1", "n2")+node("n3", "unschedulable: true", "True")+full)
	s.create(pod("first", "", "", "nodeSelector: {host: n1}"))
	s.set("Node/n3", "spec.unschedulable", "false")
	s.create(pod("second", "", "", ""))
	s.create(pod("third", "", "", ""))
	s.wantPods("new@n1 new@n3 new@n3 old@n1 old@n1 old@n2 old@n2")
}
