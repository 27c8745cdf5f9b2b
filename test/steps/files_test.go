package steps

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/runbook/runbook/test/drive"
)

const (
	password       = "correct-horse"
	secretManifest = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + password + "}}"
)

// beside writes a file by a path from a runbook's folder, and returns its whole path.
func (w world) beside(runbook, name, text string) string {
	w.t.Helper()
	path := filepath.Join(filepath.Dir(runbook), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		w.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		w.t.Fatal(err)
	}
	return path
}

func setting(name, value string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: shop}, data: {value: '" + value + "'}}"
}

func TestFilesAreBoundByAPlanAndKeptForAResume(t *testing.T) {
	w := newWorld(t, setting("gate", "shut"), setting("settings", "old"))
	before := w.state("configmaps", "secrets")
	runbook := w.steps(`
- {name: Wait at the gate, wait: {resource: cm, name: gate, until: object.data.value == "open"}}
- name: Apply
  apply:
    objects: [` + setting("inline", "v${{ 1 + 1 }}") + `]
    files: [manifests/app.yaml]`)
	manifests := setting("settings", "${{ 1 + 1 }}") + "\n---\n---\n" + secretManifest
	file := w.beside(runbook, "manifests/app.yaml", manifests)
	saved := filepath.Join(t.TempDir(), "plan.jsonl")
	plan := w.plan(0, runbook, "--out", saved)

	w.beside(runbook, "manifests/app.yaml", strings.Replace(manifests, password, "another", 1))
	w.run(3, runbook, "--plan", saved)
	w.beside(runbook, "manifests/app.yaml", manifests)
	run := w.Start("run", runbook, "-n", "shop", "--yes", "--run-id", "files", "--plan", saved)
	run.AwaitLog("is false")
	run.Signal(syscall.SIGTERM)
	run.Wait().Exits(5)

	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	w.add(setting("gate", "open"))
	resumed := w.JSON(0, "resume", "files", "--yes")
	plan.Foretold(resumed)
	w.has("cm/inline", ".data.value", "v2")
	w.has("cm/settings", ".data.value", "${{ 1 + 1 }}")
	w.has("secret/login", ".data.password", "Y29ycmVjdC1ob3JzZQ==")
	planned, err := os.ReadFile(saved)
	if shown := string(planned) + resumed.String() + w.Run("audit", "export", "files").Exits(0).Stdout; err != nil || strings.Contains(shown, password) {
		t.Errorf("the password is shown (%v):\n%s", err, shown)
	}
	w.rollback(0, resumed)
	w.add(setting("gate", "shut"))
	before.Holds()
}

func TestAJobCarriesItsFilesAndHasTheRightToScale(t *testing.T) {
	const image = "example.com/runbook:test"
	w := newWorld(t, workload("Deployment", "web", "", ""))
	w.Kubelet.RunImage(image, drive.Binary(t))
	runbook := w.beside(w.steps(""), "runbooks/change.yaml", `
apiVersion: runbook/v1
kind: Runbook
metadata: {name: change}
steps:
- {name: Apply, apply: {files: [../shared/a.yaml, b.yaml, login.yaml]}}
- {name: Scale, scale: {resource: deploy, name: web, replicas: 2}}`)
	// Together they fit neither in one object nor, packed, in one part of the journal.
	var comments strings.Builder
	for comments.Len() < 950<<10 {
		comments.WriteString("\n# " + rand.Text() + rand.Text())
	}
	w.beside(runbook, "../shared/a.yaml", setting("a", "one")+comments.String())
	w.beside(runbook, "b.yaml", setting("b", "two")+comments.String())
	w.beside(runbook, "login.yaml", secretManifest)
	job := w.Run("job", runbook, "-n", "shop", "--image", image).Exits(0).Stdout
	if strings.Contains(job, password) {
		t.Error("the Job's manifests show the password")
	}
	w.RunKubectl(t, "apply", "--server-side", "-f", drive.File(t, "job.yaml", job))
	pod := w.Kubelet.WaitProcess(t, 0)
	if code := pod.Wait(t); code != 0 {
		t.Fatalf("exit %d:\n%s", code, pod.Output())
	}
	w.has("cm/a", ".data.value", "one")
	w.has("cm/b", ".data.value", "two")
	w.has("secret/login", ".data.password", "Y29ycmVjdC1ob3JzZQ==")
	w.hasPods(2, "web")
}
