package model

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// limitRanges gives containers their LimitRange's default requests.
func limitRanges() Model {
	return Model{Reads: []cluster.Resource{cluster.LimitRanges}, Admit: admitLimits}
}

func admitLimits(ctx context.Context, w *World, pod *corev1.Pod) error {
	_ = w.Store.Load(ctx, cluster.LimitRanges, "") // without them, a real sibling has had them already
	for limits := range store.In[*corev1.LimitRange](w.Store, cluster.LimitRanges, pod.Namespace) {
		for _, limit := range limits.Spec.Limits {
			if limit.Type != corev1.LimitTypeContainer {
				continue
			}
			pod.Spec.Containers = slices.Clone(pod.Spec.Containers)
			for i, container := range pod.Spec.Containers {
				requests := maps.Collect(maps.All(limit.DefaultRequest))
				maps.Copy(requests, container.Resources.Limits)
				maps.Copy(requests, container.Resources.Requests)
				pod.Spec.Containers[i].Resources.Requests = requests
			}
		}
	}
	return nil
}
