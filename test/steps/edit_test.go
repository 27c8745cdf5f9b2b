package steps

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const tolerations = ".spec.template.spec.tolerations"

func TestATolerationIsAddedOnceAndTakenBack(t *testing.T) {
	w := newWorld(t, workload("Deployment", "with", "", "tolerations: [{key: a, value: x}],"), workload("Deployment", "without", "", ""))
	before := w.state("deployments")
	runbook := w.steps(`
- name: Tolerate
  place: {resource: deploy, names: [with, without], tolerations: [{key: a, operator: Equal, value: x}, "b:NoSchedule"]}
- {name: Wait, rollout: {resource: deploy, all: true}}`)
	run := w.succeed(runbook)
	w.has("deploy/with", tolerations, `[{"key":"a","value":"x"},{"effect":"NoSchedule","key":"b","operator":"Exists"}]`)
	w.unchanged(runbook)
	w.rollback(0, run)
	before.Holds()
}

func TestAPatchIsStrictAndIdempotent(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""))
	before := w.state("deployments")
	misspelt := w.steps(`
- {name: Patch, patch: {resource: deploy, name: web, merge: {spec: {template: {spec: {tolerrations: [{key: a, operator: Exists}]}}}}}}`)
	w.plan(3, misspelt).Says("tolerrations")
	w.run(1, misspelt, "--skip-rehearsal").Says("tolerrations")
	snapshot := drive.File(t, "all.yaml", w.kubectl("get", "nodes,deploy,pods", "-o", "yaml"))
	w.plan(3, misspelt, "--snapshot", snapshot).Says("tolerrations", "did you mean")

	for _, patch := range []string{
		`merge: {spec: {template: {spec: {containers: [{name: main, image: other, resources: {requests: {cpu: 0.5}}}]}}}}`,
		`strategic: {spec: {template: {spec: {containers: [{name: main, env: [{name: A, value: b}]}]}}}}`,
		`json: [{op: add, path: /spec/template/spec/containers/-, value: {name: side, image: app, imagePullPolicy: Always, resources: {}, terminationMessagePath: /x, terminationMessagePolicy: File}}]`,
	} {
		runbook := w.steps("\n- {name: Patch, patch: {resource: deploy, name: web, " + patch + "}}")
		run := w.succeed(runbook)
		if len(run.Changes) != 1 {
			t.Errorf("%s changed nothing", patch)
		}
		w.unchanged(runbook)
		w.rollback(0, run)
		before.Holds()
	}
}

func TestOnlyTheTaintThatWasAddedIsRemoved(t *testing.T) {
	w := newWorld(t)
	w.kubectl("taint", "node", "n1", "infra=reserved:NoSchedule")
	before := w.state()
	run := w.succeed(w.steps(`
- {name: Taint, taint: {name: n1, add: ["infra=reserved:NoSchedule", "infra=reserved:NoExecute"]}}`))
	w.has("node/n1", ".spec.taints[*].effect", "NoSchedule NoExecute")
	w.rollback(0, run)
	before.Holds()

	w.Run("run", "--yes", w.steps(`
- {name: Taint, taint: {name: n1, add: ["a=1:NoSchedule", "a=2:NoSchedule"]}}`)).Exits(2).Says("same key and effect")
	w.run(3, w.steps(`
- {name: Taint, taint: {name: n1, add: ["infra=other:NoSchedule"]}}`)).Says("overwrite: true")
}

func TestAnotherWritersTaintsAreNeverLost(t *testing.T) {
	w := newWorld(t)
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprint("pool-", i))
	}
	w.AddNodes(t, lab.Nodes(names...)...)
	ctx, stop := context.WithCancel(t.Context())
	added := make(chan int)
	go func() {
		n := 0
		for i := 0; ctx.Err() == nil && i < 5000; i++ {
			nodes := w.Client.CoreV1().Nodes()
			if node, err := nodes.Get(t.Context(), names[i%len(names)], metav1.GetOptions{}); err == nil {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: fmt.Sprint("other-", i), Effect: corev1.TaintEffectPreferNoSchedule})
				if _, err := nodes.Update(t.Context(), node, metav1.UpdateOptions{}); err == nil {
					n++
				}
			}
		}
		added <- n
	}()
	w.run(1, w.steps(`
- {name: Taint, taint: {all: true, add: ["ours:NoSchedule"]}}
- {name: Check, assert: {resource: nodes, all: true, each: 'hasTaint(object, "ours")'}}`+fails), "--skip-rehearsal").Says("step 3 (Fail)")
	stop()
	want, keys := <-added, w.kubectl("get", "nodes", "-o", "jsonpath={.items[*].spec.taints[*].key}")
	if got := strings.Count(keys, "other-"); got != want || want == 0 || strings.Contains(keys, "ours") {
		t.Errorf("the other writer added %d taints, and %d are there; ours is there: %t", want, got, strings.Contains(keys, "ours"))
	}
}

func TestLabelsAreExactlyAsTyped(t *testing.T) {
	w := newWorld(t)
	w.succeed(w.steps(`
- name: Label
  label:
    resource: nodes
    name: n1
    set:
      gpu: true
      tier: 010
      v: 1.10
      ok: no
      infra:
- {name: Annotate, annotate: {resource: no, name: n1, set: {note: 1.10}}}`))
	w.has("node/n1", ".metadata.labels['gpu','tier','v','ok']", "true 010 1.10 no")
	w.has("node/n1", ".metadata.annotations.note", "1.10")
	if got := w.kubectl("get", "nodes", "-l", "infra=", "-o", "name"); got != "node/n1" {
		t.Errorf("infra= picks %q", got)
	}
}

func TestAnEmptyOrMissingTargetIsAnErrorBeforeAnyWrite(t *testing.T) {
	w := newWorld(t)
	runbook := drive.Runbook(t, `
params: {names: {type: list}, selector: {type: string}}
steps:
- {name: First, label: {resource: nodes, name: n1, set: {a: b}}}
- name: Second
  label:
    resource: nodes
    names: ${{ params.names }}
    selector: ${{ params.selector }}
    set: {c: d}`)
	mark := w.Audit.Mark()
	w.Run("run", "--yes", runbook).Exits(2).Says("no target")
	w.Run("run", "--yes", runbook, "--set", "names=").Exits(2).Says("list of names is empty")
	w.Run("run", "--yes", runbook, "--set", "selector=").Exits(2).Says("selector is empty")
	w.run(3, runbook, "--set", "selector=nobody=home").Says("no nodes match")
	w.run(3, runbook, "--set", "names=n1, n9").Says("node n9: not found")
	w.run(3, w.steps("\n- {name: Read, confirm: {resource: widgets, all: true}}")).Says("serves no resource")
	if writes := w.Audit.Since(t, mark).By("runbook").Stored(); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestARevertedChangeIsNoSuccess_Full(t *testing.T) {
	w := newWorld(t)
	before := w.state()
	p := w.Start("run", "--yes", w.steps(`
- {name: Label, label: {resource: nodes, names: [n1, n2], set: {pool: web}}}
- {name: Hold on, wait: {resource: nodes, name: n1, until: object.metadata.labels.pool == "db"}}`))
	p.AwaitLog("Hold on")
	w.kubectl("label", "node", "n1", "pool=db", "--overwrite", "--field-manager=the-controller")
	p.Wait().Exits(4).Says("did not hold", "the-controller")
	w.has("node/n1", ".metadata.labels.pool", "db")
	w.kubectl("label", "node", "n1", "pool-")
	before.Holds()

	p = w.Start("run", "--yes", "--settle", "8s", w.steps("\n- {name: Label, label: {resource: nodes, name: n1, set: {pool: web}}}"))
	p.AwaitLog("settle")
	w.kubectl("label", "node", "n1", "pool-")
	p.Wait().Exits(1).Says("did not hold")
}

func TestALabelStaysWhileAPlacementThatCouldNotBeUndoneNeedsIt_Full(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""))
	run := w.succeed(w.steps(`
- {name: Label, label: {resource: nodes, name: n1, set: {pool: web, spare: x}}}
- name: Place
  place: {resource: deploy, name: web, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}}}}
- {name: Wait, rollout: {resource: deploy, name: web}}`))
	w.kubectl("patch", "deploy/web", "--type=json", "-p", `[{"op": "add", "value": {"key": "broken", "operator": "DoesNotExist"},
		"path": "/spec/template/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions/-"}]`)
	if back := w.rollback(4, run); len(back.Remaining) != 2 {
		t.Errorf("want the placement and the label to remain: %s", back.Output)
	}
	w.has("node/n1", ".metadata.labels.pool", "web")
	w.has("node/n1", ".metadata.labels.spare", "")
}

func TestApplyAndDeleteAreUndone(t *testing.T) {
	w := newWorld(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop}, data: {a: b}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: shop}, data: {a: b}}", workload("Deployment", "web", "", ""))
	before := w.state("configmaps", "secrets", "deployments")
	apply := `
- name: Apply
  apply:
    objects:
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {c: d}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: new}, data: {a: b}}
    - {apiVersion: v1, kind: Secret, metadata: {name: new}, stringData: {a: hidden}}`
	run := w.succeed(w.steps(`
- {name: Label, label: {resource: cm, name: old, set: {a: b}}}
- {name: Delete, delete: {resource: cm, name: old}}
- {name: Delete, delete: {resource: deploy, name: web}}` + apply))
	w.has("cm/kept", ".data", `{"a":"b","c":"d"}`)
	w.unchanged(w.steps(apply))
	w.rollback(0, run)
	before.Holds()
	w.has("deploy/web", ".status.readyReplicas", "1")

	run = w.succeed(w.steps(apply))
	w.kubectl("patch", "cm/new", "-p", `{"data": {"mine": "too"}}`)
	w.rollback(4, run).Says("configmap shop/new", "kubectl-patch")
	w.has("cm/new", ".data.mine", "too")
}

func TestWhatTheRunCreatedStaysOnceOthersUseIt_Full(t *testing.T) {
	w := newWorld(t)
	first := w.succeed(w.steps(`
- name: Apply
  apply: {objects: [{apiVersion: v1, kind: Namespace, metadata: {name: team}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: new}, data: {a: b}}]}
- {name: Patch, patch: {resource: cm, name: new, merge: {data: {a: c}}}}`))
	later := w.succeed(w.steps("\n- {name: Patch, patch: {resource: cm, name: new, merge: {data: {later: run}}}}"))
	w.kubectl("-n", "team", "create", "secret", "generic", "theirs")
	w.rollback(4, first).Says("data.later", "secret team/theirs")

	w.rollback(0, later)
	w.kubectl("-n", "team", "delete", "secret", "theirs")
	w.rollback(0, first)
	if w.kubectl("get", "cm/new", "ns/team", "--ignore-not-found") != "" {
		t.Error("they are still there")
	}
}

func TestAFieldThatTheRunPutBackIsSomebodyElsesAfterwards(t *testing.T) {
	w := newWorld(t)
	run := w.succeed(w.steps(`
- {name: Cordon, cordon: {name: n1}}
- {name: Uncordon, uncordon: {name: n1}}`))
	w.kubectl("cordon", "n1")
	w.rollback(0, run)
	w.has("node/n1", ".spec.unschedulable", "true")
}

func TestNoRollbackListsWhatRemains(t *testing.T) {
	w := newWorld(t)
	before := w.state()
	run := w.run(4, w.steps(`
- {name: Warn, onFailure: warn, assert: {that: "false"}}
- {name: Label, label: {resource: nodes, all: true, set: {a: b}, batch: 2, pause: 10ms}}`+fails), "--skip-rehearsal", "--no-rollback")
	if len(run.Remaining) != 3 || run.Steps[0].Status != "warned" {
		t.Errorf("want a warning, and three labels to remain: %s", run.Output)
	}
	w.rollback(0, run)
	before.Holds()
}
