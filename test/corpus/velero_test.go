package corpus

import (
	"sync/atomic"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

func TestVeleroBackupFirst(t *testing.T) {
	w := newWorld(t)
	backups := w.define("velero.io/v1", "Backup", "backups", "Namespaced")
	w.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: velero}}"+deployment("shop", "web", "web", 1))
	w.WaitSettled(t, "shop")
	image := func() string {
		return w.kubectl("get", "deployment", "web", "-n", "shop", "-o", "jsonpath={.spec.template.spec.containers[*].image}")
	}
	var ending atomic.Value
	w.operate(backups, func(backup resident) {
		switch backup.field("status.phase") {
		case "":
			backup.merge("status: {phase: InProgress}")
		case "InProgress":
			backup.merge("status: {phase: " + ending.Load().(string) + "}")
		}
	})
	backupOf := func(run string) string {
		return w.kubectl("get", "backup", "before-"+run, "-n", "velero", "-o", "jsonpath={.spec.includedNamespaces[*]} {.spec.ttl} {.status.phase}")
	}
	runbook := example("velero-backup-first", "namespace=shop", "deployment=web", "container=main")

	w.sub("a partial backup stops the change", func(w world) {
		ending.Store("PartiallyFailed")
		mark := w.Audit.Mark()
		run := w.JSON(1, runbook.set("image=new").run()...)
		w.equal("the Backup", backupOf(run.RunID), "shop 720h0m0s PartiallyFailed")
		w.equal("written", w.written(mark, "deployments"), []string(nil))
	})

	ending.Store("Completed")
	w.sub("a failed change is undone, and the Backup stays", func(w world) {
		defer w.Kubelet.Give(lab.Behaviour{ReadyAfter: lab.Never}, lab.WithImage("broken"))()
		run := w.JSON(1, runbook.set("image=broken").run("--step-timeout", shortPatience)...)
		w.equal("the Backup", backupOf(run.RunID), "shop 720h0m0s Completed")
		w.equal("undone changes", len(run.Reverted), 1)
		w.equal("the image", image(), "old")
	})

	w.sub("the change follows a complete backup", func(w world) {
		run := w.JSON(0, w.reviewed(runbook.set("image=new")).run()...)
		w.equal("the output", run.Outputs["backup"], "before-"+run.RunID)
		w.equal("the Backup", backupOf(run.RunID), "shop 720h0m0s Completed")
		w.equal("the image", image(), "new")
	})
}
