package model

import (
	"context"
	"slices"
	"testing"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

func TestEachModelIsToldOfEachChangeOnce(t *testing.T) {
	var told []string
	listener := Model{Reconcile: func(_ context.Context, _ *World, changed Changes) {
		for _, c := range changed {
			told = append(told, c.Ref.String())
		}
	}}
	operator := Model{Reconcile: func(ctx context.Context, w *World, changed Changes) {
		if changed.Has(cluster.ConfigMaps) {
			wantError(t, w.Rewrite(ctx, cluster.Ref{Resource: cluster.Nodes, Name: "n1"}, func(node map[string]any) {
				change.Keys("spec", "unschedulable").Set(node, true)
			}), "")
		}
	}}
	s := play(t, nodes("n1"), listener, operator)
	s.create("{kind: ConfigMap, metadata: {name: wish}}")
	s.set("Node/n1", "metadata.annotations.note", "of no concern")
	if want := []string{"configmap shop/wish", "node n1"}; !slices.Equal(told, want) {
		t.Errorf("it was told of %q, not %q", told, want)
	}
}

func TestAReviewSeesEachObjectFromItsFirstStateToItsLast(t *testing.T) {
	var seen []string
	s := play(t, nodes("n1"), Model{Review: func(_ context.Context, _ *World, changed Changes) {
		for _, c := range changed.Of(cluster.Nodes) {
			seen = append(seen, c.Was.GetLabels()["host"]+" to "+c.Is.GetLabels()["host"])
		}
	}})
	s.set("Node/n1", "metadata.labels.host", "a")
	s.set("Node/n1", "metadata.labels.host", "b")
	s.Review(t.Context())
	s.Review(t.Context())
	if !slices.Equal(seen, []string{"n1 to b"}) {
		t.Errorf("the reviews saw %q", seen)
	}
}

func TestPodsGoWithTheirWorkload(t *testing.T) {
	s := play(t, nodes("n1")+app("Deployment", "replicas: 2", ""), All()...)
	s.delete("Deployment/web")
	s.wantPods("")
	s.wantFindings()
}
