package txn_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/txn"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

// A scene is one run on a cluster in memory, with the ConfigMaps a and b and a pod on a node.
type scene struct {
	*testing.T
	cluster *txntest.Cluster
	process *txntest.Process
	journal *journal.Journal
	txn     *txn.Txn
	inv     *spec.Invocation
	notices []string
}

// play runs a test on a fake clock, with a run of those steps that has just begun.
func play(t *testing.T, steps string, test func(s *scene)) {
	t.Helper()
	runbook, err := spec.Loader{Kinds: step.Kinds}.Parse("test.yaml", []byte("apiVersion: runbook/v1\nkind: Runbook\nmetadata: {name: test}\nsteps:"+steps))
	if err != nil {
		t.Fatal(err)
	}
	inv, err := runbook.Bind(spec.Input{})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, inv: inv, cluster: txntest.New(
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop, labels: {tier: old}}}",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: shop, labels: {tier: old}}}",
			"{apiVersion: v1, kind: Node, metadata: {name: one}}",
			"{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, spec: {nodeName: one}}",
		)}
		s.connect()
		s.txn.Record(journal.Record{Type: journal.Started, Start: &journal.Start{Namespace: "shop"}, Actor: &journal.Actor{}})
		test(s)
	})
}

// connect goes on with the run as another process.
func (s *scene) connect() {
	s.process = s.cluster.Connect()
	s.journal = s.stored()
	s.txn = txn.New(s.process.Held(), s.process, s.journal, txn.Settings{
		Concurrency: 4, Notice: func(message string) { s.notices = append(s.notices, message) }, Report: func(txn.Progress) {},
	})
}

// stored returns the journal as far as it is durable.
func (s *scene) stored() *journal.Journal {
	j, err := s.process.Store("state").Open(s.Context(), "test")
	if err != nil {
		s.Fatal(err)
	}
	j.Secrets = &journal.Secrets{}
	return j
}

func (s *scene) forward(guards ...txn.Guard) error {
	_, err := s.txn.Forward(s.Context(), s.inv, guards...)
	return err
}

func (s *scene) succeed() {
	s.Helper()
	if err := s.forward(); err != nil {
		s.Fatal(err)
	}
}

func (s *scene) undo() {
	s.Helper()
	if remains, err := s.txn.RollBack(s.Context(), "test"); err != nil || remains.All() != nil {
		s.Fatalf("the undo left %+v: %v", remains.All(), err)
	}
}

func (s *scene) wantLabels(name, want string) {
	s.Helper()
	object, _ := s.cluster.State()["configmap/"+name].(map[string]any)
	if got := labels.Set((&cluster.Object{Object: object}).GetLabels()).String(); got != want {
		s.Errorf("%s has the labels %q, want %q", name, got, want)
	}
}

func (s *scene) wantError(err error, text string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		s.Errorf("got the error %v, want one with %q", err, text)
	}
}

// onWrite intercepts the requests that are not the journal's.
func (s *scene) onWrite(intercept func(txntest.Request) error) {
	s.process.Intercept = func(r txntest.Request) error {
		if r.Journal {
			return r.Send()
		}
		return intercept(r)
	}
}

func (s *scene) setLabel(name, key, value string) {
	s.cluster.Edit(cluster.Ref{Resource: cluster.ConfigMaps, Namespace: "shop", Name: name}, func(object *cluster.Object) {
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{key: value}))
	})
}
