// Package foresight_test holds plans against the control plane: what a plan refuses fails
// when it is forced, and what it accepts works.
package foresight_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A world is a lab with the nodes n1 and n2, and the namespace shop.
type world struct {
	*lab.Lab
	user drive.User
	life lab.Life
	t    *testing.T
}

// newWorld starts the pods of the manifests on n1, as far as they are free to go there.
func newWorld(t *testing.T, manifests ...string) world {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("n1")...)
	w := world{Lab: l, user: drive.Admin(t, l), life: l.Life(t), t: t}
	w.add(append([]string{"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"}, manifests...)...)
	l.AddNodes(t, lab.Nodes("n2")...)
	w.WaitSettled(t, "shop")
	return w
}

func (w world) add(manifests ...string) {
	w.t.Helper()
	w.Apply(w.t, strings.Join(manifests, "\n---\n"))
	w.WaitSettled(w.t, "shop")
}

func (w world) kubectl(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.RunKubectl(w.t, append([]string{"-n", "shop"}, args...)...))
}

// await waits until a field of an object, as a JSONPath, has the words.
func (w world) await(object, path, words string) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		if has := w.kubectl("get", object, "-o", "jsonpath="+path); !strings.Contains(has, words) {
			return fmt.Errorf("%s has %q at %s, not %q", object, has, path, words)
		}
		return nil
	})
}

func (w world) args(command, steps string, flags ...string) []string {
	return append([]string{command, drive.Runbook(w.t, "steps:"+steps), "-n", "shop"}, flags...)
}

func (w world) plan(code int, steps string, flags ...string) *drive.Result {
	w.t.Helper()
	return w.user.JSON(code, w.args("plan", steps, flags...)...)
}

func (w world) run(code int, steps string, flags ...string) *drive.Result {
	w.t.Helper()
	return w.user.JSON(code, w.args("run", steps, append(flags, "--yes")...)...)
}

// force runs the steps unrehearsed, and demands that they fail and are undone.
func (w world) force(steps string) *drive.Result {
	w.t.Helper()
	return w.run(1, steps, "--skip-rehearsal", "--step-timeout=4s")
}

// works demands that the plan has so many unverified steps, and that the run succeeds.
func (w world) works(steps string, unverified int, flags ...string) *drive.Result {
	w.t.Helper()
	if plan := w.plan(0, steps, flags...); plan.Plan.Unverified != unverified {
		w.t.Errorf("want %d unverified steps from %s", unverified, plan.Output)
	}
	return w.run(0, steps, flags...)
}

// object gives one in the namespace shop.
func object(apiVersion, kind, name, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: shop}, %s}", apiVersion, kind, name, fields)
}

func template(podSpec string) string {
	return "template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: app}], " + podSpec + "}}"
}

// web gives a workload of that name, with more YAML for its spec and its pods'.
func web(kind, spec, podSpec string) string {
	return object("apps/v1", kind, "web", "spec: {selector: {matchLabels: {app: web}}, "+template(podSpec)+", "+spec+"}")
}

func budget(spec string) string {
	return object("policy/v1", "PodDisruptionBudget", "web", "spec: {selector: {matchLabels: {app: web}}, "+spec+"}")
}

const (
	drain = `
- {name: Cordon, cordon: {name: n1}}
- {name: Drain, drain: {name: n1}}`
	move = `
- {name: Move, place: {resource: deployments, name: web, nodeSelector: {kubernetes.io/hostname: n2}}}
- {name: Roll out, rollout: {resource: deployments, name: web}}`
)

// update gives a workload another image, and waits for that.
func update(resource string) string {
	return fmt.Sprintf(`
- {name: Update, patch: {resource: %s, name: web, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: next}]}}
- {name: Roll out, rollout: {resource: %[1]s, name: web}}`, resource)
}
