package model

import (
	"testing"
)

func TestAPendingFindingIsWithdrawnOnceThereIsANode(t *testing.T) {
	s := play(t, nodes("n1"), pendingPods())
	s.create(pod("new", "", "", "nodeSelector: {pool: db}"))
	if !s.stuck() {
		t.Error("the wait is not sure to fail")
	}
	s.wantFindings("pending pod shop/new: 1 pod would have no node")
	s.set("Node/n1", "metadata.labels.pool", "db")
	s.wantPods("new@n1")
	s.wantFindings()
}

func TestAPendingFindingStaysAfterAnOutage(t *testing.T) {
	s := play(t, nodes("n1")+app("Deployment", "strategy: {type: Recreate}", ""), pendingPods(), deployments())
	s.set("Deployment/web", templateSelector+".pool", "db")
	s.wantFindings("pending deployment shop/web")
	s.set("Node/n1", "metadata.labels.pool", "db")
	s.wantPods("new@n1")
	s.wantFindings("pending deployment shop/web")
}

func TestADeadlockIsNamed(t *testing.T) {
	s := play(t, nodes("n1")+app("Deployment", "", "containers: [{name: main, ports: [{hostPort: 80}]}]"), pendingPods(), deployments())
	s.set("Deployment/web", templateSelector+".host", "n1")
	s.wantFindings("pending deployment shop/web: its rollout would deadlock")
}
