package actions

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

const database = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, tier: all}, annotations: {kubectl.kubernetes.io/default-container: postgres}}
    spec: {containers: [{name: exporter, image: exporter}, {name: postgres, image: postgres}]}
`

const toolbox = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: tools, namespace: shop}
spec:
  selector: {matchLabels: {app: tools}}
  template: {metadata: {labels: {app: tools, tier: all}}, spec: {containers: [{name: main, image: tools}]}}
`

const dropTables = `
- {name: Drop, irreversible: true, exec: {resource: statefulsets, name: db, command: [psql, drop]}}`

func TestExec(t *testing.T) {
	w := newWorld(t, database, toolbox)

	w.sub("each entry is one argument, and the outputs come back", func(w world) {
		w.Kubelet.OnExec(prints("out\n", "err\xff\n", 0))
		calls := w.calls(w.Kubelet.Execs)
		runbook := drive.Runbook(w.t, `
params: {text: {type: string}}
steps:
- {name: Ask, id: ask, readOnly: true, exec: {resource: statefulsets, name: db, command: [psql, "${{ params.text }}", "", 010], stdin: "${{ params.text }}"}}
- {name: Check, assert: {that: 'steps.ask.stdout == "out\n"'}}
outputs: {code: "${{ steps.ask.exitCode }}", stdout: "${{ steps.ask.stdout }}", stderr: "${{ steps.ask.stderr }}"}`)
		plan := w.plan(0, runbook, "--set", "text="+hostile)
		w.equal("unverified steps", plan.Plan.Unverified, 2)
		w.equal("commands in a plan", len(calls()), 0)

		run := w.run(0, runbook, "--set", "text="+hostile)
		w.equal("outputs", run.Outputs, map[string]any{"code": 0.0, "stdout": "out\n", "stderr": "err?\n"})
		w.equal("commands", len(calls()), 1)
		call := calls()[0]
		w.equal("the command", call.Command, []string{"psql", hostile, "", "010"})
		w.equal("its place and input", []string{call.Pod.Name, call.Container, call.Stdin}, []string{"db-0", "postgres", hostile})
	})

	w.sub("a failure shows the end of stderr, and no secret", func(w world) {
		w.Kubelet.OnExec(prints("", password+strings.Repeat("x", 990)+"\ndenied for "+password+"\n", 3))
		runbook := drive.Runbook(w.t, `
params: {password: {type: string, secret: true}}
steps:
- {name: Ask, readOnly: true, exec: {resource: pods, selector: app=tools, command: [login, "${{ params.password }}"], stdin: "${{ params.password }}"}}`)
		run := w.run(nothingChanged, runbook, "--set", "password="+password)
		run.Says("exited with code 3", "denied for (secret)")
		w.hidesPassword(run, w.plan(0, runbook, "--set", "password="+password).Output)
	})

	w.sub("long output loses its start, and says so", func(w world) {
		w.Kubelet.OnExec(prints(strings.Repeat("é", 2<<20)+"end", "", 0))
		run := w.run(0, w.steps(`
- {name: Dump, id: dump, readOnly: true, exec: {resource: deployments, name: tools, command: [dump]}}
outputs: {text: "${{ steps.dump.stdout }}"}`))
		text := run.Outputs["text"].(string)
		if len(text) > 64<<10 || !strings.HasPrefix(text, "[earlier output was cut]\né") || !strings.HasSuffix(text, "éend") {
			w.t.Errorf("got %d bytes, from %q to %q", len(text), text[:40], text[len(text)-10:])
		}
	})

	w.sub("until decides in place of the exit code", func(w world) {
		var count atomic.Int32
		w.Kubelet.OnExec(func(_ context.Context, call lab.Call) int {
			fmt.Fprint(call.Stdout, count.Add(1))
			return 1
		})
		const ask = `
- {name: Ask, readOnly: true, timeout: %s, exec: {resource: pods, name: db-1, container: exporter, command: [lag], until: 'stdout == "3"'}}`
		w.run(0, w.steps(fmt.Sprintf(ask, "1m")))
		w.equal("commands", count.Load(), int32(3))
		w.run(nothingChanged, w.steps(fmt.Sprintf(ask, "2s"))).Says("timed out", "is false, with stdout =")
	})

	w.sub("a wrong target is refused beforehand", func(w world) {
		for target, words := range map[string]string{
			"resource: namespaces, name: shop":          "use forEach",
			"resource: pods, selector: tier=all":        "use forEach",
			"resource: pods, names: [db-0, db-1]":       "use forEach",
			"resource: pods, name: db-0, container: pg": "it has exporter, postgres",
			"resource: deployments, name: tool":         "not found",
		} {
			w.plan(refused, w.steps("\n- {name: Ask, readOnly: true, exec: {command: [ls], "+target+"}}")).Says(words)
		}
	})

	w.sub("a connection to the node that breaks is no success", func(w world) {
		w.Kubelet.OnExec(make(gate).run)
		calls := w.calls(w.Kubelet.Execs)
		p := w.startUntilCalled(calls, w.steps(dropTables))
		w.Kubelet.BreakExecs()
		run := p.Wait().Says("outcome is unknown").Result()
		w.equal("the step", run.Steps[0].Status, "failed")
		w.equal("commands", len(calls()), 1)
	})

	w.sub("a proxy that passes no SPDY gets a WebSocket", func(w world) {
		w.Kubelet.OnExec(prints("", "no such table", 7))
		calls := w.calls(w.Kubelet.Execs)
		w.User.Kubeconfig = webSocketsOnly(w)
		w.run(nothingChanged, w.steps(`
- {name: Ask, readOnly: true, exec: {resource: statefulsets, name: db, command: [psql], stdin: select}}`)).Says("code 7", "no such table")
		w.equal("commands", len(calls()), 1)
	})

	w.sub("a generated role suffices", func(w world) {
		w.Kubelet.OnExec(nil)
		runbook := w.steps(dropTables)
		w.asJob(runbook).run(0, runbook)
	})

	w.sub("it waits for a Ready pod", func(w world) {
		w.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour { return lab.Behaviour{Unready: pod.Labels["app"] == "db"} })
		w.kubectl("wait", "pod/db-0", "pod/db-1", "--for=condition=Ready=false")
		calls := w.calls(w.Kubelet.Execs)
		p := w.Start("run", w.steps(dropTables), "-n", "shop", "--yes")
		p.AwaitLog("no such pod is Ready")
		w.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour { return lab.Behaviour{Unready: pod.Name == "db-0"} })
		p.Wait().Exits(0)
		w.equal("the pod", calls()[0].Pod.Name, "db-1")
	})

	w.sub("after a crash it is not run again", func(w world) {
		w.Kubelet.OnExec(make(gate).run)
		calls := w.calls(w.Kubelet.Execs)
		w.kill(w.startUntilCalled(calls, w.steps(dropTables), "--run-id", "crash"))
		w.Run("resume", "crash", "--yes").Says("its outcome is unknown", "--repeat")
		w.equal("commands", len(calls()), 1)
	})
}

func webSocketsOnly(w world) string {
	return proxy.Start(w.t, w.Lab.Kubeconfig, proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
		if r.Subresource == "exec" && r.Verb == "create" {
			return proxy.Status(http.StatusBadRequest)
		}
		return nil
	}}).Kubeconfig
}
