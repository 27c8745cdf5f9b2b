package steps

import (
	"slices"
	"testing"

	"github.com/runbook/runbook/test/drive"
)

const barePod = "{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: shop}, spec: {containers: [{name: main, image: app}]}}"

func TestNoExecuteIsRefusedUnlessItIsGentle(t *testing.T) {
	w := newWorld(t)
	w.onNode("n1", workload("Deployment", "web", "replicas: 2,", "volumes: [{name: scratch, emptyDir: {}}],"), budget("web", "minAvailable: 1"), barePod)
	blunt := w.run(3, w.steps("\n- {name: Taint, taint: {name: n1, add: ['a:NoExecute']}}"))
	blunt.Finding("budget", "poddisruptionbudget shop/web")
	blunt.Finding("unmanaged", "pod shop/bare")

	gentle := w.steps("\n- {name: Taint, taint: {name: n1, add: ['a:NoExecute'], evict: true}}")
	plan := w.plan(3, gentle)
	if plan.Finding("data", "deployment shop/web").Blocks || slices.ContainsFunc(plan.Findings, func(f drive.Finding) bool { return f.Kind == "budget" }) {
		t.Errorf("want only the unmanaged pod to block: %s", plan.Output)
	}
	mark := w.Audit.Mark()
	run := w.succeed(gentle, "--allow", "unmanaged")
	if deleted := w.Audit.Since(t, mark).TaintDeletions(); len(deleted) > 0 || len(run.Evictions) != 3 {
		t.Errorf("the taint deleted %v in %s", deleted, run.Output)
	}
	w.has("node/n1", ".spec.taints[*].key", "a")
	w.unchanged(gentle)
}

func TestAGentleTaintThatFailsLiftsItsFence_Full(t *testing.T) {
	w := newWorld(t)
	w.onNode("n1", workload("Deployment", "web", "", ""), budget("web", "maxUnavailable: 0"))
	w.run(0, w.steps("\n- {name: Taint, onFailure: warn, timeout: 5s, taint: {name: n1, add: ['a:NoExecute'], evict: true}}"), "--skip-rehearsal").Says("warned")
	w.has("node/n1", ".spec.taints", "")
}

func TestThePodsThatATaintDeletesAreForetoldAndRecorded_Full(t *testing.T) {
	w := newWorld(t)
	w.onNode("n1", workload("Deployment", "plain", "", ""), workload("Deployment", "anyeffect", "", "tolerations: [{key: a, operator: Exists}],"),
		workload("Deployment", "anykey", "", "tolerations: [{operator: Exists}],"),
		workload("Deployment", "later", "", "tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 3600}],"))
	run := w.succeed(w.steps("\n- {name: Taint, taint: {name: n1, add: ['a:NoExecute']}}"))
	if len(run.Evictions) != 2 || !run.Evictions[0].Possible || run.Evictions[1].Workload != "deployment shop/plain" || run.Evictions[1].Cause != "taint" {
		t.Errorf("want plain to go now and later to go later: %s", run.Output)
	}
	w.succeed(w.steps(`
- {name: Discourage, taint: {all: true, add: ["b:PreferNoSchedule"]}}
- {name: Restart, restart: {resource: deploy, name: plain}}`))

	// A pod that a taint will delete later can still be evicted now.
	w.succeed(w.steps(`
- {name: Untaint, taint: {name: n1, remove: [a-]}}
- {name: Taint, taint: {name: n1, add: ["a:NoExecute"]}}
- {name: Restart, timeout: 1m, restart: {resource: deploy, name: later}}`))
}

func TestDrainWaitsForBudgetsAndNeverDeletes(t *testing.T) {
	w := newWorld(t, workload("DaemonSet", "agent", "", ""))
	// a's budget counts b too, so it opens only once b is Ready elsewhere.
	w.onNode("n1", workload("Deployment", "a", "", ""), workload("Deployment", "b", "", ""), workload("Deployment", "kept", "", ""),
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: pair, namespace: shop}, spec: {minAvailable: 1, selector: {matchExpressions: [{key: app, operator: In, values: [a, b]}]}}}")
	drain := func(node, timeout string) string {
		return w.steps(`
- {name: Cordon, cordon: {name: ` + node + `}}
- {name: Drain, timeout: ` + timeout + `, drain: {name: ` + node + `, keep: pod.metadata.labels.app == "kept"}}`)
	}
	mark := w.Audit.Mark()
	run := w.succeed(drain("n1", "2m"))
	if len(run.Evictions) != 2 {
		t.Errorf("want a and b evicted: %s", run.Output)
	}
	w.rollback(0, run)

	w.onNode("n2", workload("Deployment", "c", "", ""), budget("c", "maxUnavailable: 0"))
	w.plan(3, drain("n2", "2m")).Finding("budget", "poddisruptionbudget shop/c")
	w.run(1, drain("n2", "6s"), "--skip-rehearsal").Says("pod shop/c-", "disruption budget c ")
	for _, request := range w.Audit.Since(t, mark).By("runbook").Writes() {
		if request.Verb == "delete" {
			t.Errorf("fell back to %v", request)
		}
	}
	w.has("node/n2", ".spec.unschedulable", "")
}

func TestRestartReplacesEachPodOnceWithinItsBudget(t *testing.T) {
	w := newWorld(t, workload("StatefulSet", "db", "replicas: 3,", ""), budget("db", "minAvailable: 2"))
	if run := w.succeed(w.steps("\n- {name: Restart, restart: {resource: namespaces, name: shop}}")); len(run.Evictions) != 3 {
		t.Errorf("want three evictions: %s", run.Output)
	}
	w.has("pods", ".items[*].status.conditions[?(@.type=='Ready')].status", "True True True")
}
