package model

import (
	"testing"
	"time"
)

func TestANoExecuteTaintDeletesPodsWhenTheirTolerationEnds(t *testing.T) {
	s := play(t, nodes("n1")+
		pod("intolerant", "n1", "", "")+
		pod("patient", "n1", "", "tolerations: [{key: k, operator: Exists, tolerationSeconds: 60}]")+
		pod("tolerant", "n1", "", "tolerations: [{key: k, operator: Exists}]"), taintEviction())
	s.set("Node/n1", "spec.taints", noExecute)
	s.Elapse(t.Context(), 59*time.Second)
	s.wantPods("old@n1 old@n1")
	s.Elapse(t.Context(), time.Second)
	s.wantPods("old@n1")
}

func TestANoExecuteTaintIgnoresBudgets(t *testing.T) {
	s := play(t, nodes("n1")+app("Deployment", "replicas: 2", "")+pdb("maxUnavailable: 1"), taintEviction())
	s.set("Node/n1", "spec.taints", noExecute)
	s.wantFindings("budget poddisruptionbudget shop/web: the taint would delete 2 pods at once .* allows 1")
}
