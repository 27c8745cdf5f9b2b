// Package unattended_test runs the program with nobody watching: its lock, signals
// and windows, its audit trail, and the Job that it generates.
package unattended_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/lab/charts"
)

func TestMain(m *testing.M) { lab.Main(m) }

const stateNamespace = "runbook-system"

// gated makes one change, stands still until the test opens the gate, and makes another.
const gated = `
params:
  tier: {type: string, default: web}
steps:
  - name: Label a
    label: {resource: nodes, name: a, set: {tier: "${{ params.tier }}"}, overwrite: true}
` + gateStep + `
  - name: Label b
    label: {resource: nodes, name: b, set: {tier: "${{ params.tier }}"}, overwrite: true}`

const (
	atTheGate = "Wait at the gate"
	gateStep  = `
  - name: ` + atTheGate + `
    wait: {resource: configmaps, namespace: default, name: gate, until: object.data.state == "open"}`
)

// A scene is a lab with nodes a and b, both of tier "old", and a shut gate.
type scene struct {
	*lab.Lab
	drive.User
	t       *testing.T
	runbook string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	l := lab.Acquire(t)
	old := map[string]string{"tier": "old"}
	l.AddNodes(t, lab.Node{Name: "a", Labels: old}, lab.Node{Name: "b", Labels: old})
	s := &scene{Lab: l, User: drive.Admin(t, l), t: t, runbook: drive.Runbook(t, gated)}
	s.setGate("shut")
	return s
}

func (s *scene) setGate(state string) {
	s.Apply(s.t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: gate, namespace: default}, data: {state: "+state+"}}")
}

// as returns another administrator.
func (s *scene) as(name string) drive.User {
	return drive.User{T: s.t, Kubeconfig: s.KubeconfigForUser(s.t, name, "system:masters")}
}

// command returns the arguments that run the scene's runbook under an id.
func (s *scene) command(id string, flags ...string) []string {
	return append([]string{"run", s.runbook, "--yes", "--run-id", id}, flags...)
}

// runToGate returns a run that has made its first change.
func (s *scene) runToGate(id string, flags ...string) *drive.Process {
	s.t.Helper()
	p := s.Start(s.command(id, flags...)...)
	p.AwaitLog(atTheGate)
	return p
}

func (s *scene) suspendAtGate(id string, flags ...string) {
	s.t.Helper()
	p := s.runToGate(id, flags...)
	p.Signal(syscall.SIGTERM)
	p.Wait().Exits(5)
}

// killAtGate also frees the lock, to spare the test its expiry.
func (s *scene) killAtGate(id string, flags ...string) {
	s.t.Helper()
	p := s.runToGate(id, flags...)
	p.Signal(syscall.SIGKILL)
	p.Wait()
	s.freeLock()
}

func (s *scene) freeLock() {
	s.t.Helper()
	must(s.t, s.Client.CoordinationV1().Leases(stateNamespace).Delete(s.t.Context(), "runbook", metav1.DeleteOptions{}))
}

func (s *scene) wantTiers(a, b string) {
	s.t.Helper()
	nodes, err := s.Client.CoreV1().Nodes().List(s.t.Context(), metav1.ListOptions{})
	must(s.t, err)
	equal(s.t, "tiers of a and b", []string{nodes.Items[0].Labels["tier"], nodes.Items[1].Labels["tier"]}, []string{a, b})
}

// outcomes returns the history, as "id outcome".
func (s *scene) outcomes(command ...string) (rows []string) {
	s.t.Helper()
	for _, run := range decode[[]struct{ RunID, Outcome string }](s.t, s.Run(append(command, "-o", "json")...).Exits(0).Stdout) {
		rows = append(rows, run.RunID+" "+run.Outcome)
	}
	return rows
}

// targetWrites returns what the program has stored, apart from its own state.
func targetWrites(requests lab.Requests) (lines []string) {
	for _, r := range requests.By("runbook/").Stored() {
		if r.Namespace != stateNamespace && r.Name != stateNamespace {
			if r.Resource == "namespaces" {
				r.Namespace = ""
			}
			lines = append(lines, writeLine(r.Verb, filepath.Join(r.Resource, r.Subresource), r.Namespace, r.Name))
		}
	}
	return lines
}

func writeLine(verb, resource, namespace, name string) string {
	return fmt.Sprintf("%s %s %s", verb, resource, filepath.Join(namespace, name))
}

// deployment is shop/NAME, with one pod that is gone before its successor comes.
func deployment(name, podSpec string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: shop}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: main}], %[2]s}`, name, podSpec)
}

// installLumi installs release lumi/lumi, and returns its chart's folder.
func installLumi(t *testing.T, l *lab.Lab, flags ...string) string {
	t.Helper()
	chart, home := filepath.Join(t.TempDir(), "lumi"), t.TempDir()
	must(t, charts.WriteLumi(chart, charts.Options{}))
	helm, err := lab.Helm(t.Context())
	must(t, err)
	install := exec.Command(helm, append([]string{"install", "lumi", chart, "-n", "lumi", "--create-namespace", "--kubeconfig", l.Kubeconfig}, flags...)...)
	install.Env = []string{"HOME=" + home}
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	l.WaitSettled(t, "lumi")
	return chart
}

// A record is one line of the audit trail, as the format's page describes it.
type record struct {
	Version, Seq         int
	RunID, Type, StepKey string
	Time                 time.Time
	Start                struct {
		Rehearsal                       bool
		Runbook, Digest, Ticket, Window string
		Cluster                         struct{ ID, Server, Version string }
	}
	Actor struct {
		Action, User, ToolVersion string
		Groups, Allowed           []string
	}
	Plan      struct{ Findings []drive.Finding }
	Changes   []drive.Change
	Evictions []drive.Eviction
	Assertion struct {
		That   string
		Passed bool
		Saw    []struct{ Name, Value string }
	}
	End struct{ Outcome, Reason string }
}

type trail []record

func readTrail(t *testing.T, text string) (records trail) {
	t.Helper()
	for line := range strings.Lines(text) {
		records = append(records, decode[record](t, line))
	}
	return records
}

func (s *scene) export(id string) string {
	s.t.Helper()
	return s.Run("audit", "export", id).Exits(0).Stdout
}

func (records trail) of(kind string) trail {
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.Type != kind })
}

func each[T, U any](items []T, pick func(T) U) (picked []U) {
	for _, item := range items {
		picked = append(picked, pick(item))
	}
	return picked
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
