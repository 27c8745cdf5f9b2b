package harm_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestARunThatLeavesAWorkloadWorseOffIsUndone(t *testing.T) {
	for kind, spec := range map[string]string{"Deployment": "replicas: 4,", "StatefulSet": "replicas: 2,", "DaemonSet": ""} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t, workload(kind, "web", spec))
			w.Kubelet.Give(neverReady, lab.WithImage("broken"))
			before := drive.Capture(t, w.Lab, strings.ToLower(kind)+"s")
			result := w.run(1, setImage("resource: "+kind+", name: web", "broken"), "--step-timeout=3s")
			if found := result.Finding("unhealthy", strings.ToLower(kind)+" shop/web"); found.Step != "1" {
				t.Errorf("it blames step %s", found.Step)
			}
			w.WaitSettled(t, "shop")
			before.Holds()
		})
	}
}

func TestHarmCanBeAllowed(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "replicas: 2, strategy: {type: Recreate},"))
	w.Kubelet.Give(neverReady, lab.WithImage("broken"))
	w.run(0, setImage("resource: deployments, name: web", "broken"), "--allow=unhealthy")
	w.awaitReady("web", 0)
}

func TestAStepCanAllowHarm(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "strategy: {type: Recreate},"))
	w.Kubelet.Give(neverReady, lab.WithImage("broken"))
	w.run(0, strings.Replace(setImage("resource: deployments, name: web", "broken"), "patch:", "allow: [unhealthy], patch:", 1))
	w.awaitReady("web", 0)
}

func TestASlowRolloutOutlastsTheTimeoutWhileItGetsOn(t *testing.T) {
	w := newWorld(t, workload("StatefulSet", "web", "replicas: 4,"))
	w.Kubelet.Give(lab.Behaviour{ReadyAfter: 2 * time.Second}, lab.WithImage("slow"))
	result := w.run(0, setImage("resource: statefulsets, name: web", "slow"), "--step-timeout=6s")
	if err := w.Settled(t.Context(), "shop"); err != nil || len(result.Warnings) > 0 {
		t.Errorf("%v: %s", err, result.Output)
	}
}

func TestWhatWasBrokenOrAskedForBlocksNothing(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "replicas: 2,"), workload("Deployment", "old", ""))
	w.Kubelet.Give(neverReady, lab.Labelled("app", "sick"))
	w.Apply(t, workload("Deployment", "sick", "replicas: 2, strategy: {type: Recreate},"))
	w.run(0, setImage("resource: deployments, name: sick", "other")+`
- {name: Stop, patch: {resource: deployments, name: web, merge: {spec: {replicas: 0}}}}
- {name: Delete, delete: {resource: deployments, name: old}}`, "--step-timeout=20s")
}

func TestABatchWaitsForTheLastOnesDamage(t *testing.T) {
	const recreate = "strategy: {type: Recreate},"
	w := newWorld(t, workload("Deployment", "a", recreate), workload("Deployment", "b", recreate))
	w.Kubelet.Give(neverReady, lab.WithImage("broken"))
	result := w.run(1, setImage("resource: deployments, selector: tier=shop, batch: 1", "broken"), "--step-timeout=3s")
	result.Finding("unhealthy", "deployment shop/a")
	if len(result.Changes) != 1 {
		t.Errorf("it went on to the second: %v", result.Lines())
	}
}

func TestAStuckRolloutThatCostsNothingHoldsNoBatchBack(t *testing.T) {
	const surge = "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 1}},"
	w := newWorld(t, workload("Deployment", "a", surge), workload("Deployment", "b", surge))
	w.Kubelet.Give(neverReady, lab.WithImage("next"))
	first := w.kubectl("get", "replicasets", "-o", "name")
	w.life.Mutate("replicasets", func(set *unstructured.Unstructured) error {
		if !strings.Contains(first, set.GetName()) {
			return nil
		}
		return unstructured.SetNestedField(set.Object, int64(2), "spec", "replicas")
	})
	result := w.run(0, setImage("resource: deployments, selector: tier=shop, batch: 1", "next"), "--step-timeout=2s", "--skip-rehearsal")
	w.wantWarning(result, "deployment shop/b is as available as before, but has not rolled out")
}

func TestPendingStaysAllowedBesideAPodThatWasBroken(t *testing.T) {
	w := newWorld(t)
	w.kubectl("cordon", "n3")
	w.add(workload("Deployment", "web", ""))
	home := w.kubectl("get", "pods", "-o", "jsonpath={.items[0].spec.nodeName}")
	w.kubectl("cordon", home)
	w.Kubelet.Give(neverReady, w.life.Replacements())
	w.kubectl("scale", "deployment", "web", "--replicas=2")
	w.kubectl("wait", "deployment/web", "--for=jsonpath={.status.replicas}=2")
	w.kubectl("wait", "pods", "--all", "--for=condition=PodScheduled")
	w.kubectl("cordon", "n1", "n2")
	w.run(0, "\n- {name: Taint, taint: {name: "+home+", add: [\"k=v:NoExecute\"]}}", "--allow=pending", "--step-timeout=10s")
}

func TestHarmThroughANodeOrAPodCounts(t *testing.T) {
	for name, action := range map[string]string{
		"a taint":        `taint: {name: n1, add: ["k=v:NoExecute"]}`,
		"a deleted pod":  "delete: {resource: pods, selector: app=web}",
		"a deleted node": "delete: {resource: nodes, name: n1}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addOn("n1", workload("Deployment", "web", ""))
			lift := w.Kubelet.Give(neverReady, w.life.Replacements())
			p := w.start("\n- {name: Act, "+action+"}", "--step-timeout=4s", "--no-rollback")
			p.AwaitLog("it had 1 pod available, and has 0")
			lift()
			p.Wait().Result().Finding("unhealthy", "deployment shop/web")
		})
	}
}

func TestEveryControllersPodsAreRestartedOneAtATime(t *testing.T) {
	for kind, manifest := range map[string]string{
		"ReplicaSet":            workload("ReplicaSet", "web", "replicas: 3,"),
		"ReplicationController": "{apiVersion: v1, kind: ReplicationController, metadata: {name: web, namespace: shop}, spec: {replicas: 3, template: " + template("web") + "}}",
	} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t, manifest)
			w.awaitReady("web", 3)
			const restart = "\n- {name: Restart, restart: {resource: pods, selector: app=web}}"
			if result := w.run(0, restart); len(result.Evictions) != 3 {
				t.Errorf("it evicted %+v", result.Evictions)
			}
			lift := w.Kubelet.Give(neverReady, w.life.Replacements())
			p := w.start(restart, "--step-timeout=3s")
			p.AwaitLog("rolling back")
			w.awaitReady("web", 2)
			lift()
			if result := p.Wait().Exits(1).Result(); len(result.Evictions) != 1 {
				t.Errorf("it evicted %+v", result.Evictions)
			}
		})
	}
}

func TestARolloutWaitsForMinReadySeconds(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", ""))
	w.kubectl("patch", "deployment", "web", "-p", `{"spec": {"minReadySeconds": 3600, "progressDeadlineSeconds": 7200, "strategy": {"type": "Recreate", "rollingUpdate": null}}}`)
	w.run(1, setImage("resource: deployments, name: web", "next")+`
- {name: Roll out, timeout: 4s, rollout: {resource: deployments, name: web}}`).Says("has not been Ready for its minReadySeconds")
}

func TestVerifyFailsOnAPendingPod(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", ""))
	w.kubectl("cordon", "n1", "n2", "n3")
	w.run(1, `
- {name: Grow, patch: {resource: deployments, name: web, merge: {spec: {replicas: 2}}}}
- {name: Grown, wait: {resource: deployments, name: web, until: object.status.replicas == 2}}
- {name: Verify, verify: {resource: deployments, name: web, notOnNodes: some=label}}`, "--skip-rehearsal").Says("is Pending")
}

func TestAPodOnADeadNodeIsLeftBehindWithAWarning(t *testing.T) {
	for name, steps := range map[string]string{
		"rollout": setImage("resource: deployments, name: web", "next") + "\n- {name: Roll out, rollout: {resource: deployments, name: web}}",
		"drain":   "\n- {name: Cordon, cordon: {name: n1}}\n- {name: Drain, drain: {name: n1}}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addOn("n1", workload("Deployment", "web", ""))
			w.life.KillNode("n1")
			w.wantWarning(w.run(0, steps, "--step-timeout=30s"), "stays Terminating, since its node n1 is down")
		})
	}
}
