package corpus

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"testing"
)

const clusterAtRest = `
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata: {name: version}
spec: {channel: stable-4.18, desiredUpdate: {version: 4.18.1, image: release-4.18.1}}
status: {desired: {version: 4.18.1}, history: [{version: 4.18.1, state: Completed}]}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: master}
spec: {paused: false, configuration: {name: 4.18.1}}
status: {configuration: {name: 4.18.1}, conditions: [{type: Updated, status: "True"}]}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: worker}
spec: {paused: false, configuration: {name: 4.18.1}}
status: {configuration: {name: 4.18.1}, conditions: [{type: Updated, status: "True"}]}`

func TestEUSUpdate(t *testing.T) {
	w := newWorld(t)
	versions := w.define("config.openshift.io/v1", "ClusterVersion", "clusterversions", "Cluster")
	pools := w.define("machineconfiguration.openshift.io/v1", "MachineConfigPool", "machineconfigpools", "Cluster")
	w.Apply(t, clusterAtRest)

	var stuck atomic.Bool
	operators := &diary{}
	next := map[string]string{"4.18.1": "4.19.2", "4.19.2": "4.20.3"}
	w.operate(versions, func(cluster resident) {
		current, wanted := cluster.field("status.desired.version"), cluster.field("spec.desiredUpdate.version")
		switch {
		case wanted == "4.20.3" && stuck.Load():
		case wanted != "" && wanted != current:
			operators.note("the cluster takes %s", cmp.Or(cluster.field("spec.desiredUpdate.image"), wanted))
			for _, pool := range w.residents(pools, "") {
				pool.merge("spec: {configuration: {name: " + wanted + "}}")
			}
			cluster.merge(fmt.Sprintf("status: {availableUpdates: null, desired: {version: %s}, history: [{version: %[1]s, state: Completed}]}", wanted))
		case cluster.field("spec.channel") == "eus-4.20" && next[current] != "":
			cluster.merge(fmt.Sprintf("status: {availableUpdates: [{version: %s, image: release-%[1]s}]}", next[current]))
		}
	})
	w.operate(pools, func(pool resident) {
		wanted := pool.field("spec.configuration.name")
		if pool.field("spec.paused") == "true" || wanted == pool.field("status.configuration.name") {
			return
		}
		if pool.GetName() == "worker" {
			operators.note("the workers reboot into %s", wanted)
		}
		pool.merge("status: {configuration: {name: " + wanted + "}}")
	})
	state := func() string {
		return w.kubectl("get", "clusterversions,machineconfigpools", "-o", "jsonpath={.items[*].spec.channel} {.items[*].spec.desiredUpdate.version} {.items[*].spec.paused}")
	}
	runbook := example("openshift-eus-update", "via=4.19.2", "to=4.20.3")

	w.sub("a version that is not offered leaves all as it was", func(w world) {
		w.JSON(1, runbook.set("via=4.19.9", "offer=2s").run()...)
		w.equal("the state", state(), "stable-4.18 4.18.1 false false")
	})

	w.sub("the pools stay paused while an update is stuck, and reboot once", func(w world) {
		stuck.Store(true)
		run := w.JSON(4, w.reviewed(runbook.set("patience="+shortPatience)).run()...)
		w.equal("the state", state(), "eus-4.20 4.20.3 false true")

		stuck.Store(false)
		w.JSON(0, "resume", run.RunID, "--yes")
		w.equal("the state at the end", state(), "eus-4.20 4.20.3 false false")
		w.equal("the operators", operators.take(), []string{"the cluster takes 4.19.2", "the cluster takes 4.20.3", "the workers reboot into 4.20.3"})

		mark := w.Audit.Mark()
		w.JSON(4, "rollback", run.RunID, "--yes").Says("point of no return")
		w.equal("written by a rollback", w.written(mark, "clusterversions", "machineconfigpools"), []string(nil))
	})
}
