package rehearsal_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/workload"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const world = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: app}]}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}`

// TestContract holds both implementations of cluster.Cluster to the same
// behaviour. The copies go first, on the very cluster that the live one then
// gets, which also shows that they stored nothing.
func TestContract(t *testing.T) {
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("n1", "n2")...)
	l.Apply(t, world)
	l.WaitSettled(t, "shop")
	server := must(live.Connect(t.Context(), l.Config, "contract"))
	t.Run("rehearsal with a server", func(t *testing.T) { contract(t, rehearsal.New(server, server)) })
	t.Run("rehearsal without", func(t *testing.T) { contract(t, rehearsal.New(server, nil)) })

	held := lock.New(server, "runbook-system", lock.Seat{ID: "contract", Run: "contract"})
	if err := held.Take(t.Context(), journal.WholeCluster(), lock.Terms{}); err != nil {
		t.Fatal(err)
	}
	defer held.Release(lock.Settled)
	server.WriteUnder(held)
	t.Run("live", func(t *testing.T) { contract(t, server) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func contract(t *testing.T, c cluster.Cluster) {
	ctx := t.Context()
	node, web := cluster.Ref{Resource: cluster.Nodes, Name: "n1"}, cluster.Ref{Resource: cluster.Deployments, Namespace: "shop", Name: "web"}
	set := func(ref cluster.Ref, before *cluster.Object, value any, path ...string) (*cluster.Object, error) {
		after := before.DeepCopy()
		change.Keys(path...).Set(after.Object, value)
		return c.Write(ctx, cluster.Write{Ref: ref.Ref(before), Before: before, After: after})
	}
	rolledOut := func(ctx context.Context, r cluster.Reader) (cluster.Progress, error) {
		return must(workload.Survey(ctx, r, []cluster.Ref{web}))[0].Rollout(), nil
	}
	pods := func(q cluster.Query) []*corev1.Pod {
		q.Resource = cluster.Pods
		return must(cluster.List[*corev1.Pod](ctx, c, q))
	}

	t.Run("resolves kubectl's spellings", func(t *testing.T) {
		for _, name := range []string{"deploy", "Deployment", "deployments.apps", "deployments.v1.apps"} {
			if got := must(c.Resolve(ctx, name)); got != cluster.Deployments {
				t.Errorf("%s is %v", name, got)
			}
		}
		_, err := c.Resolve(ctx, "widgets")
		if _, notServed := errors.AsType[*cluster.NotServedError](err); !notServed {
			t.Errorf("widgets gave %v", err)
		}
	})
	t.Run("shows a write to later reads, and refuses one on a stale read", func(t *testing.T) {
		read := must(cluster.Get(ctx, c, node))
		must(set(node, read, "web", "metadata", "labels", "pool"))
		q := cluster.Query{Resource: cluster.Nodes, Selector: labels.SelectorFromSet(labels.Set{"pool": "web"})}
		if whole, typed := must(c.Objects(ctx, q)), must(c.Typed(ctx, q)); len(whole) != 1 || len(typed) != 1 || whole[0].Object["status"] == nil {
			t.Errorf("the label picks %d and %d nodes", len(whole), len(typed))
		}
		if _, err := set(node, read, "db", "metadata", "labels", "pool"); !apierrors.IsConflict(err) {
			t.Errorf("a stale write gave %v", err)
		}
	})
	t.Run("refuses an unknown field", func(t *testing.T) {
		if _, err := set(web, must(cluster.Get(ctx, c, web)), true, "spec", "pawsed"); err == nil {
			t.Error("it was stored")
		}
	})
	t.Run("creates once, and deletes", func(t *testing.T) {
		ref := cluster.Ref{Resource: cluster.ConfigMaps, Namespace: "shop", Name: "new"}
		create := cluster.Write{Ref: ref, After: &cluster.Object{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "new", "namespace": "shop"},
		}}}
		created := must(c.Write(ctx, create))
		if _, err := c.Write(ctx, create); created.GetUID() == "" || !apierrors.IsAlreadyExists(err) {
			t.Errorf("the UID is %q, and a second creation gave %v", created.GetUID(), err)
		}
		must(c.Write(ctx, cluster.Write{Ref: ref.Ref(created), Before: created}))
		if must(cluster.Get(ctx, c, ref)) != nil {
			t.Error("it is still there")
		}
	})
	t.Run("rolls a new template out", func(t *testing.T) {
		must(set(web, must(cluster.Get(ctx, c, web)), "web", "spec", "template", "spec", "nodeSelector", "pool"))
		must(c.Await(ctx, rolledOut))
		on := pods(cluster.Query{Nodes: []string{"n1"}})
		if whole := must(c.Objects(ctx, cluster.Query{Resource: cluster.Pods, Namespace: "shop"})); len(on) != 2 || len(whole) != 2 || !slices.Equal(c.PossibleNodes(on[0]), []string{"n1"}) {
			t.Errorf("%d of %d pods are on n1", len(on), len(whole))
		}
	})
	t.Run("evicts within the budget only", func(t *testing.T) {
		removal := cluster.Removal{Pod: pods(cluster.Query{Namespace: "shop"})[0], Cause: cluster.ByDrain}
		err := c.Evict(ctx, removal)
		if _, denied := errors.AsType[*cluster.BudgetError](err); !denied {
			t.Fatalf("an eviction beyond the budget gave %v", err)
		}
		must(set(web, must(cluster.Get(ctx, c, web)), int64(3), "spec", "replicas"))
		must(c.Await(ctx, rolledOut))
		lab.Eventually(t, func() error { return c.Evict(ctx, removal) })
		lab.Eventually(t, func() error {
			if err := c.Evict(ctx, removal); !errors.Is(err, cluster.ErrGone) {
				return errors.Join(errors.New("the pod is not gone"), err)
			}
			return nil
		})
		if p := must(c.Await(ctx, rolledOut)); p.Ready != 3 {
			t.Errorf("%d pods are Ready", p.Ready)
		}
	})
}
