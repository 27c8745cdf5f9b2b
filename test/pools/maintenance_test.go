package pools

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

var maintenance = call{"node-maintenance"}.set("selector=disk=ssd")

// newFleet has four nodes, and three pods of which a budget keeps two up.
func newFleet(t *testing.T) world {
	w := newWorld(t)
	w.addPool("new", "pool=new")
	w.deploy(workload("Deployment", "web", "replicas: 3", ""), budget("web", 2))
	return w
}

// outOfService says how a node stands while it is worked on.
func (w world) outOfService(node string) string {
	for _, host := range w.PodNodes(w.t, "shop", "app=web") {
		if host == node {
			return node + " is not drained"
		}
	}
	return fmt.Sprintf("%s of %s", node, w.cordoned())
}

// onJob has the Jobs do work, and returns a function that gives those since its last call.
func (w world) onJob(work func(node string) (exitCode int)) (since func() []string) {
	var mu sync.Mutex
	var seen []string
	w.Kubelet.OnJob(func(_ context.Context, call lab.Call) int {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, w.outOfService(call.Pod.Spec.NodeName))
		return work(call.Pod.Spec.NodeName)
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		jobs := seen
		seen = nil
		return jobs
	}
}

func (w world) boot(node string) {
	w.kubectl("patch", "node", node, "--subresource=status", "-p", `{"status": {"nodeInfo": {"bootID": "rebooted"}}}`)
}

func TestMaintenanceByAJob(t *testing.T) {
	w := newFleet(t)
	byJob := maintenance.set("image=tools", "command=[update, $(all)]")

	w.sub("goes batch by batch, and leaves a cordon that was there", func(w world) {
		jobs := w.onJob(func(string) int { return 0 })
		w.kubectl("cordon", "old-2")
		plan := w.JSON(0, byJob.set("batch=2").plan()...)
		plan.Says("node old-2: It was cordoned before the run")
		plan.Foretold(w.JSON(0, byJob.set("batch=2").run()...))
		w.equal("the Jobs", jobs(), []string{"new-1 of new-1 new-2 old-2", "new-2 of new-1 new-2 old-2", "old-1 of old-1 old-2", "old-2 of old-1 old-2"})
		w.equal("cordoned", w.cordoned(), "old-2")
		w.kubectl("uncordon", "old-2")
	})

	w.sub("stops at a Job that fails, with its node cordoned", func(w world) {
		jobs := w.onJob(func(node string) int { return strings.Count(node, "new-2") })
		run := w.JSON(4, byJob.run()...)
		w.equal("the Jobs", jobs(), []string{"new-1 of new-1", "new-2 of new-2"})
		w.equal("cordoned", w.cordoned(), "new-2")

		jobs = w.onJob(func(string) int { return 0 })
		w.JSON(3, "resume", run.RunID, "--yes")
		w.JSON(0, "resume", run.RunID, "--yes", "--repeat")
		w.equal("the Jobs of the resume", jobs(), []string{"new-2 of new-2", "old-1 of old-1", "old-2 of old-2"})
		w.equal("cordoned at the end", w.cordoned(), "")
	})

	w.sub("waits for a reboot, and orders none twice", func(w world) {
		jobs := w.onJob(func(string) int { return 0 })
		reboot := call{"node-maintenance"}.set("nodes=old-1", "image=tools", "command=[reboot, $(now)]", "privileged=true", "reboot=true", "patience=8s")
		run := w.JSON(4, reboot.run()...)
		w.equal("cordoned", w.cordoned(), "old-1")
		w.boot("old-1")
		w.JSON(0, "resume", run.RunID, "--yes")
		w.equal("the Jobs", jobs(), []string{"old-1 of old-1"})
		w.equal("cordoned at the end", w.cordoned(), "")
		runs := w.Kubelet.JobRuns()
		spec := runs[len(runs)-1].Pod.Spec
		w.equal("the command, as the kubelet is given it", spec.Containers[0].Command, []string{"reboot", "$$(now)"})
		w.equal("privileged", spec.HostPID && *spec.Containers[0].SecurityContext.Privileged, true)
	})

	w.sub("is refused before the first node", func(w world) {
		w.JSON(3, maintenance.set("command=update").run()...).Says("Give image too")
		w.JSON(3, byJob.set("batch=100%").run()...).Finding("pending", "deployment shop/web")
		w.equal("cordoned", w.cordoned(), "")
	})
}

func TestMaintenanceByAPerson(t *testing.T) {
	w := newFleet(t)
	byHand := call{"node-maintenance"}.set("nodes=old-1,old-2")

	w.sub("waits for a go-ahead at each node, and then until it is Ready", func(w world) {
		life := w.Life(w.t)
		p := w.Start(byHand.run("--run-id", "by-hand")...)
		p.AwaitLog("Cordoned and drained: old-1")
		w.equal("the first node", w.outOfService("old-1"), "old-1 of old-1")
		life.KillNode("old-1")
		w.Run("approve", "by-hand", "--yes").Exits(0)
		p.AwaitLog("node old-1: `condition")
		w.equal("while it is down", w.cordoned(), "old-1")
		life.ReviveNode("old-1")

		p.AwaitLog("Cordoned and drained: old-2")
		w.equal("the second node", w.outOfService("old-2"), "old-2 of old-2")
		w.Run("approve", "by-hand", "--yes").Exits(0)
		p.Wait().Exits(0)
		w.equal("cordoned at the end", w.cordoned(), "")
	})

	w.sub("leaves the node cordoned if none comes, until a rollback is asked for", func(w world) {
		run := w.JSON(4, byHand.set("patience=1s").run()...)
		w.equal("cordoned", w.cordoned(), "old-1")
		w.JSON(0, "rollback", run.RunID, "--yes")
		w.equal("cordoned after the rollback", w.cordoned(), "")
	})

	w.sub("is refused for a later node's pod", func(w world) {
		w.deploy(workload("Deployment", "pinned", "", "nodeSelector: {kubernetes.io/hostname: old-2}"))
		w.JSON(3, byHand.set("reboot=true").run()...).Finding("pending", "deployment shop/pinned")
	})
}
