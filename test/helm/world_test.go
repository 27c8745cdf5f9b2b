// Package helm_test holds the helm step against the real helm upgrade.
package helm_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A world is a lab with one chart, whose releases are called app.
type world struct {
	*lab.Lab
	user  drive.User
	chart string
	t     *testing.T
}

// files are a chart's, by path.
type files map[string]string

func newWorld(t *testing.T, chart files) world {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("n1", "n2")...)
	w := world{l, drive.Admin(t, l), filepath.Join(t.TempDir(), "chart"), t}
	tree := fstest.MapFS{"Chart.yaml": {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")}}
	for path, text := range chart {
		tree[path] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(w.chart, tree); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w world) helm(namespace string, args ...string) string {
	w.t.Helper()
	program, err := lab.Helm(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	var stderr strings.Builder
	command := exec.CommandContext(w.t.Context(), program, append(args, "--kubeconfig", w.Kubeconfig, "-n", namespace)...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		w.t.Fatalf("helm %v: %v\n%s", args, err, &stderr)
	}
	return string(output)
}

func (w world) install(namespace string, args ...string) {
	w.t.Helper()
	w.helm(namespace, append([]string{"install", "app", w.chart, "--create-namespace"}, args...)...)
	w.WaitSettled(w.t, namespace)
}

func (w world) get(object, path string) string {
	w.t.Helper()
	return w.RunKubectl(w.t, "get", "-n", "shop", object, "-o", "jsonpath="+path)
}

func (w world) command(code int, command, fields string, flags ...string) *drive.Output {
	w.t.Helper()
	runbook := drive.Runbook(w.t, "steps: [{name: Upgrade, helm: {release: app, "+fields+"}}]")
	return w.user.Run(append([]string{command, runbook, "-n", "shop"}, flags...)...).Exits(code)
}

func (w world) plan(code int, fields string, flags ...string) *drive.Output {
	w.t.Helper()
	return w.command(code, "plan", fields, flags...)
}

func (w world) run(code int, fields string, flags ...string) *drive.Result {
	w.t.Helper()
	return w.command(code, "run", fields, append(flags, "--yes", "-o", "json")...).Result()
}

func (w world) rollBack(code int, run *drive.Result) *drive.Result {
	w.t.Helper()
	return w.user.JSON(code, "rollback", run.RunID, "--yes")
}

const (
	defaults   = `{tag: v1, nodeSelector: {}, tolerations: [], resources: {limits: {cpu: 500m, memory: 1Gi}}}`
	deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers: [{name: main, image: "app:{{ .Values.tag }}", resources: {{ toJson .Values.resources }}}]
`
)

// webWith gives a chart with the Deployment web, and one more template.
func webWith(template string) files {
	return files{"values.yaml": defaults, "templates/web.yaml": deployment, "templates/more.yaml": template}
}
