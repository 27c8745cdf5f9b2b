package procedures

import (
	"testing"

	"github.com/runbook/runbook/test/lab"
)

const batchRole = `{.metadata.labels.example\.com/role}`

var batchTaints = []string{"dedicated=batch:NoSchedule", "dedicated=batch:NoExecute"}

// newDedicatedCluster has worker-1 and worker-2 as the example of dedicate-nodes
// leaves them, and a plain worker-3.
func newDedicatedCluster(t *testing.T) *cluster {
	t.Helper()
	c := newCluster(t)
	nodes := lab.Nodes(workers...)
	for i := range 2 {
		nodes[i].Labels, nodes[i].Taints = map[string]string{"example.com/role": "batch"}, batchTaints
	}
	c.AddNodes(t, nodes...)
	return c
}

func TestDedicateNodes(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.AddNodes(t, lab.Nodes(workers...)...)
	c.deployOn("worker-2", "web", 2)
	c.protect("web", 1)
	runbook := example("dedicate-nodes")

	c.refuses(runbook.set("nodes=worker-1,worker-2,worker-3")).Finding("pending", "deployment shop/web")
	c.refuses(runbook.set("selector=kubernetes.io/os=linux")).Says("Give either nodes or selector")

	lift := c.forbid("request.name == 'worker-2' && has(object.spec.taints)")
	c.rollsBack(runbook).Says(forbidden)
	lift()

	if run := c.succeeds(runbook); len(run.Evictions) != 2 {
		t.Errorf("want both pods evicted by %s", run.Output)
	}
	c.podsAreOn("shop", "", "worker-3")
	c.hasTaints("worker-2", batchTaints...)
	c.prints("batch", batchRole, "node", "worker-2")
	c.noTaintDeletedAPod()

	c.changesNothing(runbook)
	c.changesNothing(call{"dedicate-nodes"}.set("selector=example.com/role=batch", "taints="+batchTaints[1], "batch=50%"))
}

func TestReleaseNodes_Full(t *testing.T) {
	t.Parallel()
	c := newDedicatedCluster(t)
	c.RunKubectl(t, "taint", "node", "worker-1", "other=kept:PreferNoSchedule")
	runbook := example("release-nodes")

	c.deploy("Deployment", "report", 1, "nodeSelector: {example.com/role: batch}, tolerations: [{key: dedicated, operator: Exists}]")
	if finding := c.refuses(runbook).Finding("stranded", "deployment shop/report"); !finding.Blocks {
		t.Errorf("want %+v to block", finding)
	}
	c.RunKubectl(t, "patch", "deployment", "-n", "shop", "report", "-p", `{"spec":{"template":{"spec":{"nodeSelector":null}}}}`)
	c.WaitSettled(t, "shop")

	lift := c.forbid("request.name == 'worker-2' && !('example.com/role' in object.metadata.labels)")
	c.rollsBack(runbook).Says(forbidden)
	lift()

	c.changesNothing(call{"release-nodes"}.set("selector=example.com/role", "labels=example.com/role=another"))

	c.succeeds(runbook)
	c.hasTaints("worker-1", "other=kept:PreferNoSchedule")
	c.hasTaints("worker-2")
	c.prints("", batchRole, "node", "worker-1")

	c.changesNothing(runbook)
}

func TestWorkloadPlacement(t *testing.T) {
	t.Parallel()
	c := newDedicatedCluster(t)
	c.deploy("Deployment", "web", 2, "")
	c.deploy("StatefulSet", "db", 2, "")
	c.RunKubectl(t, "patch", "statefulset", "-n", "shop", "db", "-p", `{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}`)
	web := example("workload-placement")
	db := web.set("resource=sts", "name=db")

	c.refuses(web.set("tolerations=another")).Finding("pending", "deployment shop/web")
	c.refuses(web.set("resource=namespaces", "name=shop")).Says("Set resource to deployments")

	c.rollsBack(db).Says("OnDelete")

	c.succeeds(web)
	c.succeeds(db.set("evictStale=true"))
	c.podsAreOn("shop", "", "worker-1", "worker-2")

	c.changesNothing(web)
}

func TestWorkloadPlacementBringsADaemonSetToTaintedNodes_Full(t *testing.T) {
	t.Parallel()
	c := newDedicatedCluster(t)
	c.Apply(t, `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: shop}
spec:
  selector: {matchLabels: {app: logs}}
  template: {metadata: {labels: {app: logs}}, spec: {containers: [{name: main, image: app}]}}
`)
	c.WaitSettled(t, "shop")

	c.succeeds(call{"workload-placement"}.set("resource=daemonsets", "namespace=shop", "name=logs", "tolerations=dedicated"))

	c.prints("3", "{.status.numberReady}", "daemonset", "-n", "shop", "logs")
}

func TestNamespacePlacement_Full(t *testing.T) {
	t.Parallel()
	c := newDedicatedCluster(t)
	c.deploy("Deployment", "web", 2, "")
	c.deploy("StatefulSet", "db", 1, "")
	c.Apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: debug, namespace: shop}, spec: {containers: [{name: main, image: app}]}}`)
	c.WaitSettled(t, "shop")
	runbook := example("namespace-placement")

	c.refuses(runbook.set("tolerations=another")).Says(`"pending"`, "dedicated=batch")

	lift := c.forbid("request.subResource == 'eviction'")
	c.rollsBack(runbook).Says(forbidden)
	lift()

	if run := c.succeeds(runbook.set("restart=false")); len(run.Evictions) > 0 {
		t.Errorf("want no eviction from %s", run.Output)
	}
	c.podsAreOn("shop", "", "worker-3")
	c.RunKubectl(t, "annotate", "namespace", "shop", "scheduler.alpha.kubernetes.io/node-selector-")

	mentions(t, warnings(c.succeeds(runbook)), "shop/debug")
	c.podsAreOn("shop", "app", "worker-1", "worker-2")
	c.podsAreOn("shop", "!app", "worker-3")

	c.changesNothing(runbook)
}
