package actions

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const migration = `
- {name: Migrate, id: migrate, irreversible: true, job: {image: migrate, command: [migrate, up]}}
outputs: {log: "${{ steps.migrate.stdout }}", code: "${{ steps.migrate.exitCode }}"}`

const migrationWithUndo = `
- name: Migrate
  job: {image: migrate, command: [up]}
  undo: [{name: Migrate down, job: {image: migrate, command: [down]}}]`

// jobsOf returns a JSONPath of each Job of a run.
func (w world) jobsOf(run, path string) string {
	w.t.Helper()
	return w.kubectl("get", "jobs", "-l", "runbook.dev/run="+run, "-o", "jsonpath={.items[*]"+path+"}")
}

func TestJob(t *testing.T) {
	w := newWorld(t)

	w.sub("it runs once on a cordoned node, with its text as given", func(w world) {
		w.kubectl("cordon", "n2")
		w.kubectl("taint", "node", "n2", "broken:NoExecute")
		w.Kubelet.OnJob(prints("done\n", "", 0))
		calls := w.calls(w.Kubelet.JobRuns)
		runbook := drive.Runbook(w.t, `
params: {text: {type: string}}
steps:
- {name: Fix, id: fix, irreversible: true, job: {node: n2, image: fix, command: [fix, "${{ params.text }}"], env: {A: 1, B: "${{ params.text }}"}}}
outputs: {log: "${{ steps.fix.stdout }}", code: "${{ steps.fix.exitCode }}"}`)
		plan := w.plan(0, runbook, "--set", "text="+hostile)
		w.equal("the planned step", plan.Steps[0].Status, "unverified")
		w.equal("Jobs after a plan", w.kubectl("get", "jobs", "-o", "name"), "")

		run := w.run(0, runbook, "--set", "text="+hostile)
		w.equal("outputs", run.Outputs, map[string]any{"log": "done\n", "code": 0.0})
		w.equal("changes", len(run.Changes), 0)
		w.equal("runs", len(calls()), 1)
		w.equal("the node", calls()[0].Pod.Spec.NodeName, "n2")
		w.equal("the command", calls()[0].Command, []string{"fix", hostile})
		w.equal("the variables", calls()[0].Env, map[string]string{"A": "1", "B": hostile})
		w.equal("Jobs that are left", w.jobsOf(run.RunID, ".metadata.name"), "")
	})

	w.sub("one that fails is kept, and shows its log without secrets", func(w world) {
		w.Kubelet.OnJob(prints(strings.Repeat("noise\n", 50_000), "denied for "+password, 3))
		runbook := drive.Runbook(w.t, `
params: {password: {type: string, secret: true}}
steps:
- {name: Check, readOnly: true, job: {image: check, command: [check, "${{ params.password }}"], env: {PASSWORD: "${{ params.password }}"}}}`)
		run := w.run(nothingChanged, runbook, "--set", "password="+password)
		run.Says("exited with code 3", "denied for (secret)")
		w.equal("the Job", w.jobsOf(run.RunID, ".spec.backoffLimit"), "0")
		w.hidesPassword(run, w.plan(0, runbook, "--set", "password="+password).Output)
	})

	w.sub("a plan refuses what the server would", func(w world) {
		for job, words := range map[string]string{
			"template: {spec: {containers: [{name: a, image: a, comand: [a]}]}}": "comand",
			"image: a, node: n9":       "node n9: not found",
			"image: a, namespace: shp": "the Job cannot be created: namespaces",
		} {
			w.plan(refused, w.steps("\n- {name: Check, readOnly: true, job: {"+job+"}}")).Says(words)
		}
	})

	w.sub("a pod that can never start fails at once, and nothing has run", func(w world) {
		w.Kubelet.SetRule(func(*corev1.Pod) lab.Behaviour { return lab.Behaviour{Waiting: "InvalidImageName: bad reference"} })
		defer w.Kubelet.SetRule(nil)
		run := w.run(nothingChanged, w.steps(migrationWithUndo))
		run.Says("InvalidImageName: bad reference", "nothing was run")
		w.equal("Jobs that are left", w.jobsOf(run.RunID, ".metadata.name"), "")
	})

	w.sub("a pod that is deleted is no success, even if it exits 0", func(w world) {
		release := make(gate)
		w.Kubelet.OnJob(func(context.Context, lab.Call) int {
			return release.run(w.t.Context(), lab.Call{Stdout: &strings.Builder{}})
		})
		calls := w.calls(w.Kubelet.JobRuns)
		p := w.startUntilCalled(calls, w.steps(migration))
		w.kubectl("delete", "pod", calls()[0].Pod.Name, "--wait=false")
		w.kubectl("wait", "job/"+calls()[0].Pod.Labels["job-name"], "--for=jsonpath={.spec.suspend}=true")
		close(release)
		run := p.Wait().Says("its pod was deleted").Result()
		w.equal("the step", run.Steps[0].Status, "failed")
		w.equal("runs", len(calls()), 1)
	})

	w.sub("a generated role suffices", func(w world) {
		w.Kubelet.OnJob(prints("done", "", 0))
		runbook := w.steps(migration)
		run := w.asJob(runbook).run(0, runbook)
		w.equal("the log", run.Outputs["log"], "done")
		w.equal("warnings", len(run.Warnings), 0)
	})

	w.sub("after a crash it is found again", func(w world) {
		release := make(gate)
		w.Kubelet.OnJob(release.run)
		calls := w.calls(w.Kubelet.JobRuns)
		w.kill(w.startUntilCalled(calls, w.steps(migration), "--run-id", "found"))
		p := w.Start("resume", "found", "--yes", "-o", "json")
		p.AwaitLog("is running on")
		close(release)
		w.equal("outputs", p.Wait().Exits(0).Result().Outputs, map[string]any{"log": "begun\nended\n", "code": 0.0})
		w.equal("runs", len(calls()), 1)
	})

	w.sub("one that is gone after a crash is not run again", func(w world) {
		w.Kubelet.OnJob(make(gate).run)
		calls := w.calls(w.Kubelet.JobRuns)
		w.kill(w.startUntilCalled(calls, w.steps(migration), "--run-id", "gone"))
		w.kubectl("delete", "jobs", "-l", "runbook.dev/run=gone")
		w.Run("resume", "gone", "--yes").Says("its outcome is unknown", "--repeat")
		w.equal("runs", len(calls()), 1)
	})
}
