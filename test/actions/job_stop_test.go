package actions

import (
	"context"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/lab"
)

func TestAJobIsStoppedBeforeItIsUndone(t *testing.T) {
	w := newWorld(t)
	var running atomic.Bool
	w.Kubelet.OnJob(func(ctx context.Context, call lab.Call) int {
		if call.Command[0] == "down" {
			if running.Load() {
				t.Error("the undo ran beside the Job")
			}
			return 0
		}
		running.Store(true)
		defer running.Store(false)
		return make(gate).run(ctx, call)
	})

	w.sub("after an interruption", func(w world) {
		calls := w.calls(w.Kubelet.JobRuns)
		p := w.startUntilCalled(calls, w.steps(migrationWithUndo))
		p.Signal(syscall.SIGINT)
		run := p.Wait().Exits(nothingChanged).Result()
		w.equal("runs", len(calls()), 2)
		w.equal("the Job that is kept", w.jobsOf(run.RunID, ".spec.suspend"), "true")
	})

	w.sub("after a crash", func(w world) {
		calls := w.calls(w.Kubelet.JobRuns)
		w.kill(w.startUntilCalled(calls, w.steps(migrationWithUndo), "--run-id", "crash"))
		w.JSON(0, "rollback", "crash", "--yes")
		w.equal("runs", len(calls()), 2)
	})

	w.sub("one that timed out before it could start is not undone", func(w world) {
		w.Kubelet.SetRule(func(*corev1.Pod) lab.Behaviour { return lab.Behaviour{Waiting: "ImagePullBackOff: no such tag"} })
		run := w.run(nothingChanged, w.steps(migrationWithUndo+"\n  timeout: 5s"))
		run.Says("timed out", "no such tag")
		w.equal("Jobs that are left", w.jobsOf(run.RunID, ".metadata.name"), "")
	})
}
