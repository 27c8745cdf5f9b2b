// Package team_test follows a team's change process on the lab, with the roles that the docs give.
package team_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const workloads = `
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: checkout, namespace: shop}
data: {errors: low}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}`

// A team has a namespace, and a person in each of the documented roles.
type team struct {
	*lab.Lab
	t                        *testing.T
	name                     string
	runner, approver, reader member
}

// A member gives commands in the team's namespaces.
type member struct {
	drive.User
	flags []string
}

func (m member) start(args ...string) *drive.Process { return m.Start(slices.Concat(args, m.flags)...) }

func (m member) run(args ...string) *drive.Output { return m.start(args...).Wait() }

func newLab(t *testing.T) *lab.Lab {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Node{Name: "a"}, lab.Node{Name: "b"})
	return l
}

// newTeam applies the documented roles, with the team's name in the place of "shop".
func newTeam(t *testing.T, l *lab.Lab, name string) *team {
	t.Helper()
	roles := read(t, filepath.Join(drive.Root(), "docs", "team-roles.yaml"))
	l.Apply(t, strings.ReplaceAll(workloads, "shop", name))
	l.RunKubectl(t, "apply", "-f", drive.File(t, "roles.yaml", strings.ReplaceAll(roles, "shop", name)))
	l.WaitSettled(t, name)
	join := func(role string, flags ...string) member {
		user := drive.User{T: t, Kubeconfig: l.KubeconfigForUser(t, name+"-"+role, name+"-"+role+"s")}
		return member{user, append(flags, "--state-namespace", name+"-changes")}
	}
	return &team{
		Lab: l, t: t, name: name,
		runner: join("runner", "-n", name, "--lock-namespace", "runbook-locks"), approver: join("approver"), reader: join("reader"),
	}
}

func (team *team) image() string {
	return team.RunKubectl(team.t, "get", "deployment", "web", "-n", team.name, "-o", "jsonpath={.spec.template.spec.containers[0].image}")
}

// A status is what the command of that name prints as JSON.
type status struct {
	RunID, State, Outcome, Reason, WaitingFor string
	Step                                      struct{ Key, Name string }
	Waiting, Next                             []string
	SecondsLeft                               int
}

// await returns the status of the team's one open run, once the reader sees it in that state.
func (team *team) await(state, detail string) (seen status) {
	team.t.Helper()
	lab.Eventually(team.t, func() error {
		runs := decode[[]status](team.t, team.reader.run("status", "-o", "json").Exits(0).Stdout)
		if len(runs) != 1 || runs[0].State != state || !strings.Contains(runs[0].WaitingFor+fmt.Sprint(runs[0].Waiting), detail) {
			return fmt.Errorf("want one run that is %s (%s), got %+v", state, detail, runs)
		}
		seen = runs[0]
		return nil
	})
	return seen
}

// A key is a pair of files as openssl writes them.
type key struct{ private, public string }

func newKey(t *testing.T, name string) key {
	t.Helper()
	verifier, signer, err := ed25519.GenerateKey(nil)
	must(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(signer)
	must(t, err)
	pkix, err := x509.MarshalPKIXPublicKey(verifier)
	must(t, err)
	return key{
		private: drive.File(t, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}))),
		public:  drive.File(t, name+".pem", "# "+name+"\n"+string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: pkix}))),
	}
}

// A channel is a webhook on loopback.
type channel struct {
	url      string
	mu       sync.Mutex
	messages []message
}

type message struct{ Text, Event, RunID, Outcome string }

const hookSecret = "T0-sesame"

func newChannel(t *testing.T) *channel {
	c := &channel{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var m message
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
			t.Error(err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.messages = append(c.messages, m)
	}))
	t.Cleanup(server.Close)
	c.url = server.URL + "/hooks/" + hookSecret
	return c
}

// take returns the events since it was last called, and all their texts.
func (c *channel) take() (events, texts string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.messages {
		events, texts = events+strings.TrimSpace(m.Event+" "+m.Outcome)+"; ", texts+m.Text+"\n"
	}
	c.messages = nil
	return events, texts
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
