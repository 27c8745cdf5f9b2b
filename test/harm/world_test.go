// Package harm_test shows, on a cluster that is busy and partly broken, that a run which
// succeeds has done no harm, and that others' ordinary work fails no run.
package harm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A world is a lab with the nodes n1 to n3, the namespace shop and a closed gate.
type world struct {
	*lab.Lab
	drive.User
	life lab.Life
	t    *testing.T
}

func newWorld(t *testing.T, manifests ...string) world {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("n1", "n2", "n3")...)
	l.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n"+configMap("gate", ""))
	w := world{Lab: l, User: drive.Admin(t, l), life: l.Life(t), t: t}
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

// addOn adds workloads whose pods start on one node, and are free to leave it.
func (w world) addOn(node string, manifests ...string) {
	w.t.Helper()
	others := "kubernetes.io/hostname!=" + node
	w.kubectl("cordon", "-l", others)
	w.add(manifests...)
	w.kubectl("uncordon", "-l", others)
}

func (w world) kubectl(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.RunKubectl(w.t, append([]string{"-n", "shop"}, args...)...))
}

func (w world) awaitReady(app string, pods int) {
	w.t.Helper()
	lab.Eventually(w.t, func() error {
		ready := w.kubectl("get", "pods", "-l", "app="+app, "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
		if n := strings.Count(ready, "True"); n != pods {
			return fmt.Errorf("%s has %d pods Ready, want %d", app, n, pods)
		}
		return nil
	})
}

func (w world) start(steps string, flags ...string) *drive.Process {
	return w.Start(append([]string{"run", drive.Runbook(w.t, "steps:"+steps), "-n", "shop", "--yes", "-o", "json"}, flags...)...)
}

func (w world) run(code int, steps string, flags ...string) *drive.Result {
	w.t.Helper()
	return w.start(steps, flags...).Wait().Exits(code).Result()
}

// gate is the step at which runAround holds a run.
const gate = `
- {name: At the gate, wait: {resource: configmaps, name: gate, until: 'object.metadata.labels?.open != nil'}}`

// runAround has somebody act while the run is at its gate.
func (w world) runAround(code int, steps string, act func(), flags ...string) *drive.Result {
	w.t.Helper()
	p := w.start(steps, flags...)
	p.AwaitLog("At the gate")
	act()
	w.kubectl("label", "configmap", "gate", "open=yes")
	return p.Wait().Exits(code).Result()
}

func (w world) wantWarning(result *drive.Result, words string) {
	w.t.Helper()
	if !slices.ContainsFunc(result.Warnings, func(warning string) bool { return strings.Contains(warning, words) }) {
		w.t.Errorf("no warning has %q: %s", words, result.Output)
	}
}

func configMap(name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: shop, labels: {%s}}}", name, labels)
}

// workload returns one of apps/v1, with more YAML for its spec.
func workload(kind, name, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %[2]s, namespace: shop, labels: {tier: shop}},
  spec: {%s selector: {matchLabels: {app: %[2]s}}, template: %[4]s}}`, kind, name, spec, template(name))
}

func template(app string) string {
	return fmt.Sprintf("{metadata: {labels: {app: %s}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: app}]}}", app)
}

// setImage returns a step that gives a target's pods another image.
func setImage(target, image string) string {
	return fmt.Sprintf(`
- {name: Set the image, patch: {%s, json: [{op: replace, path: /spec/template/spec/containers/0/image, value: %s}]}}`, target, image)
}

var neverReady = lab.Behaviour{ReadyAfter: lab.Never}
