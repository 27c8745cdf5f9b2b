package undo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func (w world) comesTo(object, path, want string) {
	w.t.Helper()
	w.kubectl("wait", object, "--for=jsonpath={"+path+"}="+want, "--timeout=60s")
}

func (w world) lacks(object string) {
	w.t.Helper()
	if found := w.kubectl("get", object, "--ignore-not-found", "-o", "name"); found != "" {
		w.t.Errorf("%s is there", found)
	}
}

func (w world) deletion(resource, name string) string {
	return w.steps(fmt.Sprintf("\n- {name: Delete, delete: {resource: %s, name: %s}}", resource, name))
}

func TestWhatAKeptWebhookNeedsIsKept(t *testing.T) {
	const webhook = `
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata: {name: gate}
      webhooks:
      - name: gate.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        clientConfig: {service: {namespace: shop, name: gate}}
        rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]`
	const backend = `
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: unrelated}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: rules}}
    - {apiVersion: v1, kind: ServiceAccount, metadata: {name: gate}}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: gate}}
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: gate}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gate}
      subjects: [{kind: ServiceAccount, name: gate}]
    - {apiVersion: v1, kind: Service, metadata: {name: gate}, spec: {selector: {app: gate}, ports: [{port: 443}]}}
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: gate}
      spec:
        selector: {matchLabels: {app: gate}}
        template:
          metadata: {labels: {app: gate}}
          spec: {serviceAccountName: gate, containers: [{name: main, image: app, envFrom: [{configMapRef: {name: rules}}]}]}`
	const apply = "\n- name: Apply\n  apply:\n    objects:"
	for name, steps := range map[string]string{"webhook last": apply + backend + webhook, "webhook in an earlier step": apply + webhook + apply + backend} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			run := w.run(0, w.steps(steps))
			const configuration = "validatingwebhookconfiguration/gate"
			w.kubectl("patch", configuration, "--field-manager=injector", "-p", `{"webhooks": [{"name": "gate.example.com", "clientConfig": {"caBundle": "Y2E="}}]}`)
			w.rollback(4, run).Says("injector", "because validatingwebhookconfiguration gate stays and needs it", "because service shop/gate stays and needs it")
			w.kubectl("get", configuration, "service/gate", "deploy/gate", "cm/rules", "sa/gate", "role/gate", "rolebinding/gate")
			w.lacks("cm/unrelated")

			w.kubectl("delete", configuration)
			w.rollback(0, run)
			w.lacks("service/gate")
		})
	}
}

func TestWhatAFieldThatStaysNeedsIsKept(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""))
	run := w.run(0, w.steps(`
- {name: Apply, apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: rules}}]}}
- {name: Mount, patch: {resource: deploy, name: web, merge: {spec: {template: {spec: {volumes: [{name: rules, configMap: {name: rules}}]}}}}}}`))
	w.kubectl("patch", "deploy/web", "-p", `{"spec": {"template": {"spec": {"volumes": [{"name": "rules", "configMap": {"defaultMode": 256}}]}}}}`)
	w.rollback(4, run).Says("because deployment shop/web stays and needs it")
	w.kubectl("get", "cm/rules")
}

func TestADeletedJobComesBack(t *testing.T) {
	const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: %s, namespace: shop},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}`
	w := newWorld(t)
	w.Apply(t, fmt.Sprintf(job, "busy")+"\n---\n"+fmt.Sprintf(job, "done"))
	w.comesTo("job/busy", ".status.ready", "1")
	w.comesTo("job/done", ".status.ready", "1")
	succeed := func(pod string) {
		w.kubectl("patch", pod, "--subresource=status", "--type=merge", "-p", `{"status": {"phase": "Succeeded"}}`)
	}
	succeed(w.kubectl("get", "pods", "-l", "job-name=done", "-o", "name"))
	w.kubectl("wait", "job/done", "--for=condition=Complete")

	w.rollback(0, w.run(0, w.deletion("job", "busy")))
	w.comesTo("job/busy", ".status.ready", "1")

	w.rollback(4, w.run(0, w.deletion("job", "done"))).Says("does not run again")
	w.kubectl("wait", "job/done", "--for=condition=Suspended")
	if pods := w.kubectl("get", "pods", "-l", "controller-uid="+w.kubectl("get", "job/done", "-o", "jsonpath={.metadata.uid}"), "-o", "name"); pods != "" {
		t.Errorf("the finished Job has run again: %s", pods)
	}

	w.kubectl("run", "once", "--image=app", "--restart=Never")
	w.kubectl("wait", "pod/once", "--for=condition=Ready")
	succeed("pod/once")
	w.rollback(4, w.run(0, w.deletion("pod", "once"))).Says("it had finished")
	w.lacks("pod/once")
}

// addVolume adds the volume of a claim, as NAME-volume.
func (w world) addVolume(name, policy string) {
	w.t.Helper()
	w.Apply(w.t, fmt.Sprintf(`
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, provisioner: example.com/disks, allowVolumeExpansion: true}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s-volume}, spec: {storageClassName: disks, capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: %[2]s, csi: {driver: disks.example.com, volumeHandle: %[1]s}}}`, name, policy))
}

func claim(name, size string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s, namespace: shop},
  spec: {storageClassName: disks, volumeName: %[1]s-volume, accessModes: [ReadWriteOnce], resources: {requests: {storage: %[2]s }}}}`, name, size)
}

func (w world) addClaim(name, policy string) {
	w.t.Helper()
	w.addVolume(name, policy)
	w.Apply(w.t, claim(name, "1Gi"))
	w.comesTo("pvc/"+name, ".status.phase", "Bound")
}

func TestAClaimBindsToItsRetainedVolumeAgain(t *testing.T) {
	w := newWorld(t)
	w.addClaim("data", "Retain")
	run := w.run(0, w.deletion("pvc", "data"))
	w.wantLoss(run, "")
	w.comesTo("pv/data-volume", ".status.phase", "Released")
	w.rollback(0, run)
	w.has("pvc/data", ".status.phase", "Bound")
	w.has("pv/data-volume", ".spec.claimRef.uid", w.kubectl("get", "pvc/data", "-o", "jsonpath={.metadata.uid}"))

	run = w.run(0, w.deletion("pvc", "data"))
	w.kubectl("patch", "pv/data-volume", "-p", `{"spec": {"claimRef": {"name": "theirs", "uid": null}}}`)
	w.rollback(4, run).Says("not bound to the volume data-volume: another claim has it now")
	w.has("pv/data-volume", ".spec.claimRef.name", "theirs")
}

func TestRunsOnOneObjectAreUndoneInReverseOrder(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""), "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {a: one}}")
	start := w.state("configmaps", "deployments")
	set := func(value string) string {
		return w.steps("\n- {name: Set, patch: {resource: cm, name: settings, merge: {data: {a: " + value + "}}}}")
	}
	create := func(name string) string {
		return w.steps("\n- {name: Create, apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {b: two}}]}}")
	}
	scale := w.steps("\n- {name: Scale, patch: {resource: deploy, name: web, merge: {spec: {replicas: 2}}}}")
	for _, pair := range [][2]string{
		{set("two"), w.deletion("cm", "settings")},
		{scale, w.deletion("deploy", "web")},
		{set("two"), set("three")},
		{set("two"), set("one")},
		{create("new"), w.deletion("cm", "new")},
		{w.deletion("cm", "settings"), create("settings")},
	} {
		a, b := w.run(0, pair[0]), w.run(0, pair[1])
		early := w.rollback(4, a)
		if len(early.Remaining) != 1 || !strings.Contains(early.Remaining[0].Reason, b.RunID) {
			t.Errorf("want one leftover that names run %s from %s", b.RunID, early.Output)
		}
		w.rollback(0, b)
		w.rollback(0, a)
		start.Holds()
	}

	a := w.run(0, set("two"))
	w.rollback(0, w.run(0, w.deletion("cm", "settings")))
	w.rollback(0, w.run(0, w.deletion("cm", "settings")))
	w.rollback(0, a)
	start.Holds()
}

func TestAnOrdinaryRollbackOpensNoOtherJournal(t *testing.T) {
	w := newWorld(t)
	label := func(key string) *drive.Result {
		return w.run(0, w.steps("\n- {name: Label, label: {resource: nodes, name: n1, set: {"+key+": x}}}"))
	}
	a, b := label("a"), label("b")
	mark := w.Audit.Mark()
	w.rollback(0, a)
	requests := w.Audit.Since(t, mark)
	opening := func(run *drive.Result) lab.Requests {
		return requests.Where(func(r lab.Request) bool { return strings.Contains(r.URI, run.RunID) })
	}
	if len(opening(a)) == 0 || len(opening(b)) > 0 {
		t.Errorf("want requests for the run's own journal alone, got %v and %v", opening(a), opening(b))
	}
}
