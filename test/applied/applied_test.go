// Package applied_test holds the apply step against the real kubectl apply.
package applied_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"math/rand/v2"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A pair is an object as it is, and the manifest to apply over it, both as YAML.
type pair struct{ old, new string }

// twins are two namespaces with the same objects: one for each program.
type twins struct {
	*lab.Lab
	t *testing.T
}

func newTwins(t *testing.T) twins {
	t.Parallel()
	w := twins{lab.Acquire(t), t}
	w.RunKubectl(t, "create", "namespace", "ours")
	w.RunKubectl(t, "create", "namespace", "theirs")
	return w
}

func (w twins) kubectl(namespace string, verb []string, manifests []string) string {
	w.t.Helper()
	file := drive.File(w.t, "manifests.yaml", "---\n"+strings.Join(manifests, "\n---\n"))
	return w.RunKubectl(w.t, slices.Concat(verb, []string{"-n", namespace, "-f", file})...)
}

// read returns the objects without what must differ between two namespaces.
func (w twins) read(namespace string, manifests []string) []map[string]any {
	w.t.Helper()
	var list struct{ Items []map[string]any }
	if err := json.Unmarshal([]byte(w.kubectl(namespace, []string{"get", "-o", "json"}, manifests)), &list); err != nil || len(list.Items) != len(manifests) {
		w.t.Fatalf("read %d of %d objects: %v", len(list.Items), len(manifests), err)
	}
	for _, item := range list.Items {
		object := unstructured.Unstructured{Object: item}
		item["metadata"] = map[string]any{"name": object.GetName(), "labels": object.GetLabels()}
		delete(item, "status")
		unstructured.RemoveNestedField(item, "spec", "clusterIP")
		unstructured.RemoveNestedField(item, "spec", "clusterIPs")
	}
	return list.Items
}

// agree makes the old objects with a kubectl verb, and demands that both programs make the
// same of the new ones, that a second run changes nothing, and that a rollback restores the old.
func (w twins) agree(verb string, pairs []pair) {
	w.t.Helper()
	var olds, news []string
	for _, p := range pairs {
		olds, news = append(olds, p.old), append(news, p.new)
	}
	w.kubectl("ours", []string{verb}, olds)
	w.kubectl("theirs", []string{verb}, olds)
	before := w.read("ours", olds)

	w.kubectl("theirs", []string{"apply"}, news)
	user := drive.Admin(w.t, w.Lab)
	runbook := drive.Runbook(w.t, "steps: [{name: Apply, apply: {namespace: ours, objects: ["+strings.Join(news, ", ")+"]}}]")
	run := user.JSON(0, "run", runbook, "--yes")
	w.same("kubectl's", pairs, w.read("theirs", news))
	if again := user.JSON(0, "run", runbook, "--yes"); len(again.Changes) > 0 {
		w.t.Errorf("a second run changes %v", again.Lines())
	}
	user.JSON(0, "rollback", run.RunID, "--yes")
	w.same("the old", pairs, before)
}

func (w twins) same(whose string, pairs []pair, want []map[string]any) {
	w.t.Helper()
	var manifests []string
	for _, p := range pairs {
		manifests = append(manifests, p.new)
	}
	for i, got := range w.read("ours", manifests) {
		if diff := cmp.Diff(want[i], got); diff != "" {
			w.t.Errorf("%s\nover\n%s\ndiffers from %s (-):\n%s", pairs[i].new, pairs[i].old, whose, diff)
		}
	}
}

func deployment(name, spec, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: 0, selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: app, %s}]}}, %s}}`, name, container, spec)
}

func service(name, ports string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {ports: [%s]}}", name, ports)
}

func role(name, rules string) string {
	return fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s}, rules: [%s]}", name, rules)
}

func TestManifestsThatAPlainMergeGetsWrong(t *testing.T) {
	newTwins(t).agree("apply", []pair{
		{role("emptied", "{apiGroups: [''], resources: [pods], verbs: [get]}"), role("emptied", "")},
		{role("empty", ""), role("empty", "")},
		{deployment("recreate", "", ""), deployment("recreate", "strategy: {type: Recreate}", "")},
		{service("renumbered", "{name: http, port: 80}"), service("renumbered", "{name: http, port: 8080}")},
		{service("unnamed", "{port: 80}"), service("unnamed", "{port: 8080}")},
		{deployment("port", "", "ports: [{name: http, containerPort: 80}]"), deployment("port", "", "ports: [{name: http, containerPort: 81}]")},
		{deployment("source", "", "env: [{name: A, value: x}]"), deployment("source", "", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")},
		{deployment("probe", "", "livenessProbe: {tcpSocket: {port: 80}}"), deployment("probe", "", "livenessProbe: {httpGet: {port: 80}}")},
	})
}

func TestGeneratedManifests(t *testing.T) {
	var pairs []pair
	for seed := range 150 {
		d := dice{rand.New(rand.NewPCG(uint64(seed), 0))}
		draw := []func(string) string{d.deployment, d.deployment, d.service, d.configMap, d.role}[seed%5]
		name := fmt.Sprint("seed-", seed)
		pairs = append(pairs, pair{draw(name), draw(name)})
	}
	// Of an object that it has not applied before, kubectl too removes nothing that a manifest leaves out.
	newTwins(t).agree("create", pairs)
}

// kubectl itself mixes these entries up.
func TestRepeatedKeysAreStoredAsGiven(t *testing.T) {
	w := newTwins(t)
	env := func(last string) string {
		return deployment("env", "", "env: [{name: A, value: default}, {name: A, value: "+last+"}]")
	}
	const tcp, udp = "{name: tcp, port: 53}", "{name: udp, port: 53, protocol: UDP}"
	w.kubectl("ours", []string{"apply"}, []string{env("old"), service("dns", tcp)})
	news := []string{env("new"), service("dns", tcp+", "+udp)}
	w.kubectl("theirs", []string{"create"}, news)
	drive.Admin(t, w.Lab).JSON(0, "run", "--yes", drive.Runbook(t, "steps: [{name: Apply, apply: {namespace: ours, objects: ["+strings.Join(news, ", ")+"]}}]"))
	w.same("a new object", []pair{{new: news[0]}, {new: news[1]}}, w.read("theirs", news))
}

func TestWhatOnlyKubectlWouldRemoveIsNamed(t *testing.T) {
	w := newTwins(t)
	const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {%s}}"
	w.kubectl("ours", []string{"apply"}, []string{fmt.Sprintf(manifest, "a: x, b: x")})
	warnings := func(data string) []string {
		runbook := drive.Runbook(t, "steps: [{name: Apply, apply: {namespace: ours, objects: ["+fmt.Sprintf(manifest, data)+"]}}]")
		return drive.Admin(t, w.Lab).JSON(0, "run", runbook, "--yes").Warnings
	}
	if got := warnings("a: z"); len(got) != 1 || !strings.Contains(got[0], "keeps data.b, which") {
		t.Errorf("with a key left out: %q", got)
	}
	if got := warnings("a: z, b: null"); got != nil {
		t.Errorf("with the key removed: %q", got)
	}
}
