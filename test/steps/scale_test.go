package steps

import (
	"strings"
	"testing"
	"time"

	"github.com/runbook/runbook/test/lab"
)

// podsOf returns the UIDs of an app's pods, terminating ones included.
func (w world) podsOf(app string) []string {
	w.t.Helper()
	return strings.Fields(w.kubectl("get", "pods", "-l", "app="+app, "-o", "jsonpath={.items[*].metadata.uid}"))
}

func (w world) hasPods(want int, apps ...string) {
	w.t.Helper()
	for _, app := range apps {
		if got := len(w.podsOf(app)); got != want {
			w.t.Errorf("%s has %d pods, want %d", app, got, want)
		}
	}
}

func TestScalingWaitsForPodsToComeAndGo(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "replicas: 2,", ""), workload("StatefulSet", "db", "replicas: 2,", ""), workload("ReplicaSet", "bare", "replicas: 2,", ""))
	w.Kubelet.Give(lab.Behaviour{ReadyAfter: 300 * time.Millisecond, EndAfter: 700 * time.Millisecond})
	before := w.state("deployments", "statefulsets", "replicasets")
	for app, resource := range map[string]string{"web": "deploy", "db": "sts", "bare": "rs"} {
		up := w.steps("\n- {name: Up, scale: {resource: " + resource + ", name: " + app + ", replicas: 4}}")
		run := w.succeed(up)
		if ready := w.kubectl("get", "pods", "-l", "app="+app, "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`); ready != "True True True True" {
			t.Errorf("the pods of %s are Ready: %s", app, ready)
		}
		w.unchanged(up)
		w.rollback(0, run)
		w.hasPods(2, app)

		run = w.succeed(w.steps("\n- {name: Stop, scale: {resource: " + resource + ", name: " + app + ", replicas: 0}}"))
		w.hasPods(0, app)
		w.rollback(0, run)
		w.hasPods(2, app)
	}
	before.Holds()
}

func TestScalingSaysWhatIsInItsWay(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""), workload("DaemonSet", "agent", "", ""),
		workload("Deployment", "pinned", "replicas: 0,", "nodeSelector: {disk: ssd},"))
	scale := func(fields string) string { return w.steps("\n- {name: Scale, scale: {" + fields + "}}") }
	w.Run("validate", scale("resource: deploy, name: web, replicas: -1")).Exits(2).Says("test.yaml:5:", "0 or more")
	w.Run("validate", scale("resource: deploy, name: web")).Exits(2).Says("scale needs replicas")
	w.plan(3, scale("resource: ds, name: agent, replicas: 0")).Says("daemonset shop/agent has no replicas")
	w.plan(3, scale("resource: rs, selector: app=web, replicas: 0")).Says("belongs to the Deployment web")
	w.plan(3, scale("resource: deploy, name: pinned, replicas: 1")).Finding("pending", "deployment shop/pinned")
	if plan := w.plan(0, scale("resource: deploy, name: web, replicas: 3")); plan.Plan.Unverified > 0 || plan.Plan.Rollback.Status != "passed" {
		t.Errorf("the plan is in doubt: %s", plan.Output)
	}

	w.Life(t).AutoscalePods("Deployment", "shop", "web")
	w.plan(0, scale("resource: deploy, name: web, replicas: 3")).Says("horizontalpodautoscaler shop/web keeps deployment shop/web between 1 and 100 pods")
	if plan := w.plan(0, scale("resource: deploy, name: web, replicas: 0")); strings.Contains(plan.Stdout, "horizontalpodautoscaler shop/web") {
		t.Errorf("an autoscaler rests at 0, but the plan warns: %s", plan.Output)
	}
}

// poolCRD is a custom resource whose count is not where a Deployment's is.
const poolCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.scale.example.com}
spec:
  group: scale.example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
  - name: v1
    served: true
    storage: true
    schema: &any {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
  - {name: v1alpha1, served: true, storage: false, schema: *any}`

func TestScalingACustomResourceWaitsForItsOperator(t *testing.T) {
	w := newWorld(t, poolCRD, workload("StatefulSet", "db", "replicas: 1,", ""))
	w.add("{apiVersion: scale.example.com/v1, kind: Pool, metadata: {name: db, namespace: shop}, spec: {size: 1}, status: {size: 1}}")
	uid := w.kubectl("get", "pool/db", "-o", "jsonpath={.metadata.uid}")
	w.kubectl("patch", "sts/db", "-p", `{"metadata": {"ownerReferences": [{"apiVersion": "scale.example.com/v1", "kind": "Pool", "name": "db", "uid": "`+uid+`"}]}}`)
	w.Kubelet.Give(lab.Behaviour{EndAfter: 500 * time.Millisecond})
	operate := func(size string) {
		w.has("pool/db", ".spec.size", size)
		w.kubectl("scale", "sts/db", "--replicas", size)
		w.kubectl("patch", "pool/db", "--type", "merge", "-p", `{"status": {"size": `+size+`}}`)
	}
	w.plan(3, w.steps("\n- {name: Up, scale: {resource: pools.v1alpha1.scale.example.com, name: db, replicas: 3}}")).Says("no scale subresource in v1alpha1")

	runbook := w.steps("\n- {name: Up, scale: {resource: pools, name: db, replicas: 3}}")
	if plan := w.plan(0, runbook); plan.Steps[0].Status != "unverified" {
		t.Errorf("the plan claims to know what the operator does: %s", plan.Output)
	}
	run := w.Start("run", runbook, "-n", "shop", "--yes", "--run-id", "up")
	run.AwaitLog("its operator has not finished")
	operate("3")
	run.Wait().Exits(0)
	w.hasPods(3, "db")

	undo := w.Start("rollback", "up", "--yes")
	undo.AwaitLog("the operator did not act")
	operate("1")
	undo.Wait().Exits(0)
	w.hasPods(1, "db")
}
