package pools

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/lab"
)

const (
	onOld    = "nodeSelector: {pool: old}"
	required = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
)

var migration = call{"migrate-pool"}.set("from=pool=old", "to=pool=new")

// template returns a field of a workload's pod template.
func (w world) template(object, field string) string {
	w.t.Helper()
	return w.kubectl("get", "-n", "shop", object, "-o", "jsonpath={..template.spec."+field+"}")
}

// written returns the objects that the program has written since the mark, in order.
func (w world) written(mark lab.Mark) (names []string) {
	for _, request := range w.Audit.Since(w.t, mark).By("runbook").Stored() {
		if slices.Contains([]string{"nodes", "deployments", "daemonsets"}, request.Resource) {
			names = append(names, request.Name)
		}
	}
	return slices.Compact(names)
}

func TestAPoolWithEveryKindOfWorkloadMovesAndComesBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(
		workload("Deployment", "web", "replicas: 2", "nodeSelector: {pool: old, disk: ssd}"),
		workload("Deployment", "api", "replicas: 1", required+"[{matchExpressions: [{key: pool, operator: In, values: [old, spare]}]}]}}}"),
		workload("Deployment", "free", "replicas: 2", ""), budget("free", 1),
		workload("StatefulSet", "db", "replicas: 2", onOld),
		workload("StatefulSet", "log", "replicas: 2, updateStrategy: {type: OnDelete}", onOld), budget("log", 1),
		workload("DaemonSet", "agent", "", onOld),
		workload("DaemonSet", "everywhere", "", ""),
		cronJob("report", onOld),
		cronJob("pinned", "nodeSelector: {kubernetes.io/hostname: old-1}"),
	)
	w.addPool("new", "pool=new")
	w.WaitSettled(t, "shop")
	before := w.capture()

	plan := w.JSON(0, migration.plan()...)
	plan.Says("cronjob shop/pinned: Only nodes of the old pool meet its node rules")
	w.equal("the unverified steps", plan.Plan.Unverified, 0)
	run := w.JSON(0, migration.run()...)
	plan.Foretold(run)

	for _, app := range []string{"web", "api", "free", "db", "log", "agent"} {
		w.equal("the pools of "+app, w.poolsOf(app), "new")
	}
	w.equal("the pools of everywhere", w.poolsOf("everywhere"), "new old")
	w.equal("web", w.template("deploy/web", "nodeSelector"), `{"disk":"ssd","pool":"new"}`)
	w.equal("api", w.template("deploy/api", "affinity..values"), `["spare","new"]`)
	w.equal("agent", w.template("ds/agent", "nodeSelector")+w.template("ds/agent", "affinity"), `{"pool":"new"}`)
	w.equal("report", w.template("cronjob/report", "nodeSelector"), `{"pool":"new"}`)
	w.equal("cordoned", w.cordoned(), "old-1 old-2")
	w.equal("the changes of a second run", w.JSON(0, migration.plan()...).Lines(), []string(nil))

	mark := w.Audit.Mark()
	w.JSON(0, "rollback", run.RunID, "--yes")
	before.Holds()
	for _, app := range []string{"web", "api", "db", "log", "agent"} {
		w.equal("after the rollback, the pools of "+app, w.poolsOf(app), "old")
	}
	order := strings.Join(w.written(mark), " ")
	if !strings.HasPrefix(order, "agent old-") || !strings.HasSuffix(order, " agent") {
		t.Errorf("want the DaemonSet in both pools while pods move back; the rollback wrote %s", order)
	}
}

func TestATaintedPoolWithAnotherKey(t *testing.T) {
	w := newWorld(t)
	w.deploy(workload("Deployment", "web", "replicas: 2", onOld), workload("DaemonSet", "agent", "", onOld), cronJob("report", onOld))
	w.addPool("new", "group=green", "dedicated=shop:NoSchedule")
	tainted := call{"migrate-pool"}.set("from=pool in (old,older)", "to=group=green", "batch=2")

	w.JSON(3, tainted.run()...).Says("daemonset shop/agent: It would run on no node of the new pool")
	w.kubectl("delete", "-n", "shop", "ds/agent")
	w.JSON(3, tainted.plan()...).Finding("stranded", "cronjob shop/report")

	w.JSON(0, tainted.set("tolerations=dedicated=shop:NoSchedule").run()...)
	w.equal("the pools of web", w.poolsOf("web"), "new")
	w.equal("web", w.template("deploy/web", "nodeSelector"), `{"group":"green"}`)
	w.equal("report", w.template("cronjob/report", "tolerations[*].key"), "dedicated")
}

func TestAMigrationThatFailsIsUndone(t *testing.T) {
	w := newWorld(t)
	w.deploy(workload("Deployment", "web", "replicas: 2", onOld), workload("Deployment", "free", "replicas: 2", ""), workload("DaemonSet", "agent", "", onOld))
	w.addPool("new", "pool=new")
	w.addPool("older", "pool=old")
	w.kubectl("cordon", "older-1")
	w.WaitSettled(t, "shop")
	before := w.capture()

	w.sub("in a drain, and a node that was cordoned before stays so", func(w world) {
		life := w.Life(w.t)
		lift := w.Kubelet.Give(lab.Behaviour{ReadyAfter: lab.Never}, life.Replacements(), lab.Labelled("app", "free"))
		defer lift()
		p := w.Start(migration.run("--step-timeout", "8s", "-o", "json")...)
		p.AwaitLog("olling back")
		lift()
		run := p.Wait().Exits(1).Result()
		if !strings.Contains(run.Reason, "Drain old-") {
			w.t.Errorf("want a drain to fail in %s", run.Output)
		}
		before.Holds()
		w.equal("cordoned", w.cordoned(), "older-1")
		w.equal("the pools of agent", w.poolsOf("agent"), "old older")
	})

	w.sub("before any drain, if its keeper puts a workload back", func(w world) {
		life := w.Life(w.t)
		moved := func(d *unstructured.Unstructured) bool {
			pool, _, _ := unstructured.NestedString(d.Object, "spec", "template", "spec", "nodeSelector", "pool")
			return pool == "new"
		}
		life.When(appsv1.SchemeGroupVersion.WithResource("deployments"), moved, func() {
			life.Writer("operator").Patch(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {spec: {` + onOld + `}}}}`)
		})
		run := w.JSON(1, migration.run()...)
		run.Says("deployment shop/web: It selects the old pool. If Helm, an operator or Argo CD has put that back")
		w.equal("the evictions", len(run.Evictions), 0)
		before.Holds()
	})
}

func TestRunningJobsMayFinishFirst(t *testing.T) {
	w := newWorld(t)
	for name, spec := range map[string]string{"kept": "", "cleared": "ttlSecondsAfterFinished: 0"} {
		w.Apply(t, `{apiVersion: batch/v1, kind: Job, metadata: {name: `+name+`, namespace: shop},
  spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: task}], `+onOld+`}}, `+spec+`}}`)
	}
	w.kubectl("wait", "-n", "shop", "jobs", "--all", "--for=jsonpath={.status.ready}=1")
	w.addPool("new", "pool=new")

	p := w.Start(migration.run("-o", "json")...)
	p.AwaitLog("job shop/")
	w.equal("cordoned while they run", w.cordoned(), "")
	w.Kubelet.Give(lab.Behaviour{FinishAfter: time.Millisecond}, lab.WithImage("task"))
	w.equal("the evictions", len(p.Wait().Exits(0).Result().Evictions), 0)
}

func TestASuspendedMigrationGoesOn(t *testing.T) {
	w := newWorld(t)
	w.deploy(workload("Deployment", "web", "replicas: 2", onOld), workload("DaemonSet", "agent", "", onOld))
	w.addPool("new", "pool=new")
	lift := w.Kubelet.Give(lab.Behaviour{ReadyAfter: lab.Never}, w.Life(t).Replacements(), lab.Labelled("app", "web"))
	p := w.Start(migration.run("--run-id", "move")...)
	p.AwaitLog("shop/web-")
	p.Signal(syscall.SIGTERM)
	p.Wait().Exits(5)
	lift()

	resumed := w.JSON(0, "resume", "move", "--yes")
	w.equal("the workloads", resumed.Outputs["workloads"], []any{"daemonset shop/agent", "deployment shop/web"})
	w.equal("the pools of web and agent", w.poolsOf("web")+" "+w.poolsOf("agent"), "new new")
}

func TestAWorkloadThatWasBrokenBefore(t *testing.T) {
	w := newWorld(t)
	w.deploy(workload("Deployment", "sick", "replicas: 2", onOld))
	w.addPool("new", "pool=new")
	hurried := migration.run("--step-timeout", "5s")

	w.Kubelet.Give(lab.Behaviour{Unready: true}, w.Life(t).Replacements())
	w.kubectl("scale", "-n", "shop", "deploy/sick", "--replicas=3")
	w.kubectl("wait", "-n", "shop", "deploy/sick", "--for=jsonpath={.status.unavailableReplicas}=1")
	stuck := w.JSON(1, hurried...)
	w.equal("the evictions while pods that serve cannot move", len(stuck.Evictions), 0)

	w.Kubelet.Give(lab.Behaviour{Unready: true}, lab.Labelled("app", "sick"))
	lab.Eventually(t, func() error {
		if ready := w.kubectl("get", "-n", "shop", "deploy/sick", "-o", "jsonpath={.status.readyReplicas}"); ready != "" {
			return fmt.Errorf("%s pods are Ready", ready)
		}
		return nil
	})
	w.JSON(0, hurried...)
	w.equal("cordoned, once none serves", w.cordoned(), "old-1 old-2")
}

func TestWhatAMigrationRefusesAndNames(t *testing.T) {
	w := newWorld(t)
	w.deploy(workload("Deployment", "chart", "", onOld), workload("Deployment", "synced", "", onOld), workload("Deployment", "operated", "", onOld))
	w.JSON(3, migration.run()...).Says("No node that matches pool=new is Ready and schedulable")
	w.addPool("new", "pool=new")
	w.JSON(3, migration.set("to=disk=ssd").plan()...).Says("These nodes match both from and to: old-1, old-2")
	w.JSON(3, migration.set("from=pool=odl").plan()...).Says("no nodes match the selector", "pool=odl")

	w.sub("workloads that would be put back", func(w world) {
		w.kubectl("annotate", "-n", "shop", "deploy/chart", "meta.helm.sh/release-name=chart")
		w.kubectl("annotate", "-n", "shop", "deploy/synced", "argocd.argoproj.io/tracking-id=shop:apps/Deployment:shop/synced")
		owner := w.kubectl("create", "-n", "shop", "configmap", "owner", "-o", "jsonpath={.metadata.uid}")
		w.kubectl("patch", "-n", "shop", "deploy/operated", "-p", `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "`+owner+`"}]}}`)
		plan := w.JSON(0, migration.plan()...)
		for name, keeper := range map[string]string{"chart": "Helm", "synced": "Argo CD", "operated": "ConfigMap owner"} {
			if cause := plan.Finding("drift", "deployment shop/"+name).Cause; !strings.Contains(cause, keeper) {
				w.t.Errorf("want %s named in %q", keeper, cause)
			}
		}
	})

	w.sub("pods that cannot move", func(w world) {
		w.deploy(
			`{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: shop}, spec: {nodeName: old-1, containers: [{name: main, image: app}]}}`,
			workload("Deployment", "pinned", "", "nodeSelector: {kubernetes.io/hostname: old-1}"),
		)
		plan := w.JSON(3, migration.plan()...)
		plan.Finding("unmanaged", "pod shop/bare")
		plan.Finding("pending", "deployment shop/pinned")
	})
}
