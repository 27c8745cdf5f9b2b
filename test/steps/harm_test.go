package steps

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestARollbackKeepsAServiceWhosePortSomebodyChanged(t *testing.T) {
	w := newWorld(t)
	run := w.run(0, w.steps(`
- name: Serve
  apply: {objects: [{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}]}`))
	w.kubectl("patch", "service/web", "-p", `{"spec": {"ports": [{"port": 80, "targetPort": 8080}]}}`)
	w.rollback(4, run).Says("it was kept", "kubectl-patch")
	w.has("service/web", ".spec.ports[0].targetPort", "8080")
}

func TestAFenceThatCannotBeLiftedIsNoWarning_Full(t *testing.T) {
	w := newWorld(t)
	w.onNode("n1", workload("Deployment", "web", "", ""), budget("web", "maxUnavailable: 0"))
	w.kubectl("taint", "node", "n2", "probe:NoSchedule")
	w.Apply(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep-taints}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]}
  validations: [{expression: "!has(oldObject.spec.taints) || has(object.spec.taints)", message: taints stay}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep-taints}
spec: {policyName: keep-taints, validationActions: [Deny]}`)
	untaint := w.steps("\n- {name: Untaint, taint: {name: n2, remove: [probe-]}}")
	lab.Eventually(t, func() error { return exitsWith(3, w.Run("plan", untaint)) })

	gentle := w.steps("\n- {name: Taint, onFailure: warn, timeout: 2s, taint: {name: n1, add: ['a:NoExecute'], evict: true}}")
	w.run(4, gentle, "--skip-rehearsal").Says("could not clean up after itself", "taints stay")
}

func TestDedicatingNodesStopsAtTheFirstWhosePodsDoNotComeBack(t *testing.T) {
	w := newWorld(t)
	w.add(workload("Deployment", "web", "replicas: 3,",
		"topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: web}}}],"))
	w.AddNodes(t, lab.Nodes("spare")...)
	w.Kubelet.SetRule(func(*corev1.Pod) lab.Behaviour { return lab.Behaviour{ReadyAfter: lab.Never} })
	p := w.Start("run", "dedicate-nodes", "--yes", "-o", "json", "--step-timeout", "3s",
		"--set", "nodes=n1,n2,n3", "--set", "taints=a=b:NoExecute", "--set", "batch=1")
	p.AwaitLog("timed out")
	w.Kubelet.SetRule(nil)
	run := p.Wait().Exits(1).Result()
	if len(run.Evictions) != 1 || run.Evictions[0].Node != "n1" {
		t.Errorf("want only the pod on n1 evicted: %s", run.Output)
	}
}

func exitsWith(code int, output *drive.Output) error {
	if output.Code != code {
		return fmt.Errorf("want exit %d from %s", code, output)
	}
	return nil
}
