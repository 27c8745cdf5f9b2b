package model

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// references refuses a pod whose ServiceAccount or PriorityClass does not exist.
func references() Model { return Model{Vet: vetReferences} }

func vetReferences(ctx context.Context, w *World, pod *corev1.Pod) *Obstacle {
	// What a real pod names is taken to exist, which spares a request for each workload.
	proven := referredToBy(w.groups.of(ctx, pod).sibling)
	for _, ref := range referredToBy(pod) {
		if slices.Contains(proven, ref) {
			continue
		}
		object, err := cluster.Get(ctx, w.Store, ref)
		if w.Report.tolerate(err, fmt.Sprintf("whether %s exists", ref)) && object == nil {
			return refusal(ref.String()+" does not exist", "create that first, or correct its name")
		}
	}
	return nil
}

func referredToBy(pod *corev1.Pod) (refs []cluster.Ref) {
	if pod == nil {
		return nil
	}
	if name := pod.Spec.ServiceAccountName; name != "" && name != "default" {
		refs = append(refs, cluster.Ref{Resource: cluster.Accounts, Namespace: pod.Namespace, Name: name})
	}
	if name := pod.Spec.PriorityClassName; name != "" {
		refs = append(refs, cluster.Ref{Resource: cluster.Priorities, Name: name})
	}
	return refs
}
