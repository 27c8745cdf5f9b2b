package harm_test

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

func TestAnObjectThatStopsMatchingIsSpared(t *testing.T) {
	for name, target := range map[string]string{
		"selector": "selector: old=yes",
		"where":    `all: true, where: 'object.metadata.labels?.old == "yes"'`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, configMap("a", `old: "yes"`), configMap("b", `old: "yes"`))
			w.kubectl("patch", "configmap", "a", "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
			p := w.start("\n- {name: Delete, delete: {resource: configmaps, batch: 1, " + target + "}}")
			w.kubectl("wait", "configmap/a", "--for=jsonpath={.metadata.deletionTimestamp}")
			w.kubectl("label", "configmap", "b", "old-")
			w.kubectl("patch", "configmap", "a", "-p", `{"metadata": {"finalizers": null}}`)
			w.wantWarning(p.Wait().Exits(0).Result(), "configmap shop/b was left alone")
			w.kubectl("get", "configmap", "b")
		})
	}
}

// whileAIsLabelled has somebody else act once, while the ConfigMap a is given the label "moved".
func (w world) whileAIsLabelled(act func() error) {
	var writing atomic.Bool
	w.life.Mutate("configmaps", func(object *unstructured.Unstructured) error {
		if object.GetName() != "a" || object.GetLabels()["moved"] == "" || writing.Swap(true) {
			return nil
		}
		return act()
	})
}

func TestWhereIsCheckedAgainAtTheWrite(t *testing.T) {
	w := newWorld(t, configMap("a", `old: "yes"`), configMap("b", `old: "yes"`))
	w.whileAIsLabelled(func() error {
		return w.ApplyYAML(t.Context(), configMap("b", `old: "no"`))
	})
	result := w.run(0, `
- {name: Label, label: {resource: configmaps, all: true, where: 'object.metadata.labels?.old == "yes"', set: {moved: "yes"}}}`, "--concurrency=1", "--skip-rehearsal")
	w.wantWarning(result, "configmap shop/b was left alone")
	if moved := w.kubectl("get", "configmaps", "-l", "moved", "-o", "name"); moved != "configmap/a" {
		t.Errorf("it has labelled %q", moved)
	}
}

func TestANodeThatRegistersAgainWithoutItsLabelFailsTheRun(t *testing.T) {
	w := newWorld(t)
	w.runAround(1, "\n- {name: Label, label: {resource: nodes, name: n1, set: {pool: db}}}"+gate, func() {
		w.kubectl("delete", "node", "n1")
		w.AddNodes(t, lab.Nodes("n1")...)
	}).Says("node n1 was deleted or created anew after step 1")
}

func TestANamedObjectThatIsCreatedAnewIsNotSpared(t *testing.T) {
	w := newWorld(t, configMap("a", `old: "yes"`), configMap("b", `old: "yes"`))
	w.whileAIsLabelled(func() error {
		if err := w.Client.CoreV1().ConfigMaps("shop").Delete(t.Context(), "b", metav1.DeleteOptions{}); err != nil {
			return err
		}
		return w.ApplyYAML(t.Context(), configMap("b", `old: "yes"`))
	})
	w.run(1, `
- {name: Label, label: {resource: configmaps, names: [a, b], where: 'object.metadata.labels?.old == "yes"', set: {moved: "yes"}}}`,
		"--concurrency=1", "--skip-rehearsal").Says("configmap shop/b: it was deleted or created anew")
}

const barePod = "{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: shop}, spec: {nodeName: n1, containers: [{name: main, image: app}]}}"

func TestAPodThatLandsAfterTheRehearsalIsNotDestroyed(t *testing.T) {
	for name, action := range map[string]string{"drain": "drain: {name: n1}", "taint": `taint: {name: n1, add: ["k=v:NoExecute"]}`} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			result := w.runAround(1, gate+"\n- {name: Clear, onFailure: warn, "+action+"}", func() { w.add(barePod) })
			result.Finding("unmanaged", "pod shop/bare")
			if deleted := w.kubectl("get", "pod", "bare", "-o", "jsonpath={.metadata.deletionTimestamp}"); deleted != "" {
				t.Error("the pod is being deleted")
			}
		})
	}
}

func TestALatePodIsRehearsedWithTheTaintThatEvictsIt(t *testing.T) {
	w := newWorld(t)
	result := w.runAround(1, gate+"\n- {name: Taint, taint: {name: n1, add: [\"k=v:NoExecute\"]}}", func() {
		w.kubectl("cordon", "n2", "n3")
		w.add(workload("Deployment", "web", ""))
	})
	result.Finding("pending", "deployment shop/web")
	if len(result.Evictions) > 0 {
		t.Errorf("it evicted %+v", result.Evictions)
	}
}

func TestALatePodThatCanMoveIsDrained(t *testing.T) {
	w := newWorld(t)
	result := w.runAround(0, gate+"\n- {name: Cordon, cordon: {name: n1}}\n- {name: Drain, drain: {name: n1}}", func() {
		w.addOn("n1", workload("Deployment", "web", ""))
	})
	if len(result.Evictions) != 1 {
		t.Errorf("it evicted %+v", result.Evictions)
	}
}

func TestAPodThatLandsJustBeforeATaintIsOnTheRecord(t *testing.T) {
	w := newWorld(t)
	w.addOn("n1", workload("Deployment", "web", ""))
	land := sync.OnceValue(func() error { return w.ApplyYAML(t.Context(), barePod) })
	w.life.Mutate("nodes", func(*unstructured.Unstructured) error { return land() })
	result := w.run(0, "\n- {name: Taint, taint: {name: n1, add: [\"k=v:NoExecute\"]}}", "--skip-rehearsal")
	if !slices.ContainsFunc(result.Evictions, func(e drive.Eviction) bool { return e.Pod == "bare" }) {
		t.Errorf("it lists only %+v", result.Evictions)
	}
}

func TestAJobsEndAndAnAutoscalerFailNothing(t *testing.T) {
	w := newWorld(t)
	w.Kubelet.Give(lab.Behaviour{FinishAfter: 100 * time.Millisecond}, lab.Labelled("app", "once"))
	result := w.runAround(0, `
- name: Apply
  apply:
    objects:
    - `+strings.ReplaceAll(workload("Deployment", "web", ""), "\n", "")+`
    - apiVersion: batch/v1
      kind: Job
      metadata: {name: once}
      spec: {ttlSecondsAfterFinished: 0, template: {metadata: {labels: {app: once}}, spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}`+gate, func() {
		w.life.AutoscalePods("Deployment", "shop", "web").Demand(3)
		w.awaitReady("web", 3)
		w.kubectl("wait", "job/once", "--for=delete")
	})
	w.wantWarning(result, "job shop/once has gone")
}

func TestAPodThatGoesWhileItIsVerifiedFailsNothing(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "replicas: 3,"))
	asked, shrunk := make(chan struct{}), make(chan struct{})
	ask := sync.OnceFunc(func() { close(asked) })
	p := proxy.Start(t, w.Lab.Kubeconfig, proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
		if r.Verb == "get" && r.Resource == "pods" {
			ask()
			select {
			case <-shrunk:
			case <-t.Context().Done():
			}
		}
		return nil
	}})
	w.User.Kubeconfig = p.Kubeconfig
	run := w.start(`
- {name: Verify, verify: {resource: deployments, name: web, each: pod.spec.nodeName == node.metadata.name}}`, "--skip-rehearsal")

	select {
	case <-asked:
	case <-time.After(time.Minute):
		t.Fatal("the step has read no pod")
	}
	w.life.AutoscalePods("Deployment", "shop", "web").Demand(1)
	w.awaitReady("web", 1)
	close(shrunk)
	run.Wait().Exits(0)
}

func TestNodesThatTheRunHasFinishedWithAreFree(t *testing.T) {
	w := newWorld(t)
	result := w.runAround(0, `
- {name: Label, label: {resource: nodes, names: [n1, n2], set: {done: "yes"}}}
- {name: Cordon, cordon: {name: n2}}
- {name: Uncordon, uncordon: {name: n2}}`+gate, func() {
		w.life.RemoveNode("n1")
		w.kubectl("cordon", "n2")
	})
	w.wantWarning(result, "node n1 has gone")
	w.wantWarning(result, "node n2: spec.unschedulable is true")
	w.JSON(0, "rollback", result.RunID, "--yes")
	if cordoned := w.kubectl("get", "node", "n2", "-o", "jsonpath={.spec.unschedulable}"); cordoned != "true" {
		t.Error("the rollback has lifted somebody's cordon")
	}
}

func TestAScaleDownOrADeadNodeIsNotTheRunsHarm(t *testing.T) {
	w := newWorld(t, workload("Deployment", "scaled", "replicas: 3,"))
	w.addOn("n1", workload("Deployment", "unlucky", ""))
	w.runAround(0, `
- {name: Tune, patch: {resource: deployments, selector: tier=shop, merge: {spec: {revisionHistoryLimit: 3}}}}`+gate, func() {
		w.life.AutoscalePods("Deployment", "shop", "scaled").Demand(1)
		w.awaitReady("scaled", 1)
		w.life.KillNode("n1")
		w.awaitReady("unlucky", 0)
	}, "--step-timeout=30s")
}

func TestTheServersWarningsAreShown(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", ""))
	w.kubectl("label", "namespace", "shop", "pod-security.kubernetes.io/warn=restricted")
	steps := setImage("resource: deployments, name: web", "next")
	runbook := drive.Runbook(t, "steps:"+steps)
	w.Run("plan", runbook, "-n", "shop").Exits(0).Says("would violate PodSecurity")
	result := w.run(0, steps)
	w.wantWarning(result, "would violate PodSecurity")
	w.Run("report", result.RunID, "-o", "text").Exits(0).Says("would violate PodSecurity")
}

func TestAValueFromASecretIsMaskedInEveryCommand(t *testing.T) {
	const value = "hunter2-swordfish"
	w := newWorld(t, configMap("copy", ""), "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: "+value+"}}")
	result := w.run(0, `
- {name: Read, id: read, confirm: {resource: secrets, name: login}}
- {name: Copy, patch: {resource: configmaps, name: copy, merge: {data: {dsn: "user:${{ fromBase64(steps.read.objects[0].data.password) }}@db"}}}}`)
	for _, command := range [][]string{{"report"}, {"rollback", "--dry-run"}, {"rollback", "--yes", "-o", "json"}, {"report", "-o", "markdown"}, {"audit", "export"}} {
		if output := w.Run(append(command, result.RunID)...).Exits(0); strings.Contains(output.String(), value) {
			t.Errorf("the value is shown by %s", output)
		}
	}
}

func TestASecretUnderAMisspeltFieldIsMasked(t *testing.T) {
	w := newWorld(t, "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}}")
	refused := w.run(3, "\n- {name: Apply, apply: {objects: [{apiVersion: v1, kind: Secret, metadata: {name: login}, stringdata: {p: mistyped}}]}}")
	if text := refused.Says("stringdata").String(); strings.Contains(text, "mistyped") {
		t.Errorf("the value shows in %s", text)
	}
}
