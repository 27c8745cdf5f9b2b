package steps

import (
	"syscall"
	"testing"
)

const (
	// ordered is a ConfigMap that stands for a custom resource; the test plays its operator.
	ordered      = "{apiVersion: v1, kind: ConfigMap, metadata: {name: pool, namespace: shop}, data: {restart: 'false'}}"
	awaitsTaking = `
- {name: Wait, wait: {resource: cm, name: pool, until: '!("roll" in (object.metadata.annotations ?? {}))'}}`
	givesOrder = `
- {name: Order, annotate: {resource: cm, name: pool, set: {roll: now}, overwrite: true, consumed: true}}`
)

func TestAConsumedWriteNeedNotLast(t *testing.T) {
	w := newWorld(t, ordered)
	before := w.state("configmaps")
	runbook := w.steps(givesOrder + awaitsTaking)
	if plan := w.plan(0, runbook); plan.Steps[1].Status != "unverified" || plan.Plan.Rollback.Status == "failed" {
		t.Errorf("the plan misjudges the wait or the undo: %s", plan.Output)
	}
	if twice := w.plan(0, w.steps(givesOrder+awaitsTaking+givesOrder)); len(twice.Changes) != 2 {
		t.Errorf("the plan lacks the second order: %s", twice.Output)
	}

	w.kubectl("annotate", "cm/pool", "roll=earlier")
	run := w.Start("run", runbook, "-n", "shop", "--yes", "--run-id", "taken")
	run.AwaitLog("is false")
	w.kubectl("annotate", "cm/pool", "roll-")
	run.Wait().Exits(0)
	w.JSON(0, "rollback", "taken", "--yes")
	before.Holds()

	run = w.Start("run", w.steps("\n- {name: Order, annotate: {resource: cm, name: pool, set: {roll: now}}}"+awaitsTaking), "-n", "shop", "--yes")
	run.AwaitLog("is false")
	w.kubectl("annotate", "cm/pool", "roll-")
	run.Wait().Exits(1).Says("set consumed: true")
}

func TestAnUndoWithdrawsOnlyTheRunsPendingOrder(t *testing.T) {
	w := newWorld(t, ordered)
	before := w.state("configmaps")
	w.kubectl("annotate", "cm/pool", "roll=earlier")
	w.run(1, w.steps(givesOrder+`
- {name: Label, label: {resource: cm, name: pool, set: {reload: "true"}, consumed: true}}
- {name: Patch, patch: {resource: cm, name: pool, merge: {data: {restart: "true"}}, consumed: true}}`+fails), "--skip-rehearsal")
	before.Holds()

	run := w.succeed(w.steps(givesOrder))
	w.kubectl("annotate", "cm/pool", "roll=done", "--overwrite")
	w.rollback(0, run)
	w.has("cm/pool", ".metadata.annotations.roll", "done")

	run = w.succeed(w.steps(givesOrder))
	w.kubectl("annotate", "cm/pool", "roll-")
	w.kubectl("annotate", "cm/pool", "roll=now")
	w.rollback(0, run)
	w.has("cm/pool", ".metadata.annotations.roll", "now")
}

func TestAResumedStepGivesNoOrderTwice(t *testing.T) {
	w := newWorld(t)
	runbook := w.steps("\n- {name: Order, annotate: {resource: nodes, names: [n1, n2], set: {roll: now}, consumed: true, batch: 1, pause: 100h}}")
	run := w.Start("run", runbook, "--yes", "--run-id", "once")
	run.AwaitLog("pausing for")
	run.Signal(syscall.SIGTERM)
	run.Wait().Exits(5)
	w.kubectl("annotate", "node/n1", "roll-")
	w.JSON(0, "resume", "once", "--yes")
	w.has("node/n1", ".metadata.annotations.roll", "")
	w.has("node/n2", ".metadata.annotations.roll", "now")
}
