package steps

import (
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
)

func (w world) keepsPods(app string, uids []string) {
	w.t.Helper()
	if now := w.podsOf(app); !slices.Equal(now, uids) {
		w.t.Errorf("the pods of %s were %v, and are %v", app, uids, now)
	}
}

func TestOrphanedPodsRunOnAndAreAdoptedAgain(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "replicas: 2,", ""), workload("StatefulSet", "db", "replicas: 2,", ""), workload("DaemonSet", "agent", "", ""))
	owner := w.kubectl("get", "sts/db", "-o", "jsonpath={.metadata.uid}")
	w.add("{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, namespace: shop, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: " + owner + "}]}}")
	before := w.state("deployments", "statefulsets", "daemonsets", "configmaps")
	web, db, agent := w.podsOf("web"), w.podsOf("db"), w.podsOf("agent")
	runbook := w.steps(`
- name: Orphan
  forEach: [deployments, statefulsets, daemonsets]
  delete: {resource: "${{ item }}", all: true, cascade: orphan}
- {name: Count, assert: {resource: pods, all: true, that: len(objects) == 7}}`)
	plan := w.plan(0, runbook)
	if plan.Plan.Unverified > 0 || plan.Plan.Rollback.Status != "passed" || len(plan.Moves) > 0 {
		t.Errorf("the plan does not keep the pods: %s", plan.Output)
	}
	run := w.run(0, runbook)
	plan.Foretold(run)
	run.Says("configmap shop/owned stays")
	w.has("pod/db-0", ".metadata.ownerReferences", "")

	if undo := w.JSON(0, "rollback", run.RunID, "--dry-run"); len(undo.Moves) > 0 {
		t.Errorf("the rehearsed undo replaces pods: %s", undo.Output)
	}
	w.rollback(0, run)
	w.has("pod/db-0", ".metadata.ownerReferences[*].name", "db")
	w.WaitSettled(t, "shop")
	w.keepsPods("web", web)
	w.keepsPods("db", db)
	w.keepsPods("agent", agent)
	before.Holds()

	w.plan(3, w.steps("\n- {name: Delete, delete: {resource: ns, name: shop, cascade: orphan}}")).Says("would not keep the objects")
	w.Run("validate", w.steps("\n- {name: Delete, delete: {resource: sts, name: db, cascade: orfan}}")).Exits(2).Says("test.yaml:5:", `"orphan"`)
}

func TestARunWaitsForTheSuccessorOfAnOrphaningWorkload(t *testing.T) {
	manifest := workload("StatefulSet", "db", "replicas: 2,", "")
	w := newWorld(t, manifest)
	pods := w.podsOf("db")
	runbook := w.steps("\n- {name: Orphan, delete: {resource: sts, name: db, cascade: orphan, replaced: true}}")
	if plan := w.plan(0, runbook); plan.Plan.Unverified != 1 {
		t.Errorf("the plan claims to know what the operator does: %s", plan.Output)
	}
	w.run(1, runbook, "--step-timeout", "4s").Says("statefulset shop/db has not been created again")
	w.keepsPods("db", pods)

	succeedBy := func(successor string, args ...string) *drive.Output {
		run := w.Start(append([]string{"run", runbook, "-n", "shop", "--yes"}, args...)...)
		run.AwaitLog("has not been created again")
		w.Apply(t, successor)
		return run.Wait()
	}
	succeedBy(manifest).Exits(0)
	w.has("pod/db-1", ".metadata.ownerReferences[*].name", "db")
	w.keepsPods("db", pods)

	unplaceable := strings.Replace(manifest, "containers:", "nodeSelector: {disk: ssd}, containers:", 1)
	succeedBy(unplaceable, "--step-timeout", "8s", "--no-rollback").Exits(4).Says("less available than before")
}
