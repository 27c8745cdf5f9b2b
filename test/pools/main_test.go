// Package pools runs the built-ins migrate-pool and node-maintenance on a lab.
package pools

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A world is a lab and its administrator.
type world struct {
	*lab.Lab
	drive.User
	t *testing.T
}

// newWorld starts with the nodes old-1 and old-2, which have the label pool=old.
func newWorld(t *testing.T) world {
	t.Parallel()
	l := lab.Acquire(t)
	w := world{l, drive.Admin(t, l), t}
	w.addPool("old", "pool=old")
	return w
}

// addPool adds two nodes with that label and those taints.
func (w world) addPool(name, label string, taints ...string) {
	key, value, _ := strings.Cut(label, "=")
	for _, node := range []string{name + "-1", name + "-2"} {
		w.AddNodes(w.t, lab.Node{Name: node, Labels: map[string]string{key: value, "disk": "ssd"}, Taints: taints})
	}
}

// sub runs a subtest in the same lab.
func (w world) sub(name string, test func(w world)) {
	w.t.Run(name, func(t *testing.T) { test(world{w.Lab, drive.Admin(t, w.Lab), t}) })
}

func (w world) kubectl(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.RunKubectl(w.t, args...))
}

func (w world) equal(what string, got, want any) {
	w.t.Helper()
	if !reflect.DeepEqual(got, want) {
		w.t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// deploy applies manifests, and waits for their pods.
func (w world) deploy(manifests ...string) {
	w.t.Helper()
	w.Apply(w.t, "---\n"+strings.Join(manifests, "\n---\n"))
	w.WaitSettled(w.t, "shop")
}

func (w world) capture() drive.State {
	return drive.Capture(w.t, w.Lab, "nodes", "deployments", "statefulsets", "daemonsets", "cronjobs")
}

func (w world) cordoned() string {
	return w.kubectl("get", "nodes", "-o", "jsonpath={.items[?(@.spec.unschedulable)].metadata.name}")
}

// poolsOf returns the pools that an app's pods are in, by the names of their nodes.
func (w world) poolsOf(app string) string {
	pools := map[string]bool{}
	for _, node := range w.PodNodes(w.t, "shop", "app="+app) {
		pool, _, _ := strings.Cut(node, "-")
		pools[pool] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(pools)), " ")
}

// workload returns a manifest in the namespace shop. Both spec and pod are fields in YAML's flow style.
func workload(kind, name, spec, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %[1]s, metadata: {name: %[2]s, namespace: shop}, spec: {selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: app}], %[4]s}}, %[3]s}}`, kind, name, spec, pod)
}

func cronJob(name, pod string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: %s, namespace: shop}, spec: {schedule: "@daily", suspend: true,
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}], %s}}}}}}`, name, pod)
}

func budget(app string, minAvailable int) string {
	return fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s, namespace: shop},
  spec: {minAvailable: %[2]d, selector: {matchLabels: {app: %[1]s}}}}`, app, minAvailable)
}

// A call is a runbook with its parameters, as the command line takes them.
type call []string

func (c call) set(params ...string) call {
	for _, param := range params {
		c = append(slices.Clip(c), "--set", param)
	}
	return c
}

func (c call) plan(flags ...string) []string { return slices.Concat([]string{"plan"}, c, flags) }

func (c call) run(flags ...string) []string { return slices.Concat([]string{"run", "--yes"}, c, flags) }
