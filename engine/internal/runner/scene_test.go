package runner

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

// A scene is a cluster in memory, on which commands are given one after the other.
type scene struct {
	*testing.T
	cluster *txntest.Cluster
	inv     *spec.Invocation
	// mu guards intercept and story, for tests that have several processes at once.
	mu sync.Mutex
	// intercept sees the requests of the next command's process.
	intercept func(*txntest.Process, txntest.Request) error
	// story holds all that was done, other than to the journal. Broken names the calls that fail.
	story  []string
	broken []string
}

// everyKind makes one change of each kind that needs no controller.
const everyKind = `
  - {name: Find, id: find, confirm: {resource: configmaps, name: a}}
  - {name: Label, label: {resource: configmaps, selector: tier=old, set: {moved: "yes"}}}
  - {name: Cordon, cordon: {name: one}}
  - {name: Drain, allow: [unmanaged], drain: {name: one}}
  - {name: Create, apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {after: "${{ steps.find.objects[0].metadata.name }}"}}]}}
  - {name: Delete, delete: {resource: configmaps, name: b}}
  - {name: Uncordon, uncordon: {name: one}}`

// gated labels a, and then waits until b has the label gate=open.
const gated = `
  - {name: Label a, label: {resource: configmaps, name: a, set: {moved: "yes"}}}
  - {name: Gate, wait: {resource: configmaps, name: b, until: 'object.metadata.labels.gate == "open"'}}`

// play runs a test on a fake clock, which starts on 2000-01-01 at 00:00 UTC.
func play(t *testing.T, steps string, test func(s *scene)) {
	t.Helper()
	inv := invocation(t, steps)
	synctest.Test(t, func(t *testing.T) {
		test(&scene{T: t, inv: inv, cluster: txntest.New(
			"{apiVersion: v1, kind: Namespace, metadata: {name: default}}",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default, labels: {tier: old}}}",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: default, labels: {tier: old}}, data: {k: v}}",
			"{apiVersion: v1, kind: Node, metadata: {name: one}, spec: {podCIDR: 10.0.0.0/24}}",
			"{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: default}, spec: {nodeName: one}}",
			"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
		)})
	})
}

func invocation(t *testing.T, steps string) *spec.Invocation {
	t.Helper()
	runbook, err := Loader.Parse("test.yaml", []byte("apiVersion: runbook/v1\nkind: Runbook\nmetadata: {name: test}\nsteps:"+steps))
	if err != nil {
		t.Fatal(err)
	}
	inv, err := runbook.Bind(spec.Input{})
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func (s *scene) dial(context.Context, string) (site, error) {
	p := s.cluster.Connect()
	s.mu.Lock()
	defer s.mu.Unlock()
	intercept := s.intercept
	s.intercept = nil
	p.Intercept = func(r txntest.Request) error {
		r.Send = s.told(r)
		if intercept == nil {
			return r.Send()
		}
		return intercept(p, r)
	}
	return memorySite{p, s}, nil
}

func (s *scene) run(opts Options) *journal.Result {
	s.Helper()
	opts.RunID = cmp.Or(opts.RunID, "test")
	result, err := run(s.Context(), s.dial, s.inv, opts)
	if err != nil {
		s.Fatal(err)
	}
	return result
}

func (s *scene) give(c command, opts Options) *journal.Result {
	s.Helper()
	result, err := c.call(s.Context(), s.dial, "test", opts)
	if err != nil {
		s.Fatal(err)
	}
	return result
}

// suspend leaves a gated run at its gate.
func (s *scene) suspend(opts Options) {
	s.Helper()
	stop := make(chan struct{})
	time.AfterFunc(time.Second, func() { close(stop) })
	opts.Suspend, opts.SkipRehearsal = stop, true
	s.want(s.run(opts), journal.Suspended, "")
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) want(result *journal.Result, outcome journal.Outcome, reason string) {
	s.Helper()
	if result.Outcome != outcome || !strings.Contains(result.Reason, reason) {
		s.Fatalf("got %s (%s) leaving %+v, want %s (%s)", result.Outcome, result.Reason, result.Remaining, outcome, reason)
	}
}

func (s *scene) wantMoved(want bool) {
	s.Helper()
	if moved := change.Keys("configmap/a", "metadata", "labels", "moved").Get(s.cluster.State()) != nil; moved != want {
		s.Errorf("whether a is labelled is %v, want %v", moved, want)
	}
}

func (s *scene) setLabel(name, key, value string) {
	s.cluster.Edit(cluster.Ref{Resource: cluster.ConfigMaps, Namespace: "default", Name: name}, func(object *cluster.Object) {
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{key: value}))
	})
}

// A memorySite is a process that may do anything.
type memorySite struct {
	*txntest.Process
	scene *scene
}

func (memorySite) DryRun(_ context.Context, w cluster.Write) (*cluster.Object, error) {
	return w.After.DeepCopy(), nil
}

func (memorySite) Missing(context.Context, []cluster.Access) ([]cluster.Access, error) {
	return nil, nil
}

func (memorySite) Identity(context.Context) (journal.Cluster, error) {
	return journal.Cluster{ID: "memory"}, nil
}

func (memorySite) User(context.Context) (authenticationv1.UserInfo, error) {
	return authenticationv1.UserInfo{Username: "tester"}, nil
}

func (memorySite) Catalog(context.Context) (cluster.Catalog, error) { return txntest.Catalog, nil }

func (memorySite) Helm() *release.Client { return nil }

func (memorySite) Expect(map[cluster.Key]cluster.Ref) {}

func (memorySite) WriteUnder(live.Gate) {}

func (memorySite) Announce(context.Context, live.Announcement) error { return nil }

func (memorySite) CreateStateNamespace(context.Context, string) error { return nil }
