package undo

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// managers returns the fields of each manager of some objects, other than the control plane.
func (w world) managers(objects ...string) map[string]any {
	w.t.Helper()
	var list struct {
		Items []metav1.PartialObjectMetadata
	}
	// With two objects at least, kubectl prints a list.
	text := w.kubectl(append([]string{"get", "-o", "json", "--show-managed-fields", "namespace/shop"}, objects...)...)
	if err := json.Unmarshal([]byte(text), &list); err != nil {
		w.t.Fatal(err)
	}
	all := map[string]any{}
	for _, object := range list.Items {
		for _, entry := range object.ManagedFields {
			if entry.Subresource == "" && !strings.HasPrefix(entry.Manager, "kube-") {
				all[fmt.Sprint(object.Kind, " ", object.Name, " ", entry.Manager, " ", entry.Operation)] = strings.Join(strings.Fields(entry.FieldsV1.String()), "")
			}
		}
	}
	return all
}

// keepsManagers runs the steps and rolls them back, and demands that the objects have their managers again.
func (w world) keepsManagers(steps string, objects ...string) {
	w.t.Helper()
	before := w.managers(objects...)
	undone := w.rollback(0, w.run(0, w.steps(steps)))
	if diff := cmp.Diff(before, w.managers(objects...)); diff != "" {
		w.t.Errorf("the managers are not as they were (-then +now):\n%s\n%s", diff, undone.Output)
	}
}

func (w world) applyAs(manager, manifest string, flags ...string) {
	w.t.Helper()
	w.kubectl(append([]string{"apply", "--server-side", "--field-manager", manager, "-f", drive.File(w.t, "applied.yaml", manifest)}, flags...)...)
}

// chart writes one with that template, and returns a function that installs or upgrades its release, app.
func (w world) chart(template string) (upgrade func(values ...string)) {
	folder := filepath.Join(w.t.TempDir(), "chart")
	err := os.CopyFS(folder, fstest.MapFS{
		"Chart.yaml":         {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"templates/all.yaml": {Data: []byte(template)},
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return func(values ...string) {
		w.t.Helper()
		helm, err := lab.Helm(w.t.Context())
		if err != nil {
			w.t.Fatal(err)
		}
		args := []string{"upgrade", "--install", "app", folder, "--kubeconfig", w.Lab.Kubeconfig, "-n", "shop", "--set", strings.Join(values, ",")}
		if output, err := exec.CommandContext(w.t.Context(), helm, args...).CombinedOutput(); err != nil {
			w.t.Fatalf("helm %v: %v\n%s", args, err, output)
		}
		w.WaitSettled(w.t, "shop")
	}
}

func TestHelmUpgradesAsBeforeAfterARollback(t *testing.T) {
	w := newWorld(t)
	w.kubectl("label", "nodes", "--all", "pool=a", "zone=z")
	upgrade := w.chart(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  {{ with .Values.replicas }}replicas: {{ . }}{{ end }}
  {{ with .Values.history }}revisionHistoryLimit: {{ . }}{{ end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
      - {name: main, image: "app:{{ .Values.tag }}", ports: [{name: http, containerPort: 80}], resources: {limits: {cpu: 500m}}}`)
	upgrade("tag=v1", "history=3", "nodeSelector.pool=a")
	patch := func(spec string) string {
		return "\n- {name: Patch, patch: {resource: deploy, name: web, merge: {spec: " + spec + "}}}"
	}
	const remove = "\n- {name: Delete, delete: {resource: deploy, name: web}}"
	for _, steps := range []string{
		"\n- {name: Place, place: {resource: deploy, name: web, nodeSelector: {zone: z}, tolerations: [\"a:NoSchedule\"]}}",
		patch("{replicas: 2, revisionHistoryLimit: 5}"),
		patch("{template: {spec: {containers: [{name: main, image: other, ports: [{name: http, containerPort: 81}]}]}}}"),
		patch("{replicas: 0, revisionHistoryLimit: 5}") + patch("{replicas: 1, revisionHistoryLimit: 3}"),
		patch("{revisionHistoryLimit: 5}") + remove,
	} {
		w.keepsManagers(steps, "deploy/web")
	}
	upgrade("tag=v2", "replicas=2", "nodeSelector.zone=z")
	w.has("deploy/web", ".spec.template.spec.nodeSelector", `{"zone":"z"}`)
	w.has("deploy/web", ".spec.revisionHistoryLimit", "10")
}

func TestManagersComeBackForObjectsThatWereListed(t *testing.T) {
	w := newWorld(t)
	var names, manifests []string
	for i := range 22 {
		names = append(names, fmt.Sprint("cm/c", i))
		manifests = append(manifests, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, labels: {app: a}}, data: {a: one, b: two}}", i))
	}
	w.applyAs("git", strings.Join(manifests, "\n---\n"))
	w.keepsManagers("\n- {name: Patch, patch: {resource: cm, selector: app=a, merge: {data: {a: new, b: null, c: more}}}}", names...)

	w.applyAs("git", "{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {pool: a}}, spec: {taints: [{key: a, effect: PreferNoSchedule}]}}", "--force-conflicts")
	w.keepsManagers(`
- {name: Label, label: {resource: nodes, all: true, set: {pool: b}, overwrite: true}}
- {name: Taint, taint: {all: true, add: ["b:PreferNoSchedule"]}}`, "node/n1")
}

func TestAManagerWhoCameSinceKeepsItsField(t *testing.T) {
	w := newWorld(t)
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {%s}}"
	w.applyAs("git", fmt.Sprintf(settings, "a: one, b: one, c: one"))
	run := w.run(0, w.steps("\n- {name: Patch, patch: {resource: cm, name: settings, merge: {data: {a: two, b: two, c: two}}}}"))
	w.applyAs("other", fmt.Sprintf(settings, "a: one, b: three"), "--force-conflicts")
	w.rollback(4, run)
	got := w.managers("cm/settings")
	for manager, want := range map[string]any{"git Apply": `{"f:data":{"f:c":{}}}`, "other Apply": `{"f:data":{"f:a":{},"f:b":{}}}`, "runbook Update": nil} {
		if fields := got["ConfigMap settings "+manager]; fields != want {
			t.Errorf("%s manages %v, want %v", manager, fields, want)
		}
	}
}
