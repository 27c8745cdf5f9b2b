package steps

import (
	"syscall"
	"testing"
	"time"
)

func TestAPauseOutlastsTheTimeoutAndStopsAtOnce(t *testing.T) {
	w := newWorld(t)
	before := w.state()
	started := time.Now()
	w.run(0, w.steps("\n- {name: Soak, timeout: 1s, pause: {for: 2s}}"))
	if took := time.Since(started); took < 2*time.Second {
		t.Errorf("the pause took %s", took)
	}

	long := w.steps(`
- {name: Label, label: {resource: nodes, name: n1, set: {a: b}}}
- {name: Soak, pause: {for: 100h}}`)
	w.plan(0, long)
	run := w.Start("run", long, "--yes", "--run-id", "soak")
	run.AwaitLog("pausing for 100h")
	run.Signal(syscall.SIGTERM)
	run.Wait().Exits(5)
	resumed := w.Start("resume", "soak", "--yes")
	resumed.AwaitLog("pausing for 100h")
	resumed.Signal(syscall.SIGINT)
	resumed.Wait().Exits(1)
	before.Holds()
}

func TestAWaitCanLastAndCanFail(t *testing.T) {
	w := newWorld(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: gate, namespace: shop}, data: {state: open}}")
	set := func(state string) { w.kubectl("patch", "cm/gate", "-p", `{"data": {"state": "`+state+`"}}`) }
	wait := func(length string) string {
		return w.steps(`
- name: Wait
  wait: {resource: cm, name: gate, until: object.data.state != "shut", failWhen: object.data.state == "broken", for: ` + length + "}")
	}
	if plan := w.plan(0, wait("100h")); plan.Steps[0].Status != "passed" {
		t.Errorf("the plan doubts the wait: %s", plan.Output)
	}
	w.run(0, wait("2s"), "--step-timeout", "1500ms")

	run := w.Start("run", wait("6s"), "-n", "shop", "--yes")
	run.AwaitLog("without a break")
	set("shut")
	run.AwaitLog("is false")
	opened := time.Now()
	set("open")
	run.Wait().Exits(0)
	if lasted := time.Since(opened); lasted < 6*time.Second {
		t.Errorf("the wait ended %s after a break", lasted)
	}

	run = w.Start("run", wait("100h"), "-n", "shop", "--yes")
	run.AwaitLog("without a break")
	set("broken")
	const saw = "configmap shop/gate: failWhen `object.data.state == \"broken\"` is true, with object.data.state = \"broken\""
	run.Wait().Exits(1).Says(saw)
	w.Run("plan", wait("1s"), "-n", "shop").Exits(3).Says(saw)
	w.plan(3, w.steps("\n- {name: Wait, wait: {resource: pods, name: later, until: 'true', failWhen: object.status.phaze == 'Failed'}}")).Says("phaze", "did you mean")
}
