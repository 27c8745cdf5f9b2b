package unattended_test

import (
	"os"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestTerminationSuspendsAndFreesTheLock(t *testing.T) {
	s := newScene(t)
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		p := s.runToGate("night", "-o", "json")
		p.Signal(signal)
		result := p.Wait().Exits(5).Says("runbook resume night").Result()
		equal(t, "outcome", result.Outcome, "suspended")
		equal(t, "the lock's holder", s.lease().HolderIdentity, nil)
		s.wantTiers("web", "old")
	}
	s.setGate("open")
	s.Run("resume", "night", "--yes").Exits(0)
	equal(t, "writes", targetWrites(s.Audit.All(t)), eachLabelOnce)
}

func TestCtrlCRollsBack(t *testing.T) {
	s := newScene(t)
	p := s.runToGate("night")
	p.Signal(os.Interrupt)
	p.Wait().Exits(1).Says("interrupted")
	s.wantTiers("old", "old")

	s.setGate("open")
	s.Run(s.command("night")...).Exits(1).Says("has already ended as rolled-back")
	s.wantTiers("old", "old")
}

func TestASecondCtrlCSuspendsTheRollbackAndTheRunIDResumesIt_Full(t *testing.T) {
	s := newScene(t)
	s.Apply(t, deployment("web", ""))
	s.WaitSettled(t, "shop")
	before := drive.Capture(t, s.Lab, "nodes", "deployments")
	s.runbook = drive.Runbook(t, `
steps:
  - {name: Label a, label: {resource: nodes, name: a, set: {tier: web}, overwrite: true}}
  - {name: Move web, place: {resource: deployments, namespace: shop, name: web, nodeSelector: {tier: web}}}
  - {name: Roll out, rollout: {resource: deployments, namespace: shop, name: web}}`+gateStep)
	p := s.runToGate("night")

	s.Kubelet.SetRule(func(*corev1.Pod) lab.Behaviour { return lab.Behaviour{ReadyAfter: lab.Never} })
	p.Signal(os.Interrupt)
	s.RunKubectl(t, "wait", "-n", "shop", "deployment/web", "--for=jsonpath={.metadata.generation}=3", "--timeout=90s") // undone, and never Ready
	p.Signal(os.Interrupt)
	p.Wait().Exits(5).Says("The rollback is not finished")
	s.wantTiers("web", "old")

	s.Kubelet.SetRule(nil)
	s.setGate("open")
	equal(t, "outcome", s.JSON(1, s.command("night")...).Outcome, "rolled-back")
	before.Holds()
	must(t, s.Settled(t.Context(), "shop"))
}
