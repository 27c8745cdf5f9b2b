package model

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/text"
)

// attachments keeps a pod from starting while another has its volume on another node.
func attachments() Model {
	return Model{Reads: []cluster.Resource{cluster.Drivers}, Vet: vetAttachments}
}

func vetAttachments(ctx context.Context, w *World, pod *corev1.Pod) *Obstacle {
	for _, claim := range w.Pods.claims(ctx, pod) {
		ref := cluster.Claims.Ref(claim)
		forOnePod := slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
		if !forOnePod && !attachesToOneNode(ctx, w, claim) || !w.Scheduler.start(ctx) {
			continue
		}
		users := slices.DeleteFunc(usersOf(w, ref), func(user *corev1.Pod) bool { return user.Name == pod.Name })
		if len(users) == 0 {
			continue
		}
		holder := users[0]
		held := w.Scheduler.PossibleNodes(holder)
		open := w.Scheduler.openTo(ctx, pod)
		switch {
		case len(open) == 0: // which the scheduler will say
		case forOnePod:
			return inUse(fmt.Sprintf("%s serves one pod at a time, and %s has it", ref, cluster.Pods.Ref(holder)))
		case !slices.ContainsFunc(held, func(node string) bool { return slices.Contains(open, node) }):
			return inUse(fmt.Sprintf("the volume of %s can be attached to one node only, and %s keeps it on %s", ref, cluster.Pods.Ref(holder), text.Fold(held, " or ")))
		case len(open) > 1 || len(held) > 1:
			w.Scheduler.giveUpOn(ctx, w.groups.of(ctx, pod), fmt.Sprintf("it starts only on the node to which the volume of %s is attached", ref))
		}
	}
	return nil
}

func inUse(why string) *Obstacle {
	return &Obstacle{Kind: journal.Volumes, Cause: "its new pod would not start: " + why, Remedy: "have the old pod go first, as the strategy Recreate does"}
}

// attachesToOneNode is true of a disk that is ReadWriteOnce. A CSI driver attaches its
// volumes unless its CSIDriver says otherwise.
func attachesToOneNode(ctx context.Context, w *World, claim *corev1.PersistentVolumeClaim) bool {
	volume := w.Pods.volumeOf(ctx, claim)
	if volume == nil || slices.Contains(volume.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(volume.Spec.AccessModes, corev1.ReadOnlyMany) {
		return false
	}
	source := volume.Spec.PersistentVolumeSource
	if source.CSI == nil {
		return source.AWSElasticBlockStore != nil || source.GCEPersistentDisk != nil || source.AzureDisk != nil ||
			source.Cinder != nil || source.VsphereVolume != nil || source.ISCSI != nil || source.FC != nil || source.RBD != nil
	}
	w.load(ctx, cluster.Drivers, "", "which CSI drivers attach their volumes")
	driver := store.Get[*storagev1.CSIDriver](w.Store, cluster.Drivers, "", source.CSI.Driver)
	return driver == nil || ptr.Deref(driver.Spec.AttachRequired, true)
}
