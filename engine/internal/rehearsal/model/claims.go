package model

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// claimProtection finds the deleted claims and volumes that Kubernetes keeps, since they are in use.
func claimProtection() Model { return Model{Review: reviewDeletedStorage} }

func reviewDeletedStorage(ctx context.Context, w *World, changed Changes) {
	for _, c := range changed.Of(cluster.Claims) {
		if c.Is != nil || !w.load(ctx, cluster.Pods, c.Ref.Namespace, "which pods use a deleted claim") {
			continue
		}
		if users := usersOf(w, c.Ref); len(users) > 0 {
			w.Report.Find(journal.Volumes, c.Ref, fmt.Sprintf("it would stay Terminating, since %s mounts it", cluster.Pods.Ref(users[0])), "remove the pods that use it first")
		}
	}
	for _, c := range changed.Of(cluster.Volumes) {
		volume, existed := c.Was.(*corev1.PersistentVolume)
		if c.Is != nil || !existed || volume.Spec.ClaimRef == nil || !w.load(ctx, cluster.Claims, "", "which claim has a deleted volume") {
			continue
		}
		claim := store.Get[*corev1.PersistentVolumeClaim](w.Store, cluster.Claims, volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name)
		if claim != nil && claim.Spec.VolumeName == volume.Name {
			w.Report.Find(journal.Volumes, c.Ref, fmt.Sprintf("it would stay Terminating, since %s is bound to it", cluster.Claims.Ref(claim)), "delete the claim first")
		}
	}
}

// usersOf returns the pods on nodes that mount a claim, in order.
func usersOf(w *World, claim cluster.Ref) (users []*corev1.Pod) {
	mounts := func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
	}
	for pod := range store.In[*corev1.Pod](w.Store, cluster.Pods, claim.Namespace) {
		if pod.Spec.NodeName != "" && !workload.Finished(pod) && slices.ContainsFunc(pod.Spec.Volumes, mounts) {
			users = append(users, pod)
		}
	}
	cluster.Sort(users)
	return users
}
