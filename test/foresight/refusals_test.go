package foresight_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

func TestAQuotaStopsASurge(t *testing.T) {
	w := newWorld(t, web("Deployment", "replicas: 2", ""))
	w.life.Quota("shop", "pods=2")
	w.plan(3, move).Says("resourcequota shop/quota").Result().Finding("pending", "deployment shop/web")
	w.force(move).Says("exceeded quota")
	w.works(`
- {name: Do without, patch: {resource: deployments, name: web, merge: {spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}}}}`+move, 0)
}

func TestALimitRangeRefusesNewPods(t *testing.T) {
	w := newWorld(t, web("Deployment", "", ""))
	w.add(object("v1", "LimitRange", "limits", "spec: {limits: [{type: Container, max: {cpu: 1}}]}"))
	const grow = `
- {name: Grow, patch: {resource: deployments, name: web, json: [{op: add, path: /spec/template/spec/containers/0/resources, value: {limits: {cpu: %d}}}]}}
- {name: Roll out, rollout: {resource: deployments, name: web}}`
	w.plan(3, fmt.Sprintf(grow, 2)).Says("limitrange shop/limits")
	w.force(fmt.Sprintf(grow, 2)).Says("maximum cpu usage")
	w.works(fmt.Sprintf(grow, 1), 0)
}

func TestAPodNeedsItsServiceAccount(t *testing.T) {
	w := newWorld(t, web("Deployment", "", ""))
	const change = `
- {name: Change, patch: {resource: deployments, name: web, merge: {spec: {template: {spec: {serviceAccountName: robot}}}}}}`
	const create = `
- {name: Create, apply: {objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}]}}`
	const rollOut = `
- {name: Roll out, rollout: {resource: deployments, name: web}}`
	w.plan(3, change+rollOut).Says("serviceaccount shop/robot does not exist")
	w.force(change + rollOut).Says(`not found`)
	w.works(change+create+rollOut, 0)
}

func job(limit int) string {
	return object("batch/v1", "Job", "web", fmt.Sprintf("spec: {backoffLimit: %d, %s}", limit, template("restartPolicy: Never")))
}

func TestABudgetThatCannotBeComputedGrantsNothing(t *testing.T) {
	w := newWorld(t, job(6))
	w.Apply(t, budget("maxUnavailable: 1"))
	w.await("job/web", "{.status.ready}", "1")
	w.await("pdb/web", "{.status.conditions[*].reason}", "SyncFailed")
	w.plan(3, drain).Finding("budget", "poddisruptionbudget shop/web")
	w.force(drain).Says("may not be evicted yet")
}

func TestAnEvictionEndsAJobWithoutRetries(t *testing.T) {
	w := newWorld(t, job(0))
	w.await("job/web", "{.status.ready}", "1")
	w.plan(3, drain).Finding("unmanaged", "job shop/web")
	w.run(0, drain, "--allow=unmanaged")
	w.await("job/web", "{.status.conditions[*].reason}", "BackoffLimitExceeded")
}

func TestAVolumeInUseNeitherMovesNorGoes(t *testing.T) {
	const size = "accessModes: [ReadWriteOnce], storageClassName: ''"
	w := newWorld(t,
		"{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {"+size+", capacity: {storage: 1Gi}, csi: {driver: disks.example.com, volumeHandle: disk}}}",
		object("v1", "PersistentVolumeClaim", "data", "spec: {"+size+", volumeName: disk, resources: {requests: {storage: 1Gi}}}"),
		web("Deployment", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
	w.plan(3, move).Says("persistentvolumeclaim shop/data").Result().Finding("volumes", "deployment shop/web")
	if plan := w.plan(0, strings.Split(update("deployments"), "\n- {name: Roll")[0]); plan.Plan.Unverified != 1 {
		t.Errorf("a pod that may land away from its volume passes: %s", plan.Output)
	}
	const remove = "\n- {name: Delete, delete: {resource: pvc, name: data}}"
	w.plan(3, remove).Finding("volumes", "persistentvolumeclaim shop/data")
	w.run(4, remove, "--skip-rehearsal", "--step-timeout=3s").Says("pvc-protection")
}

func TestADeadNodeStallsADaemonSetsRollout(t *testing.T) {
	w := newWorld(t, web("DaemonSet", "", ""))
	w.AddNodes(t, lab.Nodes("n3")...)
	w.await("ds/web", "{.status.numberReady}", "3")
	w.life.KillNode("n1")
	w.await("ds/web", "{.status.numberReady}", "2")
	w.plan(3, update("daemonsets")).Says("would stall").Result().Finding("pending", "daemonset shop/web")
	w.force(update("daemonsets")).Says("old pod")
	w.works(`
- {name: Widen, patch: {resource: daemonsets, name: web, merge: {spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 2}}}}}}`+update("daemonsets"), 0)
}

func TestAMemberOnADeadNodeIsNotReplaced(t *testing.T) {
	w := newWorld(t, web("StatefulSet", "", ""))
	w.life.KillNode("n1")
	w.await("pod/web-0", `{.status.conditions[?(@.type=="Ready")].status}`, "False")
	w.kubectl("delete", "pod", "web-0", "--wait=false")
	w.plan(3, update("statefulsets")).Says("its node n1 is down").Result().Finding("pending", "statefulset shop/web")
	w.force(update("statefulsets"))
}

func TestADeadNodeKeepsADeploymentFromRecreating(t *testing.T) {
	w := newWorld(t, web("Deployment", "strategy: {type: Recreate}", ""))
	w.life.KillNode("n1")
	w.await("pods", `{.items[*].status.conditions[?(@.type=="Ready")].status}`, "False")
	w.plan(3, move).Says("whose node n1 is down").Result().Finding("pending", "deployment shop/web")
	w.force(move)
}

func TestMovingPodsThatCrashIsNotPromisedToMendThem(t *testing.T) {
	w := newWorld(t, web("Deployment", "replicas: 2", ""))
	w.Kubelet.Give(lab.Behaviour{Unready: true}, lab.WithImage("app"))
	w.await("pods", `{.items[*].status.conditions[?(@.type=="Ready")].status}`, "False False")
	if plan := w.plan(0, move).Says("of which none is Ready").Result(); plan.Plan.Unverified != 1 {
		t.Errorf("want 1 unverified step from %s", plan.Output)
	}
	w.force(move).Says("stays until deployment shop/web has enough Ready pods")
	w.works(update("deployments"), 0)
}
