package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// statefulSets makes a StatefulSet's pods in order, and updates them from the last.
func statefulSets() Model {
	return Model{Reconcile: reconcileEach(cluster.StatefulSets, controlStatefulSet)}
}

func controlStatefulSet(ctx context.Context, p *pass, s *appsv1.StatefulSet) (*appsv1.StatefulSet, map[string]any) {
	if g := p.group; g.original == nil {
		g.revision = cmp.Or(g.revision, s.Status.UpdateRevision)
		if len(p.pods) > 0 {
			g.revision = cmp.Or(g.revision, p.pods[0].Labels[revisionLabel])
		}
	}
	revision := p.group.revisionOf(&s.Spec.Template)
	current := func(pod *corev1.Pod) bool { return pod.Labels[revisionLabel] == revision }
	first := int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	end := first + p.workload.Desired
	at := func(ordinal int) *corev1.Pod {
		return store.Get[*corev1.Pod](p.world.Store, cluster.Pods, s.Namespace, s.Name+"-"+strconv.Itoa(ordinal))
	}
	// ensure makes a member if it is missing, and reports whether it is Ready.
	ensure := func(ordinal int) bool {
		exists := at(ordinal) != nil || addMember(ctx, p, draftMember(ctx, p, s, ordinal, revision))
		return exists && workload.Ready(at(ordinal))
	}
	for _, pod := range slices.Clone(p.pods) {
		if ordinal := workload.Ordinal(pod); ordinal < first || ordinal >= end {
			p.remove(pod)
		}
	}
	healthy := true
	for ordinal := first; ordinal < end && (healthy || s.Spec.PodManagementPolicy == appsv1.ParallelPodManagement); ordinal++ {
		healthy = ensure(ordinal) && healthy
	}
	if s.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		for ordinal := end - 1; healthy && ordinal >= workload.Partition(s); ordinal-- {
			if !current(at(ordinal)) {
				p.remove(at(ordinal))
				healthy = ensure(ordinal)
			}
		}
	}

	seen, status := *s, p.status(current)
	seen.Status.ObservedGeneration, seen.Status.UpdateRevision = s.Generation, revision
	if p.count(current) == len(p.pods) {
		seen.Status.CurrentRevision = revision
	}
	status["updateRevision"], status["currentRevision"] = revision, seen.Status.CurrentRevision
	return &seen, status
}

// addMember makes a pod, unless its predecessor holds the name for want of a kubelet.
func addMember(ctx context.Context, p *pass, pod *corev1.Pod) bool {
	last := p.world.Store.Ended(pod.Namespace, pod.Name)
	if last == nil || !p.world.isDown(last.Spec.NodeName) {
		return p.add(ctx, pod)
	}
	p.obstacle = &Obstacle{
		Kind:   journal.Pending,
		Cause:  fmt.Sprintf("%s would not be replaced: it stays Terminating, since its node %s is down", cluster.Pods.Ref(last), last.Spec.NodeName),
		Remedy: "bring that node back, or delete it once its machine is off",
	}
	return false
}

// draftMember drafts a StatefulSet's pod. Below the partition it is of the old template.
func draftMember(ctx context.Context, p *pass, s *appsv1.StatefulSet, ordinal int, revision string) *corev1.Pod {
	template := &s.Spec.Template
	if ordinal < workload.Partition(s) && p.group.original != nil {
		template, revision = p.group.original, p.group.revision
	}
	pod := p.draft(ctx, template, s, cluster.StatefulSets)
	pod.Name = s.Name + "-" + strconv.Itoa(ordinal)
	maps.Copy(pod.Labels, map[string]string{revisionLabel: revision, appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(ordinal)})
	for _, claim := range s.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = append(slices.Clip(pod.Spec.Volumes), corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name},
		}})
	}
	return pod
}
