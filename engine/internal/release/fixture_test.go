package release

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/lab/charts"
)

func TestMain(m *testing.M) { lab.Main(m) }

const mark = "run-1/3"

// fixture is a release that the real helm command has installed.
type fixture struct {
	*Client
	t     *testing.T
	lab   *lab.Lab
	ref   Ref
	dir   string
	chart *Chart
	home  string
}

func install(t *testing.T, l *lab.Lab, namespace, dir string, flags ...string) *fixture {
	t.Helper()
	f := &fixture{Client: New(l.Config), t: t, lab: l, ref: Ref{namespace, "lumi"}, dir: dir, home: t.TempDir()}
	f.chart = must(LoadLocal(dir))(t)
	f.helm(append([]string{"install", "lumi", dir, "--create-namespace"}, flags...)...)
	return f
}

// installAsHelm3 leaves what Helm 3 does: fields written client-side, and a
// record without an apply method.
func installAsHelm3(t *testing.T, l *lab.Lab, namespace, dir string, flags ...string) *fixture {
	t.Helper()
	f := install(t, l, namespace, dir, append(flags, "--server-side=false")...)
	s := must(f.open(t.Context(), f.ref))(t)
	defer s.close()
	record := must(s.history())(t).latest()
	record.ApplyMethod = ""
	succeed(t, s.store.Update(record))
	return f
}

var installers = map[string]func(*testing.T, *lab.Lab, string, string, ...string) *fixture{
	"helm3": installAsHelm3,
	"helm4": install,
}

func lumi(t *testing.T, options charts.Options, templates map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), charts.Name)
	succeed(t, charts.WriteLumi(dir, options))
	for name, text := range templates {
		succeed(t, os.WriteFile(filepath.Join(dir, "templates", name), []byte(text), 0o600))
	}
	return dir
}

func runHelm(t *testing.T, home string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), must(lab.Helm(t.Context()))(t), args...)
	cmd.Env = []string{"HOME=" + home}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("helm %v: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

func (f *fixture) helm(args ...string) string {
	f.t.Helper()
	return runHelm(f.t, f.home, append(args, "--kubeconfig", f.lab.Kubeconfig, "--namespace", f.ref.Namespace)...)
}

func (f *fixture) get() *Release {
	f.t.Helper()
	return must(f.Get(f.t.Context(), f.ref))(f.t)
}

func (f *fixture) prepare(values string) *Upgrade {
	f.t.Helper()
	return must(f.Prepare(f.t.Context(), f.get(), f.chart, parseValues(f.t, values)))(f.t)
}

func (f *fixture) history() history {
	f.t.Helper()
	s := must(f.open(f.t.Context(), f.ref))(f.t)
	defer s.close()
	return must(s.history())(f.t)
}

// statuses lists the status of each revision after the given one.
func (f *fixture) statuses(after int) string {
	var all []string
	for _, r := range f.history().after(after) {
		all = append(all, r.Info.Status.String())
	}
	return strings.Join(all, " ")
}

// live gives the content of the release's objects in the cluster, by name.
func (f *fixture) live() map[string]string {
	f.t.Helper()
	content := map[string]string{}
	for _, resource := range []schema.GroupVersionResource{
		{Group: "apps", Version: "v1", Resource: "deployments"},
		{Group: "apps", Version: "v1", Resource: "statefulsets"},
		{Group: "apps", Version: "v1", Resource: "daemonsets"},
		{Version: "v1", Resource: "configmaps"},
		{Version: "v1", Resource: "secrets"},
	} {
		list := must(f.lab.Dynamic.Resource(resource).Namespace(f.ref.Namespace).
			List(f.t.Context(), metav1.ListOptions{LabelSelector: managedByLabel + "=Helm"}))(f.t)
		for _, o := range list.Items {
			content[o.GetName()] = string(must(json.Marshal([]any{o.Object["spec"], o.Object["data"]}))(f.t))
		}
	}
	return content
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// intercept returns a client whose real writes go through write.
func (f *fixture) intercept(write func(next http.RoundTripper, req *http.Request) (*http.Response, error)) *Client {
	config := rest.CopyConfig(f.lab.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transportFunc(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet || req.URL.Query().Has("dryRun") {
				return next.RoundTrip(req)
			}
			return write(next, req)
		})
	})
	return New(config)
}

func changed(up *Upgrade) []string {
	var names []string
	before := map[string]*unstructured.Unstructured{}
	for _, o := range up.Before {
		before[o.GetName()] = o
	}
	for _, o := range up.After {
		if old := before[o.GetName()]; old == nil || len(differences("", old.Object, o.Object)) > 0 {
			names = append(names, fmt.Sprintf("%s/%s", o.GetNamespace(), o.GetName()))
		}
	}
	return names
}

func parseValues(t *testing.T, text string) map[string]any {
	t.Helper()
	var values map[string]any
	succeed(t, yaml.Unmarshal([]byte(text), &values))
	return must(normalize(values))(t)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		succeed(t, err)
		return value
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want an error with %q, got %v", part, err)
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
