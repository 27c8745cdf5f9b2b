package steps

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func configMap(name, metadata string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: shop, " + metadata + "}, data: {a: '2'}}"
}

// holdOn is a step that waits for goOn.
const holdOn = `
- {name: Hold on, wait: {resource: nodes, name: n1, until: 'hasLabel(object, "go")'}}`

func (w world) goOn() { w.kubectl("label", "node", "n1", "go=on") }

func TestApplySetsZerosThatMeanSomething_Full(t *testing.T) {
	w := newWorld(t, configMap("settings", ""), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: shop}}", workload("Deployment", "web", "", ""))
	before := w.state("configmaps", "serviceaccounts", "deployments")
	runbook := w.steps(`
- name: Apply
  apply:
    objects:
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {infra: ""}}, data: {a: "2.0"}}
    - {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, automountServiceAccountToken: false}
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec: {paused: false, template: {spec: {hostNetwork: false, containers: [{name: main, resources: {requests: {cpu: 0.5}}}]}}}`)
	run := w.succeed(runbook)
	w.has("cm/settings", ".metadata.labels", `{"infra":""}`)
	w.has("cm/settings", ".data.a", "2.0")
	w.has("sa/robot", ".automountServiceAccountToken", "false")

	mark := w.Audit.Mark()
	w.unchanged(runbook)
	if writes := w.Audit.Since(t, mark).By("runbook").Stored().Where(func(r lab.Request) bool { return r.Namespace == "shop" }); len(writes) > 0 {
		t.Errorf("the second run wrote %v", writes)
	}
	w.rollback(0, run)
	before.Holds()

	w.plan(3, w.steps("\n- {name: Patch, patch: {resource: nodes, name: n1, merge: {spec: {taints: [{key: a, value: true, effect: NoSchedule}]}}}}")).
		Says("spec.taints.value takes text", "quotes")
}

func TestAManifestThatLeansOnDefaultsCanBeAppliedTwice(t *testing.T) {
	w := newWorld(t)
	runbook := w.steps(`
- name: Apply
  apply:
    objects:
    - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: "", ports: [{port: 80, targetPort: 0, nodePort: 0}]}}
    - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web, creationTimestamp: null}
      spec:
        replicas: null
        strategy: {}
        selector: {matchLabels: {app: web}}
        template: {metadata: {labels: {app: web}}, spec: {securityContext: null, containers: [{name: main, image: app, imagePullPolicy: "", resources: null, readinessProbe: {tcpSocket: {port: 80}, timeoutSeconds: 0}}]}}`)
	w.run(0, runbook)
	w.unchanged(runbook)
}

func TestApplyTellsPortsApartByProtocol_Full(t *testing.T) {
	w := newWorld(t)
	dns := func(ports string) string {
		return w.steps("\n- {name: Apply, apply: {objects: [{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {ports: [" + ports + "]}}, " +
			"{apiVersion: v1, kind: PodTemplate, metadata: {name: dns}, template: {spec: {containers: [{name: a, image: a, ports: [" +
			strings.ReplaceAll(ports, "port:", "containerPort:") + "]}]}}}]}}")
	}
	w.run(0, dns("{name: t, port: 53}"))
	before := w.state("services", "podtemplates")
	both := dns("{name: t, port: 53}, {name: u, port: 53, protocol: UDP}")
	run := w.succeed(both)
	w.unchanged(both)
	w.has("svc/dns", ".spec.ports[*].protocol", "TCP UDP")
	w.has("podtemplate/dns", ".template.spec.containers[0].ports[*].protocol", "TCP UDP")
	w.rollback(0, run)
	before.Holds()
}

func TestWhatLivesOnInARecreatedObjectRemains(t *testing.T) {
	w := newWorld(t, configMap("old", ""))
	first := w.succeed(w.steps("\n- {name: Apply, apply: {objects: [" + configMap("new", "") + ", " + configMap("old", "labels: {a: b}") + "]}}"))
	w.kubectl("replace", "--force", "-f", drive.File(t, "backup.yaml", w.kubectl("get", "cm/old", "cm/new", "-o", "yaml")))
	if back := w.rollback(4, first); len(back.Remaining) != 2 {
		t.Errorf("want the new object and the old one's label listed: %s", back.Output)
	}
}

func TestAZeroThatTheServerOverridesIsNoSuccess(t *testing.T) {
	w := newWorld(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: shop}}", workload("Deployment", "web", "", "serviceAccountName: robot,"))
	// The server takes it from the deprecated serviceAccount again.
	w.run(1, w.steps(`
- {name: Patch, patch: {resource: deploy, name: web, merge: {spec: {template: {spec: {serviceAccountName: ""}}}}}}`), "--skip-rehearsal").Says("serviceAccountName", "overrides it")
}

func TestACreatedObjectThatAFinalizerHoldsRemains(t *testing.T) {
	w := newWorld(t)
	run := w.succeed(w.steps("\n- {name: Apply, apply: {objects: [" + configMap("held", "finalizers: [example.com/hold]") + "]}}"))
	w.JSON(4, "rollback", run.RunID, "--yes", "--step-timeout", "1s").Says("configmap shop/held", "example.com/hold")

	w.kubectl("patch", "cm/held", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	w.rollback(0, run)
}

func TestADeletedObjectThatComesBackIsNoSuccess(t *testing.T) {
	for fields, code := range map[string]int{"": 4, ", replaced: true": 0} {
		t.Run(fields, func(t *testing.T) {
			w := newWorld(t, configMap("old", ""))
			p := w.Start("run", "--yes", "-n", "shop", w.steps("\n- {name: Delete, delete: {resource: cm, name: old"+fields+"}}"+holdOn))
			p.AwaitLog("Hold on")
			w.kubectl("create", "configmap", "old", "--from-literal=a=b", "--field-manager=self-heal")
			w.goOn()
			output := p.Wait().Exits(code)
			if code != 0 {
				output.Says("created again", "self-heal")
			}
			w.has("cm/old", ".data.a", "b")
		})
	}
}

func TestWhatGoesWithADeletedOwnerIsListed_Full(t *testing.T) {
	w := newWorld(t, configMap("owner", ""))
	owned := func() string {
		return "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + w.kubectl("get", "cm/owner", "-o", "jsonpath={.metadata.uid}") + "}]"
	}
	const deleteOwner = "\n- {name: Delete, delete: {resource: cm, name: owner}}"

	w.add(configMap("child", owned()))
	w.rollback(0, w.succeed(w.steps("\n- {name: Delete, delete: {resource: cm, name: child}}"+deleteOwner)))
	w.has("cm/child", ".metadata.ownerReferences[0].uid", w.kubectl("get", "cm/owner", "-o", "jsonpath={.metadata.uid}"))

	otherOwner := "{apiVersion: v1, kind: Node, name: n1, uid: " + w.kubectl("get", "node/n1", "-o", "jsonpath={.metadata.uid}") + "}, "
	w.add(configMap("shared", strings.Replace(owned(), "[", "["+otherOwner, 1)))
	runbook := w.steps(deleteOwner)
	w.plan(0, runbook).Says("also deletes configmap shop/child")
	if back := w.rollback(4, w.run(0, runbook)); len(back.Remaining) != 1 || back.Remaining[0].Object.Name != "child" {
		t.Errorf("want the child listed: %s", back.Output)
	}
}

func TestRestoreLeavesWhatIsNotTheOperators(t *testing.T) {
	const (
		remember = "\n- {name: Remember, confirm: {resource: cm, name: status, restore: [data.a]}}"
		cause    = "\n- {name: Label, label: {resource: nodes, name: n2, set: {a: b}}}"
	)
	// during runs the steps, and has the value changed while the run holds on.
	during := func(t *testing.T, steps string, args ...string) (world, *drive.Process) {
		w := newWorld(t, configMap("status", ""))
		p := w.Start(append(args, "run", "--yes", "-o", "json", "--skip-rehearsal", "-n", "shop", w.steps(steps))...)
		p.AwaitLog("Hold on")
		w.kubectl("patch", "cm/status", "-p", `{"data": {"a": "changed"}}`)
		return w, p
	}
	t.Run("a change during the run is the operator's", func(t *testing.T) {
		w, p := during(t, remember+cause+holdOn+fails)
		w.goOn()
		p.Wait().Exits(1)
		w.has("cm/status", ".data.a", "2")
	})
	t.Run("unless the run gave it no cause", func(t *testing.T) {
		w, p := during(t, cause+remember+holdOn+fails)
		w.goOn()
		p.Wait().Exits(1)
		w.has("cm/status", ".data.a", "changed")
	})
	t.Run("or was not there to see it", func(t *testing.T) {
		w, p := during(t, remember+cause+holdOn)
		p.Signal(syscall.SIGTERM)
		w.rollback(4, p.Wait().Exits(5).Result()).Says("data.a", "somebody else")
		w.has("cm/status", ".data.a", "changed")
	})
	t.Run("a removal after the run is somebody else's", func(t *testing.T) {
		w, p := during(t, remember+cause+holdOn)
		w.goOn()
		run := p.Wait().Exits(0).Result()
		w.kubectl("patch", "cm/status", "-p", `{"data": {"a": null}}`)
		w.rollback(4, run).Says("data.a")
		w.has("cm/status", ".data", "")
	})
}

func TestARevertedUpgradeIsNoSuccess(t *testing.T) {
	w := newWorld(t)
	upgrade := w.install()
	p := w.Start("run", "--yes", "-n", "shop", w.steps(upgrade("values: {broker: {replicas: 2}}")+holdOn))
	p.AwaitLog("Hold on")
	w.kubectl("patch", "deploy/app-broker", "--field-manager=self-heal", "-p", `{"spec": {"replicas": 1}}`)
	w.goOn()
	p.Wait().Exits(1).Says("did not hold", "deployment shop/app-broker", "self-heal")
}

func TestBatchesDoNotListTheClusterAgain_Full(t *testing.T) {
	w := newWorld(t)
	var names []string
	for i := range 320 {
		names = append(names, fmt.Sprint("pool-", i))
	}
	w.AddNodes(t, lab.Nodes(names...)...)
	lists := func(step string) int {
		mark := w.Audit.Mark()
		w.run(0, w.steps("\n- {name: Step, "+step+"}"), "--skip-rehearsal")
		return len(w.Audit.Since(t, mark).By("runbook").Where(func(r lab.Request) bool {
			return r.Verb == "list" && r.Namespace == "" && !strings.Contains(r.URI, "fieldSelector")
		}))
	}
	if whole, batched := lists("label: {resource: nodes, all: true, set: {a: b}}"), lists("label: {resource: nodes, all: true, set: {c: d}, batch: 20, pause: 1ms}"); batched != whole {
		t.Errorf("labelling takes %d lists at once, and %d in batches", whole, batched)
	}
	lists(`taint: {all: true, add: ["first:NoSchedule"]}`) // from now on, the list of taints has a manager
	if whole, batched := lists(`taint: {all: true, add: ["a:NoExecute"]}`), lists(`taint: {all: true, add: ["b:NoExecute"], batch: 10}`); batched > whole {
		t.Errorf("tainting takes %d lists at once, and %d in batches", whole, batched)
	}
}
