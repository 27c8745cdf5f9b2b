// Package undo tests on the lab that a rollback restores the start, and does no harm.
package undo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A world is a lab with the nodes n1 to n3 and the namespace shop.
type world struct {
	*lab.Lab
	drive.User
	t *testing.T
}

func newWorld(t *testing.T, manifests ...string) world {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("n1", "n2", "n3")...)
	l.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	w := world{l, drive.Admin(t, l), t}
	w.add(manifests...)
	return w
}

func (w world) add(manifests ...string) {
	w.t.Helper()
	if len(manifests) > 0 {
		w.Apply(w.t, strings.Join(manifests, "\n---\n"))
		w.WaitSettled(w.t, "shop")
	}
}

func (w world) kubectl(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.RunKubectl(w.t, append([]string{"-n", "shop"}, args...)...))
}

// has fails the test unless the JSONPath of the object is want.
func (w world) has(object, path, want string) {
	w.t.Helper()
	if got := w.kubectl("get", object, "-o", "jsonpath={"+path+"}"); got != want {
		w.t.Errorf("%s has %s = %s, want %s", object, path, got, want)
	}
}

func (w world) steps(steps string) string { return drive.Runbook(w.t, "steps:"+steps) }

func (w world) plan(code int, runbook string, args ...string) *drive.Result {
	w.t.Helper()
	return w.JSON(code, append([]string{"plan", runbook, "-n", "shop"}, args...)...)
}

func (w world) run(code int, runbook string, args ...string) *drive.Result {
	w.t.Helper()
	return w.JSON(code, append([]string{"run", runbook, "-n", "shop", "--yes"}, args...)...)
}

// succeed plans and runs, and demands that the two agree.
func (w world) succeed(runbook string, args ...string) *drive.Result {
	w.t.Helper()
	plan, run := w.plan(0, runbook, args...), w.run(0, runbook, args...)
	plan.Foretold(run)
	return run
}

func (w world) rollback(code int, run *drive.Result) *drive.Result {
	w.t.Helper()
	return w.JSON(code, "rollback", run.RunID, "--yes")
}

func (w world) state(resources ...string) drive.State {
	return drive.Capture(w.t, w.Lab, append(resources, "nodes")...)
}

// workload returns a workload in shop, with more YAML for its spec and its pods'.
func workload(kind, name, spec, podSpec string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %[2]s, namespace: shop}
spec: {%s selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s containers: [{name: main, image: app}]}}}`,
		kind, name, spec, podSpec)
}
