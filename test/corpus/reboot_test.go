package corpus

import (
	"context"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

func TestRollingReboot(t *testing.T) {
	w := newWorld(t)
	prometheus := lab.Prometheus(t)
	prometheus.Set(t, `ALERTS{alertname="Watchdog",alertstate="firing"}`, 1)
	w.kubectl("label", "nodes", "--all", "pool=blue")
	w.serveShop()
	boot := func(name string) {
		for _, node := range w.residents(nodeResource, "kubernetes.io/hostname="+name) {
			node.merge("status: {nodeInfo: {bootID: "+node.field("status.nodeInfo.bootID")+"x}}", "status")
		}
	}
	hosts := &diary{}
	w.Kubelet.OnJob(func(_ context.Context, call lab.Call) int {
		node := call.Pod.Spec.NodeName
		hosts.note("%s, %s", node, w.outOfService(node))
		if node != "n2" {
			boot(node)
		}
		return 0
	})
	runbook := example("rolling-reboot", "pool=pool=blue", "prometheus="+prometheus.URL, "patience="+shortPatience)

	w.sub("a node that is not back stays cordoned, and is not rebooted twice", func(w world) {
		run := w.JSON(4, w.reviewed(runbook).run()...)
		w.equal("rebooted", hosts.take(), []string{"n1, drained, cordoned: n1", "n2, drained, cordoned: n2"})
		w.equal("cordoned", w.cordoned(), "n2")

		boot("n2")
		resumed := w.JSON(0, "resume", run.RunID, "--yes")
		w.equal("rebooted by the resume", hosts.take(), []string{"n3, drained, cordoned: n3"})
		w.equal("the output", resumed.Outputs["rebooted"], []any{"n1", "n2", "n3"})
		w.equal("cordoned at the end", w.cordoned(), "")
	})

	w.sub("an alert holds the reboots back", func(w world) {
		prometheus.Set(w.t, `ALERTS{alertname="DiskFull",alertstate="firing"}`, 1)
		mark := w.Audit.Mark()
		w.JSON(1, runbook.run()...).Says("DiskFull")
		w.equal("written", w.written(mark, "nodes"), []string(nil))
		w.equal("rebooted", hosts.take(), []string(nil))
	})
}
