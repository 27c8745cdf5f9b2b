package corpus

import (
	"fmt"
	"sync/atomic"
	"testing"
)

const postgresCluster = `
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db, namespace: shop}
spec: {instances: 2}
status: {readyInstances: 2, currentPrimary: db-1, targetPrimary: db-1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db-primary, namespace: shop}
spec: {minAvailable: 1, selector: {matchLabels: {cnpg.io/instanceRole: primary}}}`

func postgresPod(cluster resident, name, role, node string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  name: %s
  namespace: shop
  labels: {cnpg.io/cluster: db, cnpg.io/instanceRole: %s}
  ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, uid: %s, controller: true}]
spec: {nodeName: %s, containers: [{name: postgres, image: postgres}]}`, name, role, cluster.GetUID(), node)
}

func TestCNPGDrain(t *testing.T) {
	w := newWorld(t)
	clusters := w.define("postgresql.cnpg.io/v1", "Cluster", "clusters", "Namespaced")
	w.Apply(t, postgresCluster)
	db := w.residents(clusters, "")[0]
	w.Apply(t, postgresPod(db, "db-1", "primary", "n1")+"\n---"+postgresPod(db, "db-2", "replica", "n2"))
	w.WaitSettled(t, "shop")

	var running atomic.Bool
	operator := &diary{}
	w.operate(clusters, func(cluster resident) {
		if !running.Load() {
			return
		}
		switch pods := w.residents(podResource, "cnpg.io/cluster=db"); {
		case len(pods) == 1 && w.cordoned() == "n1":
			cluster.merge("status: {readyInstances: 1}") // its volume is on the node
		case len(pods) == 1:
			operator.note("db-1 is replaced")
			w.check(w.ApplyYAML(t.Context(), postgresPod(cluster, "db-1", "replica", "n1")))
			cluster.merge("status: {readyInstances: 2}")
		case len(pods) == 2 && cluster.field("status.currentPrimary") == "db-1" && w.cordoned() == "n1":
			operator.note("db-2 takes over")
			pods[0].merge("metadata: {labels: {cnpg.io/instanceRole: replica}}")
			pods[1].merge("metadata: {labels: {cnpg.io/instanceRole: primary}}")
			cluster.merge("status: {currentPrimary: db-2, targetPrimary: db-2}")
		}
	})
	runbook := example("cnpg-drain", "node=n1")

	w.sub("without a switchover the primary stays, and the node is given back", func(w world) {
		mark := w.Audit.Mark()
		w.JSON(1, runbook.set("switchover=2s").run()...).Says("currentPrimary")
		w.equal("evicted", w.written(mark, "pods"), []string(nil))
		w.equal("cordoned", w.cordoned(), "")
	})

	w.sub("the node is drained after the switchover, and held for the work", func(w world) {
		running.Store(true)
		p := w.Start(w.reviewed(runbook).run()...)
		w.finishWork(p, func() {
			w.kubectl("wait", "clusters/db", "-n", "shop", "--for=jsonpath={.status.readyInstances}=1", "--timeout=90s")
			w.equal("cordoned during the work", w.cordoned(), "n1")
			w.equal("the primary during the work", w.PodNodes(w.t, "shop", "cnpg.io/instanceRole=primary"), map[string]string{"db-2": "n2"})
		})
		p.Wait().Exits(0)
		w.equal("the operator", operator.take(), []string{"db-2 takes over", "db-1 is replaced"})
		w.equal("cordoned", w.cordoned(), "")
	})
}
