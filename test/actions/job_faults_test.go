package actions

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"

	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

func TestJobOffTheTidyPath_Full(t *testing.T) {
	w := newWorld(t)

	w.sub("lost replies and an unreadable log fail nothing", func(w world) {
		var lost sync.Map
		w.User.Kubeconfig = proxy.Start(w.t, w.Lab.Kubeconfig, proxy.Hooks{After: func(r *proxy.Request, _ int) proxy.Fault {
			if r.Subresource == "log" {
				return proxy.Status(http.StatusBadGateway)
			}
			if r.Resource != "jobs" || !r.Writes() {
				return nil
			}
			if _, before := lost.LoadOrStore(r.Verb, nil); before {
				return nil
			}
			return proxy.Drop
		}}).Kubeconfig
		w.Kubelet.OnJob(prints("done", "", 0))
		calls := w.calls(w.Kubelet.JobRuns)
		run := w.run(0, w.steps(migration))
		run.Says("cannot be read")
		w.equal("outputs", run.Outputs, map[string]any{"log": "", "code": 0.0})
		w.equal("runs", len(calls()), 1)
		w.equal("Jobs that are left", w.jobsOf(run.RunID, ".metadata.name"), "")
	})

	for _, verb := range []string{"create", "patch", "delete"} {
		w.sub("a crash at its "+verb+" has it run once", func(w world) {
			w.Kubelet.OnJob(prints("done", "", 0))
			calls := w.calls(w.Kubelet.JobRuns)
			w.killAt(verb, "run", w.steps(migration), "-n", "shop", "--yes", "--run-id", verb)
			w.equal("outputs", w.JSON(0, "resume", verb, "--yes").Outputs, map[string]any{"log": "done", "code": 0.0})
			w.equal("runs", len(calls()), 1)
			w.equal("Jobs that are left", w.jobsOf(verb, ".metadata.name"), "")
		})
	}

	w.sub("one that ended during a crash gives its log to later steps", func(w world) {
		release := make(gate)
		w.Kubelet.OnJob(release.run)
		calls := w.calls(w.Kubelet.JobRuns)
		w.kill(w.startUntilCalled(calls, w.steps(`
- {name: Migrate, id: migrate, irreversible: true, job: {image: migrate}}
- {name: Check, assert: {that: 'steps.migrate.stdout contains "ended"'}}`), "--run-id", "late"))
		close(release)
		w.kubectl("wait", "job", "-l", "runbook.dev/run=late", "--for=condition=Complete")
		w.JSON(0, "resume", "late", "--yes")
		w.equal("runs", len(calls()), 1)
	})

	w.sub("one that was suspended meanwhile is not started again", func(w world) {
		w.Kubelet.OnJob(make(gate).run)
		calls := w.calls(w.Kubelet.JobRuns)
		w.kill(w.startUntilCalled(calls, w.steps(migration), "--run-id", "held"))
		w.kubectl("patch", "job", w.jobsOf("held", ".metadata.name"), "-p", `{"spec":{"suspend":true}}`)
		w.Run("resume", "held", "--yes").Exits(refused).Says("was suspended before it had ended")
		w.Run("resume", "held", "--yes", "--skip-rehearsal").Exits(needsAttention).Says("was suspended before it had ended")
		w.Run("abandon", "held", "--yes")
		w.equal("runs", len(calls()), 1)
	})

	w.sub("a pod that admission refuses fails at once", func(w world) {
		w.Apply(w.t, "{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
		w.run(nothingChanged, w.steps(`
- {name: Check, readOnly: true, job: {namespace: strict, image: migrate}}`)).Says("violates PodSecurity", "nothing was run")
	})

	w.sub("a reboot is read from the node", func(w world) {
		down := make(gate)
		w.Kubelet.OnJob(func(ctx context.Context, call lab.Call) int { return down.run(ctx, call) + 255 })
		calls := w.calls(w.Kubelet.JobRuns)
		p := w.startUntilCalled(calls, w.steps(`
- {name: Reboot, irreversible: true, onFailure: warn, job: {node: n3, image: host, command: [reboot]}}
- {name: Wait for it, wait: {resource: nodes, name: n3, until: 'hasLabel(object, "booted")'}}`))
		w.Life(w.t).KillNode("n3")
		close(down)
		w.kubectl("label", "node", "n3", "booted=again")
		w.Life(w.t).ReviveNode("n3")
		run := p.Wait().Exits(0).Result()
		w.equal("the steps", []string{run.Steps[0].Status, run.Steps[1].Status}, []string{"warned", "passed"})
		w.equal("runs", len(calls()), 1)
	})
}

// killAt runs the program, and kills it once its first write of that verb to a Job is stored.
func (w world) killAt(verb string, args ...string) {
	w.t.Helper()
	stored, killed := make(chan struct{}), make(chan struct{})
	defer close(killed)
	tell := sync.OnceFunc(func() { close(stored) })
	w.User.Kubeconfig = proxy.Start(w.t, w.Lab.Kubeconfig, proxy.Hooks{After: func(r *proxy.Request, _ int) proxy.Fault {
		if r.Resource == "jobs" && r.Verb == verb && r.Writes() {
			tell()
			<-killed
		}
		return nil
	}}).Kubeconfig
	p := w.Start(args...)
	lab.Eventually(w.t, func() error {
		select {
		case <-stored:
			return nil
		default:
			return errors.New("no Job has been written")
		}
	})
	w.kill(p)
}
