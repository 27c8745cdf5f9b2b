package snapshot

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func TestQueriesAreNarrowedAndSorted(t *testing.T) {
	s := must(Load("testdata/shop.yaml"))
	for _, c := range []struct {
		q    cluster.Query
		want string
	}{
		{cluster.Query{}, "agent-a web-new-a web-old-a"},
		{cluster.Query{Namespace: "shop"}, "web-new-a web-old-a"},
		{cluster.Query{Namespace: "shop", Name: "web-old-a"}, "web-old-a"},
		{cluster.Query{Namespace: "shop", Name: "agent-a"}, ""},
		{cluster.Query{Name: "agent-a"}, "agent-a"},
		{cluster.Query{Nodes: []string{"worker-1", "worker-2"}}, "agent-a web-new-a web-old-a"},
		{cluster.Query{Nodes: []string{"worker-1"}, Namespace: "shop"}, "web-old-a"},
		{cluster.Query{Nodes: []string{}}, ""},
		{cluster.Query{Selector: labels.Set{"app": "agent"}.AsSelector()}, "agent-a"},
	} {
		c.q.Resource = cluster.Pods
		if got := names(t, s, c.q); got != c.want {
			t.Errorf("%+v gives %q, want %q", c.q, got, c.want)
		}
	}
}

func TestWhatTheFilesLackIsUnknowable(t *testing.T) {
	s := must(Load("testdata/shop.yaml"))
	for _, resource := range []cluster.Resource{cluster.Budgets, cluster.Secrets} {
		if _, err := s.Typed(t.Context(), cluster.Query{Resource: resource}); !errors.Is(err, cluster.ErrUnknowable) {
			t.Errorf("%s: %v", resource.Name(), err)
		}
	}
	empty := must(Load(file(t, "{apiVersion: policy/v1, kind: PodDisruptionBudgetList, items: []}")))
	if got := names(t, empty, cluster.Query{Resource: cluster.Budgets}); got != "" {
		t.Errorf("an empty typed list gives %q", got)
	}
}

func TestResourcesComeFromDefinitionsAndKinds(t *testing.T) {
	s := must(Load("testdata/shop.yaml"))
	for name, want := range map[string]string{"gs": "grey", "geese.v1alpha1.example.com": "grey", "gateways": "edge", "no": "worker-1"} {
		if got := names(t, s, cluster.Query{Resource: must(s.Resolve(t.Context(), name))}); got != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
	if _, err := s.Resolve(t.Context(), "ducks"); !is[*cluster.NotServedError](err) {
		t.Errorf("ducks: %v", err)
	}
	fields := must(s.Schema(t.Context(), must(s.Resolve(t.Context(), "goose"))))
	if fields.Check([]string{"metadata", "labels", "a"}) != nil || fields.Check([]string{"spec", "flok"}) == nil {
		t.Error("the schema is not the definition's")
	}
}

func TestMissingOwnersAreImplied(t *testing.T) {
	s := must(Load("testdata/shop.yaml"))
	if s.Cluster.ID != "5d1c1c0e-shop" {
		t.Errorf("cluster id = %q", s.Cluster.ID)
	}
	web := must(s.Objects(t.Context(), cluster.Query{Resource: cluster.Deployments}))[0]
	pods := must(cluster.List[*corev1.Pod](t.Context(), s, cluster.Query{Resource: cluster.Pods, Namespace: "shop"}))
	sets := must(cluster.List[*appsv1.ReplicaSet](t.Context(), s, cluster.Query{Resource: cluster.ReplicaSets}))
	if len(sets) != 2 || web.GetUID() == "" {
		t.Fatalf("%d ReplicaSets of a Deployment with UID %q", len(sets), web.GetUID())
	}
	for i, want := range []struct {
		hash, tier string
		replicas   int32
	}{{"new", "new", 3}, {"old", "", 1}} {
		set, template := sets[i], sets[i].Spec.Template
		if !metav1.IsControlledBy(set, web) || !metav1.IsControlledBy(pods[i], set) || *set.Spec.Replicas != want.replicas ||
			template.Labels["pod-template-hash"] != want.hash || template.Spec.NodeSelector["tier"] != want.tier {
			t.Errorf("want %+v, got %v", want, set)
		}
	}
	revisions := must(s.Typed(t.Context(), cluster.Query{Resource: cluster.Revisions}))
	if len(revisions) != 1 || revisions[0].GetLabels()["controller-revision-hash"] != "abc" || metav1.GetControllerOf(revisions[0]).UID != "agent-uid" {
		t.Errorf("revisions = %v", revisions)
	}
}

func captureShop(t *testing.T) []byte {
	from := must(Load("testdata/shop.yaml"))
	s := New(from.Cluster, from.catalog)
	s.TakenAt = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for name, namespace := range map[string]string{"nodes": "", "pods": "", "secrets": "", "deployments": "shop", "geese": "shop"} {
		must(0, s.Capture(t.Context(), from, must(s.Resolve(t.Context(), name)), namespace))
	}
	var out bytes.Buffer
	must(0, s.Write(&out))
	if !strings.Contains(must(from.tables[cluster.Deployments.GVK()].entries[0].object(cluster.Deployments.GVK())).GetAnnotations()["kapp.k14s.io/original"], "MARKER") {
		t.Fatal("the source has no marker to leave out")
	}
	return out.Bytes()
}

func TestCaptureLeavesSecretsOutAndIsRepeatable(t *testing.T) {
	written := captureShop(t)
	if bytes.Contains(written, []byte("MARKER")) || bytes.Contains(written, []byte(`"manager":"kubelet"`)) {
		t.Errorf("too much was kept:\n%s", written)
	}
	var again bytes.Buffer
	must(0, must(Load(file(t, string(written)))).Write(&again))
	if !bytes.Equal(written, captureShop(t)) || !bytes.Equal(written, again.Bytes()) {
		t.Errorf("the same content gave other bytes:\n%s\n%s", written, &again)
	}
}

// The file of version 1 is never written again: every release must open it.
func TestSnapshotsOpen(t *testing.T) {
	for _, path := range []string{"testdata/version-1.json", file(t, string(captureShop(t)))} {
		s := must(Load(path))
		if s.Cluster.ID != "5d1c1c0e-shop" || s.TakenAt.Year() != 2026 || s.Len() != 6 {
			t.Errorf("%s: %+v at %v has %d objects", path, s.Cluster, s.TakenAt, s.Len())
		}
		geese := must(s.Resolve(t.Context(), "gs"))
		if names(t, s, cluster.Query{Resource: geese, Namespace: "shop"}) != "grey" || must(s.Schema(t.Context(), geese)).Check([]string{"spec", "flok"}) == nil {
			t.Errorf("%s: the custom resource or its schema is lost", path)
		}
		for _, q := range []cluster.Query{{Resource: cluster.Deployments}, {Resource: cluster.Deployments, Namespace: "other"}, {Resource: cluster.ReplicaSets}} {
			if _, err := s.Objects(t.Context(), q); !errors.Is(err, cluster.ErrUnknowable) {
				t.Errorf("%s: %+v: %v", path, q, err)
			}
		}
	}
}
