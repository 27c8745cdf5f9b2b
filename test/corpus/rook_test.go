package corpus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// running names the apps that have a pod.
func (w world) running() string {
	var apps []string
	for _, pod := range w.residents(podResource, "app") {
		apps = append(apps, strings.TrimPrefix(pod.GetLabels()["app"], "rook-ceph-"))
	}
	slices.Sort(apps)
	return strings.Join(slices.Compact(apps), " ")
}

func TestRookShutdown(t *testing.T) {
	w := newWorld(t)
	manifests := deployment("shop", "web", "web", 2)
	for _, name := range []string{"tools", "operator", "mon-a", "mon-b", "mgr-a", "osd-0"} {
		kind, _, _ := strings.Cut(name, "-")
		manifests += deployment("rook-ceph", "rook-ceph-"+name, "rook-ceph-"+kind, 1)
	}
	w.Apply(t, manifests)
	w.WaitSettled(t, "")
	flags := &diary{}
	w.Kubelet.OnExec(func(_ context.Context, call lab.Call) int {
		switch command := strings.Join(call.Command, " "); command {
		case "ceph health":
			fmt.Fprintln(call.Stdout, "HEALTH_OK")
		case "ceph osd stat --format json":
			fmt.Fprintf(call.Stdout, `{"num_up_osds": %d, "num_in_osds": 1}`, strings.Count(w.running(), "osd"))
		default:
			flags.note("%s, with %s", command, w.running())
		}
		return 0
	})
	setAndUnset := []string{"ceph osd set noout, with mgr mon operator osd tools", "ceph osd unset noout, with mgr mon operator osd tools"}
	scaled := func(w world, mark lab.Mark) string {
		// Writes in a row to one kind of daemon count once.
		names := strings.Join(w.written(mark, "deployments"), " ")
		kinds := strings.NewReplacer("rook-ceph-", "", "-a", "", "-b", "", "-0", "").Replace(names)
		return strings.Join(slices.Compact(strings.Fields(kinds)), " ")
	}
	before := drive.Capture(t, w.Lab, "deployments")
	runbook := example("rook-shutdown", "clients=app=web")

	w.sub("Ceph stops in order, and starts in reverse", func(w world) {
		mark := w.Audit.Mark()
		p := w.Start(w.reviewed(runbook).run()...)
		w.finishWork(p, func() { w.equal("running during the work", w.running(), "tools") })
		p.Wait().Exits(0)
		w.equal("scaled", scaled(w, mark), "web operator osd mgr mon mgr osd operator web")
		w.equal("the flag", flags.take(), setAndUnset)
		before.Holds()
	})

	w.sub("work that takes too long starts nothing, until a rollback", func(w world) {
		run := w.JSON(4, runbook.set("work=1s").run()...)
		w.equal("running", w.running(), "tools")
		w.equal("the flag", flags.take(), setAndUnset[:1])

		mark := w.Audit.Mark()
		w.JSON(0, "rollback", run.RunID, "--yes")
		w.equal("scaled", scaled(w, mark), "mon mgr osd operator web")
		w.equal("the flag", flags.take(), setAndUnset[1:])
		before.Holds()
	})

	w.sub("an OSD that does not stop ends the shutdown, and noout is cleared", func(w world) {
		lift := w.Kubelet.Give(lab.Behaviour{EndAfter: lab.Never}, lab.Labelled("app", "rook-ceph-osd"))
		mark := w.Audit.Mark()
		p := w.Start(runbook.set("patience=" + shortPatience).run()...)
		p.AwaitLog("rolling back")
		lift()
		p.Wait().Exits(1)
		w.equal("scaled", scaled(w, mark), "web operator osd operator web")
		w.equal("the flag", flags.take(), setAndUnset)
		before.Holds()
	})
}
