package harm_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runbook/runbook/test/lab"
)

// patient returns a Deployment whose pods tolerate the taint k for a time.
func patient(seconds int) string {
	tolerations := fmt.Sprintf("tolerations: [{key: k, operator: Exists, effect: NoExecute, tolerationSeconds: %d}], containers:", seconds)
	return strings.Replace(workload("Deployment", "web", ""), "containers:", tolerations, 1)
}

const evictingTaint = `
- {name: Taint, taint: {name: n1, add: ["k:NoExecute", "k:NoSchedule"]}}`

func TestAPodThatToleratesATaintBrieflyIsWaitedFor(t *testing.T) {
	w := newWorld(t)
	w.addOn("n1", patient(3))
	lift := w.Kubelet.Give(neverReady, w.life.Replacements())
	run := w.start(evictingTaint, "--step-timeout=5s")
	run.AwaitLog("rolling back")
	lift()
	run.Wait().Exits(1).Result().Finding("unhealthy", "deployment shop/web")
}

func TestAPodThatGoesAfterTheRunIsNamed(t *testing.T) {
	w := newWorld(t)
	w.addOn("n1", patient(3600))
	w.wantWarning(w.run(0, evictingTaint), "when their tolerationSeconds run out")
}

func TestAnUndoOwesANewcomerThePodsThatItsTaintDeletes(t *testing.T) {
	w := newWorld(t)
	w.kubectl("cordon", "n2", "n3")
	w.kubectl("taint", "node", "n1", "k:NoExecute")
	w.Apply(t, workload("Deployment", "waiting", ""))
	w.kubectl("wait", "pod", "-l", "app=waiting", "--for=create")
	run := w.run(0, "\n- {name: Open, taint: {name: n1, remove: [k]}}")
	w.awaitReady("waiting", 1)

	// The server dates a pod to the second.
	opened := time.Now().Truncate(time.Second)
	lab.Eventually(t, func() error {
		if time.Since(opened) < time.Second {
			return fmt.Errorf("it is still %s", opened)
		}
		return nil
	})
	w.add(workload("Deployment", "newcomer", ""))
	undo := w.JSON(4, "rollback", run.RunID, "--yes", "--skip-rehearsal", "--step-timeout=3s")
	if len(undo.Remaining) != 1 {
		t.Errorf("want the newcomer alone from %s", undo.Output)
	}
	undo.Says("deployment shop/newcomer", "not back at its baseline")
}
