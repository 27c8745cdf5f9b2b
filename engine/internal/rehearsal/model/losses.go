package model

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// losses finds what goes for good with a pod that is evicted or deleted by a taint.
func losses() Model { return Model{Reconcile: findLosses} }

func findLosses(ctx context.Context, w *World, changed Changes) {
	for pod, how := range changed.Lost {
		if how == Deleted {
			continue // the runbook asked for just that
		}
		g := w.groups.of(ctx, pod)
		if metav1.GetControllerOfNoCopy(pod) == nil {
			w.Report.Find(journal.Unmanaged, g.ref, fmt.Sprintf("it would be %s from %s, and no controller would replace it", how, pod.Spec.NodeName),
				"give it a controller or a toleration, or remove it yourself first")
		}
		if i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }); i >= 0 && !store.Imagined(pod.UID) {
			w.Report.Find(journal.Data, g.ref, fmt.Sprintf("%s would be %s, and lose its emptyDir volume %s", cluster.Pods.Ref(pod), how, pod.Spec.Volumes[i].Name),
				"save what it holds first, if that matters")
		}
	}
}
