// Package actions tests the kinds of step that run something, on the lab.
package actions

import (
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
	if len(manifests) > 0 {
		l.Apply(t, strings.Join(manifests, "\n---\n"))
		l.WaitSettled(t, "shop")
	}
	return world{l, drive.Admin(t, l), t}
}

// sub runs a subtest in the same lab.
func (w world) sub(name string, test func(w world)) {
	w.t.Run(name, func(t *testing.T) { test(world{w.Lab, drive.Admin(t, w.Lab), t}) })
}

func (w world) kubectl(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.RunKubectl(w.t, append([]string{"-n", "shop"}, args...)...))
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
