package model

import (
	"context"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// otherControllers stands in for every controller that has no model of its own.
func otherControllers() Model { return Model{Reconcile: cloneLostPods} }

func cloneLostPods(ctx context.Context, w *World, changed Changes) {
	for pod := range changed.Lost {
		g := w.groups.of(ctx, pod)
		if g.ref.IsWorkload() || g.ref.Resource == cluster.Pods {
			continue
		}
		w.Report.Assume("A controller that is not modelled replaces an evicted pod with one like it.")
		next := *pod
		next.UID, next.Spec.NodeName = w.Store.NewUID(), ""
		next.Name += "-" + string(next.UID)
		if obstacle := w.Vet(ctx, &next); obstacle != nil {
			w.Report.Find(obstacle.Kind, g.ref, obstacle.Cause, obstacle.Remedy)
			continue
		}
		w.Pods.launch(ctx, g, &next)
	}
}
