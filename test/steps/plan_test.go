package steps

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestLaterStepsSeeEarlierOnesAndNothingIsStored(t *testing.T) {
	w := newWorld(t)
	runbook := w.steps(`
- {name: Label, label: {resource: nodes, name: n1, set: {pool: web}}}
- {name: Taint, taint: {selector: pool=web, add: ["web:NoSchedule"]}}
- name: Create
  apply:
    objects:
    - {apiVersion: v1, kind: Namespace, metadata: {name: fresh}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: in, namespace: fresh}, data: {a: b}}
- {name: Check, assert: {resource: cm, namespace: fresh, name: in, each: object.data.a == "b"}}
- {name: Check, assert: {resource: nodes, name: n1, each: 'hasTaint(object, "web") && condition(object, "Ready")'}}`)
	mark := w.Audit.Mark()
	if plan := w.plan(0, runbook); len(plan.Changes) != 4 || plan.Plan.Unverified > 0 || plan.Plan.Rollback.Status != "passed" {
		t.Errorf("want four changes, all verified: %s", plan.Output)
	}
	if writes := w.Audit.Since(t, mark).By("runbook").Stored(); len(writes) > 0 {
		t.Errorf("the plan stored %v", writes)
	}
	w.succeed(runbook)
}

func TestAMisspeltFieldInAnExpressionIsCaught(t *testing.T) {
	w := newWorld(t, barePod)
	for _, step := range []string{
		`wait: {resource: pods, name: notyet, until: object.status.phse == "Running"}`,
		`assert: {resource: pods, all: true, that: 'none(objects, .status.phse == "Failed")'}`,
	} {
		w.plan(3, w.steps("\n- {name: Check, "+step+"}")).Says("status.phse", "phase")
	}
	w.plan(0, w.steps("\n- {name: Check, assert: {resource: pods, all: true, each: object.status.reason == nil}}"))
}

func TestWhatCannotBeKnownIsUnverifiedAndWhatWasWrongDoesNotBlock(t *testing.T) {
	w := newWorld(t)
	w.Apply(t, workload("Deployment", "broken", "", "nodeSelector: {pool: none},"))
	lab.Eventually(t, func() error {
		if len(w.PodNodes(t, "shop", "app=broken")) == 0 {
			return errors.New("there is no pod yet")
		}
		return nil
	})
	plan := w.plan(0, w.steps(`
- {name: Place, place: {resource: deploy, name: broken, tolerations: [a]}}
- {name: Wait, id: done, wait: {resource: nodes, name: n1, until: 'hasLabel(object, "patched")'}}
- {name: Check, assert: {that: 'hasLabel(steps.done.objects[0], "patched")'}}`))
	if plan.Plan.Unverified != 2 || len(plan.Findings) > 0 {
		t.Errorf("want two unverified steps and no finding: %s", plan.Output)
	}
	w.Run("why", "deploy/broken", "-n", "shop").Exits(0).Says("pool=none", "n1, n2, n3")
}

func TestAnUnverifiedWaitHidesNoFinding(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""))
	w.plan(3, w.steps("\n- {name: Approval, wait: {resource: deploy, name: web, until: 'hasLabel(object, \"approved\")'}}"+
		move("deploy", "web", "pool: none", ""))).Finding("pending", "deployment shop/web")
}

func TestAPatchCannotRenameOrWriteStatus(t *testing.T) {
	w := newWorld(t)
	for patch, says := range map[string]string{"metadata: null": "cannot change", "metadata: {name: n9}": "cannot change", "status: {phase: Gone}": "its status"} {
		w.plan(3, w.steps("\n- {name: Patch, patch: {resource: nodes, name: n1, merge: {"+patch+"}}}")).Says(says)
	}
}

func TestAPieceOfASecretIsSecret(t *testing.T) {
	w := newWorld(t)
	run := w.run(0, drive.Runbook(t, `
params: {login: {type: string, secret: true}}
vars: {parts: '${{ split(params.login, ":") }}'}
steps:
- {name: Note, annotate: {resource: nodes, name: n1, set: {a: "${{ vars.parts[1] }}"}}}`), "--set", "login=someone:marker42")
	w.has("node/n1", ".metadata.annotations.a", "marker42")
	if strings.Contains(run.Stdout+run.Stderr, "marker42") {
		t.Errorf("it is shown by %s", run.Output)
	}
}

func TestTheFindingsOfANodeChange_Full(t *testing.T) {
	w := newWorld(t)
	w.OpenShift(t)
	w.kubectl("label", "node", "n1", "pool=web")
	w.kubectl("annotate", "node", "n1", "machine.openshift.io/machine=api/m1")
	w.add(workload("Deployment", "web", "", "nodeSelector: {pool: web},"), workload("DaemonSet", "agent", "", ""),
		"{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: web}, spec: {nodeSelector: {matchLabels: {pool: web}}}}")
	runbook := w.steps(`
- {name: Unlabel, label: {resource: nodes, name: n1, remove: [pool]}}
- {name: Taint, taint: {name: n2, add: ["a:NoSchedule"]}}`)
	plan := w.plan(3, runbook)
	plan.Finding("reboot", "node n1")
	plan.Finding("drift", "node n1")
	plan.Finding("stranded", "deployment shop/web")
	if nodes := plan.Finding("stranded", "daemonset shop/agent").Nodes; strings.Join(nodes, ",") != "n2" {
		t.Errorf("the DaemonSet loses %v, want n2", nodes)
	}
	w.plan(0, runbook, "--allow", "reboot")
}

func TestEveryMissingPermissionIsListedAndAReaderCanPlan(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""))
	w.kubectl("create", "clusterrole", "reader", "--verb=get,list,watch", "--resource=nodes,pods,namespaces,deployments,replicasets")
	w.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
	reader := drive.User{T: t, Kubeconfig: w.KubeconfigForUser(t, "reader")}
	runbook := w.steps("\n- {name: Label, label: {resource: nodes, name: n1, set: {pool: web}}}" + move("deploy", "web", "pool: web", ""))
	plan := reader.JSON(0, "plan", runbook, "-n", "shop")
	if len(plan.Changes) != 2 || len(plan.Moves) != 1 || len(plan.Plan.Unchecked) == 0 {
		t.Errorf("want the changes, the move and what was not checked: %s", plan.Output)
	}
	reader.Run("run", runbook, "-n", "shop", "--yes").Exits(3).Says(`patch nodes "n1"`, `patch deployments.apps "web"`, "create secrets", "leases")
	nobody := drive.User{T: t, Kubeconfig: w.KubeconfigForUser(t, "nobody")}
	nobody.Run("run", runbook, "-n", "shop", "--yes").Exits(3).Says(`get nodes "n1"`, `patch nodes "n1"`)
}

func TestASavedPlanBindsTheChanges(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""))
	w.kubectl("label", "node", "n1", "pool=web")
	saved := filepath.Join(t.TempDir(), "plan")
	runbook := drive.Runbook(t, `
params: {key: {type: string, default: a}}
steps:
- {name: Note, annotate: {resource: nodes, selector: pool=web, set: {"${{ params.key }}": "${{ run.id }}"}}}
- {name: Label, label: {resource: pods, selector: app=web, set: {seen: x}}}`)
	w.plan(0, runbook, "--out", saved)
	w.run(3, runbook, "--plan", saved, "--set", "key=b").Says("parameter key")
	w.kubectl("label", "node", "n2", "pool=web")
	w.run(3, runbook, "--plan", saved).Says("stale", "node n2")

	// Neither another resourceVersion nor another pod name is drift.
	w.kubectl("label", "node", "n2", "pool-")
	w.kubectl("label", "node", "n1", "other=x")
	w.kubectl("delete", "pods", "--all")
	w.WaitSettled(t, "shop")
	run := w.run(0, runbook, "--plan", saved)
	w.has("node/n1", ".metadata.annotations.a", run.RunID)
}

func TestASavedPlanHoldsTheRunAtEachWrite_Full(t *testing.T) {
	w := newWorld(t)
	w.kubectl("label", "node", "n1", "pool=web")
	saved := filepath.Join(t.TempDir(), "plan")
	runbook := w.steps(`
- {name: Hold on, wait: {resource: nodes, name: n2, until: 'hasLabel(object, "pool")'}}
- {name: Taint, taint: {selector: pool=web, add: ["a:NoSchedule"]}}`)
	w.plan(0, runbook, "--out", saved)
	p := w.Start("run", runbook, "-n", "shop", "--plan", saved)
	p.AwaitLog("Hold on")
	w.kubectl("label", "node", "n2", "pool=web")
	p.Wait().Exits(1).Says("approved plan", "node n2")
	w.has("nodes", ".items[*].spec.taints", "")
}

func TestASnapshotPlansLikeTheCluster(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "replicas: 2,", ""), workload("DaemonSet", "agent", "", ""))
	runbook := w.steps("\n- {name: Label, label: {resource: nodes, name: n1, set: {pool: web}}}" + move("deploy", "web", "pool: web", "") +
		"\n- {name: Taint, taint: {name: n2, add: ['a:NoExecute']}}")
	own := filepath.Join(t.TempDir(), "snapshot.json")
	w.Run("snapshot", "--out", own).Exits(0)
	plans := []*drive.Result{
		w.plan(0, runbook, "--snapshot", own),
		w.plan(0, runbook, "--snapshot", drive.File(t, "all.yaml", w.kubectl("get", "nodes,deploy,ds,pods", "-o", "yaml"))),
	}
	run := w.run(0, runbook)
	for _, plan := range plans {
		plan.Foretold(run)
		plan.Finding("stranded", "daemonset shop/agent")
	}
}

func TestAnUnreachableClusterGivesOneMessage_Full(t *testing.T) {
	w := newWorld(t)
	w.StopAPIServer()
	out := w.Run("run", "--yes", w.steps(fails)).Exits(3).Says("cannot reach the cluster")
	if err := w.StartAPIServer(t.Context()); err != nil || strings.Contains(out.Stderr, "goroutine") {
		t.Errorf("%v after %s", err, out)
	}
}
