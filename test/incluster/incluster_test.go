// Package incluster_test runs generated Jobs as a container runtime would, and logs in as
// kubectl can.
package incluster_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const image = "example.com/runbook:test"

// static builds the binary as the image has it, with no C library to load.
func static(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "runbook")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "./cmd/runbook")
	build.Dir, build.Env = drive.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// The runbook grants a right that the Job does not hold, and upgrades a release from a local
// chart, for which Helm would like a writable home.
const steps = `
params: {tier: {type: string, required: true}}
steps:
- {name: Label, label: {resource: nodes, name: n1, set: {tier: "${{ params.tier }}"}}}
- {name: Upgrade, helm: {release: banner, chart: CHART, values: {text: moved}}}
- name: Grant
  apply:
    objects:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [endpoints], verbs: [get]}]}
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: reader}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
      subjects: [{kind: ServiceAccount, name: default, namespace: default}]
- {name: Check, assert: {resource: nodes, name: n1, each: 'object.metadata.labels?.veto == nil'}}`

func TestAGeneratedJobRunsInItsContainer(t *testing.T) {
	binary := static(t)
	if _, err := lab.Bubblewrap(t.Context()); err != nil {
		t.Fatal(err)
	}
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("n1")...)
	l.Kubelet.ConfineImage(image, binary)
	chart := filepath.Join(drive.Root(), "test", "released", "testdata", "chart")
	install(t, l, "banner", chart)
	admin, runbook := drive.Admin(t, l), drive.Runbook(t, strings.Replace(steps, "CHART", chart, 1))
	generate := func(flags ...string) string {
		args := append([]string{"job", runbook, "--image", image, "--set=tier=web", "--audit-log=audit.jsonl"}, flags...)
		return drive.File(t, "job.yaml", admin.Run(args...).Exits(0).Stdout)
	}
	failing, sound := generate("--skip-rehearsal"), generate()
	wantExit := func(pod *lab.PodProcess, want int) {
		t.Helper()
		if code := pod.Wait(t); code != want {
			t.Fatalf("exit %d, want %d:\n%s", code, want, pod.Output())
		}
	}

	l.RunKubectl(t, "label", "node", "n1", "veto=yes")
	before := drive.Capture(t, l, "nodes")
	l.RunKubectl(t, "apply", "-f", failing)
	wantExit(l.Kubelet.WaitProcess(t, 0), 1)
	before.Holds()

	l.RunKubectl(t, "label", "node", "n1", "veto-")
	l.RunKubectl(t, "apply", "-f", sound)
	pod := l.Kubelet.WaitProcess(t, 1)
	wantExit(pod, 0)
	l.RunKubectl(t, "get", "rolebinding", "reader")
	admin.Run("audit", "verify", pod.Path("/var/log/runbook/audit.jsonl")).Exits(0).Says("succeeded")

	l.RunKubectl(t, "delete", "-f", sound)
	id := pod.Pod.Labels[batchv1.ControllerUidLabel]
	admin.Run("report", id, "-o", "json").Exits(0).Says("system:serviceaccount:runbook-system:" + pod.Pod.Spec.ServiceAccountName)
	admin.Run("rollback", id, "--yes").Exits(0)
}

func install(t *testing.T, l *lab.Lab, release, chart string) {
	helm, err := lab.Helm(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), helm, "--kubeconfig", l.Kubeconfig, "install", release, chart).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
