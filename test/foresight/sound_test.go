package foresight_test

import (
	"strings"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

func TestAnAllowedFindingLeavesTheWaitToTheRun(t *testing.T) {
	t.Run("a node arrives", func(t *testing.T) {
		w := newWorld(t, web("Deployment", "", ""))
		steps := strings.ReplaceAll(move, "n2", "n3")
		w.plan(3, steps)
		p := w.user.Start(w.args("run", steps, "--yes", "--allow=pending")...)
		w.await("deployment/web", "{.status.replicas}", "2")
		w.AddNodes(t, lab.Nodes("n3")...)
		p.Wait().Exits(0)
	})
	t.Run("a budget is lifted", func(t *testing.T) {
		w := newWorld(t, web("Deployment", "", ""), budget("minAvailable: 1"))
		w.plan(3, drain)
		p := w.user.Start(w.args("run", drain, "--yes", "--allow=budget")...)
		w.await("node/n1", "{.spec.unschedulable}", "true")
		w.kubectl("delete", "pdb", "web")
		p.Wait().Exits(0)
	})
}

func TestAnUncordonedNodeLosesItsTaint(t *testing.T) {
	w := newWorld(t, web("Deployment", "", ""))
	w.life.NodeController()
	w.kubectl("cordon", "n2")
	w.await("node/n2", "{.spec.taints}", "unschedulable")
	run := w.works("\n- {name: Open, uncordon: {name: n2}}"+move, 0)
	w.user.JSON(0, "rollback", run.RunID, "--yes")
}

func TestARuntimeClassGivesItsToleration(t *testing.T) {
	w := newWorld(t, "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, handler: kata, scheduling: {tolerations: [{key: kata, operator: Exists}]}}",
		web("Deployment", "", "runtimeClassName: kata"))
	w.kubectl("taint", "node", "n2", "kata:NoSchedule")
	w.works(move, 0)
}

func TestAnEarlierStepMayCureADryRun(t *testing.T) {
	service := func(name string) string {
		return object("v1", "Service", name, "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}")
	}
	w := newWorld(t, service("old"))
	create := "\n- {name: Create, apply: {objects: [" + service("new") + "]}}"
	w.plan(3, create).Says("already allocated")
	run := w.works("\n- {name: Delete, delete: {resource: services, name: old}}"+create, 1)
	w.user.JSON(0, "rollback", run.RunID, "--yes")
}

func TestAnAutoscalerMayFillAnEmptyPool(t *testing.T) {
	w := newWorld(t, web("Deployment", "", ""))
	w.life.AutoscaleNodes(lab.NodePool{Template: lab.Node{Name: "big", Labels: map[string]string{"pool": "big"}}, Max: 1})
	w.works(strings.ReplaceAll(move, "kubernetes.io/hostname: n2", "pool: big"), 1)
}

func TestAFullQuotaDoesNotStopANamespacesPlacement(t *testing.T) {
	w := newWorld(t)
	w.life.Quota("shop", "pods=0")
	w.works("\n- {name: Place, place: {resource: namespaces, name: shop, nodeSelector: {pool: a}}}", 0).Says("a trial pod is refused")
}

func TestADrainOutlastsATerminatingNamespace(t *testing.T) {
	w := newWorld(t, web("Deployment", "", ""), budget("minAvailable: 1"))
	// Its controller waits some seconds before it removes anything.
	w.kubectl("delete", "namespace", "shop", "--wait=false")
	w.run(0, drain)
}
