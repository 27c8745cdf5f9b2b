package effect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/needs"
)

// finished reports whether a Job or a pod has run to its end, and is nil for any other object.
func finished(of cluster.Resource, object *cluster.Object) *bool {
	switch of {
	case cluster.Pods:
		phase := corev1.PodPhase(textAt(object.Object, "status", "phase"))
		return new(phase == corev1.PodSucceeded || phase == corev1.PodFailed)
	case cluster.Jobs:
		ends := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet}
		return new(slices.ContainsFunc(mapsAt(object.Object, change.Keys("status", "conditions")), func(condition map[string]any) bool {
			return condition["status"] == string(corev1.ConditionTrue) && slices.Contains(ends, batchv1.JobConditionType(textAt(condition, "type")))
		}))
	}
	return nil
}

func hadFinished(deletion journal.Change) bool { return deletion.Finished != nil && *deletion.Finished }

// comesBackSuspended reports whether a deleted object is a Job that must not run again. A
// journal of version 1 does not say whether it had finished.
func comesBackSuspended(deletion journal.Change) bool {
	return deletion.Object.Resource == cluster.Jobs && (deletion.Finished == nil || *deletion.Finished)
}

// checkRevivable fails for an object that no undo creates again.
func checkRevivable(deletion journal.Change) error {
	switch {
	case deletion.Object.Resource == cluster.Nodes:
		return errors.New(noMachine + ", so only its kubelet can bring it back")
	case deletion.Object.Resource == cluster.Pods && hadFinished(deletion):
		return errors.New("it had finished, and would run once more if it were created again")
	}
	return nil
}

// reborn returns a deleted object without what the control plane had given its last life.
func reborn(deletion journal.Change) *cluster.Object {
	object := undone(map[string]any{}, deletion.Fields)
	var given []change.Path
	switch deletion.Object.Resource {
	case cluster.Jobs:
		given = generatedSelector(object)
	case cluster.Pods:
		given = []change.Path{change.Keys("spec", "ephemeralContainers")}
	case cluster.Claims:
		// With this the controller takes the claim for one that has lost its volume.
		given = []change.Path{change.Keys("metadata", "annotations", "pv.kubernetes.io/bind-completed")}
	case cluster.Secrets:
		// The token controller deletes a Secret that has the UID of an earlier account.
		given = []change.Path{change.Keys("metadata", "annotations", corev1.ServiceAccountUIDKey)}
	}
	for _, path := range given {
		path.Set(object, nil)
		change.Prune(object, path, 1)
	}
	if comesBackSuspended(deletion) {
		change.Keys("spec", "suspend").Set(object, true)
	}
	return &cluster.Object{Object: object}
}

// generatedSelector returns the fields that hold a Job's own UID.
func generatedSelector(job map[string]any) (paths []change.Path) {
	if change.Keys("spec", "manualSelector").Get(job) == true {
		return nil
	}
	for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
		paths = append(paths, change.Keys("spec", "template", "metadata", "labels", label))
	}
	// A Job without labels of its own is given its template's.
	own, template := change.Keys("metadata", "labels"), change.Keys("spec", "template", "metadata", "labels")
	if change.Equal(own.Get(job), template.Get(job)) {
		paths = append(paths, own)
	}
	return append(paths, change.Keys("spec", "selector"))
}

// reattach points an object at those of its owners that an undo has created again,
// since the garbage collector goes by their UIDs.
func reattach(ctx context.Context, run *Run, object *cluster.Object) (err error) {
	owners := object.GetOwnerReferences()
	for i := range owners {
		if owners[i].UID, err = run.latestLife(ctx, owners[i].UID); err != nil {
			return err
		}
		object.SetOwnerReferences(owners)
	}
	return nil
}

// reserveVolume lets a retained volume bind to the next claim of a deleted one's name. No run
// is made to have that right, so whoever lacks it is left with a claim that waits.
func reserveVolume(ctx context.Context, s *Step, deleted cluster.Ref, name string) error {
	ref := cluster.Ref{Resource: cluster.Volumes, Name: name}
	volume, err := cluster.Get(ctx, s.Aside, ref)
	switch {
	case err != nil:
		return err
	case volume == nil, volume.GetDeletionTimestamp() != nil:
		return errors.New("it has been deleted")
	}
	unneeded := *s.Run
	unneeded.Needs = needs.New()
	edit := Edit{Ref: ref.Ref(volume), Read: volume, Loose: true, Mutate: func(object map[string]any) error {
		now, claimRef := &cluster.Object{Object: object}, change.Keys("spec", "claimRef")
		switch uid := textAt(object, "spec", "claimRef", "uid"); {
		case claimRef.Get(object) == nil:
		case !isReservedFor(now, deleted.Namespace, deleted.Name):
			return errors.New("another claim has it now")
		case uid != "" && !isRetained(now):
			return errors.New("its data is deleted with its claim")
		}
		change.Keys("spec", "claimRef", "uid").Set(object, nil)
		change.Keys("spec", "claimRef", "resourceVersion").Set(object, nil)
		return nil
	}}
	return Reinstate(edit)(ctx, NewStep(&unneeded, s.Loop, s.Entry))
}

// wasBound reports whether a deleted object is a claim that had a volume.
func wasBound(deletion journal.Change) bool {
	return deletion.Object.Resource == cluster.Claims && change.Has(deletion.Fields, change.Keys("metadata", "annotations", "pv.kubernetes.io/bind-completed"))
}

func isUnbound(claim *cluster.Object) bool {
	phase := corev1.PersistentVolumeClaimPhase(textAt(fieldsOf(claim), "status", "phase"))
	return phase == corev1.ClaimPending || phase == corev1.ClaimLost
}

func claimBound(ref cluster.Ref) cluster.Condition {
	return func(ctx context.Context, r cluster.Reader) (cluster.Progress, error) {
		p := cluster.Progress{Total: 1}
		claim, err := cluster.Get(ctx, r, ref)
		if isUnbound(claim) {
			p.WaitForOthers(claim.GetUID(), "%s is not bound to the volume %s yet", ref, volumeOf(claim))
		}
		return p, err
	}
}

// unlikeBefore lists how an object that an undo has created again falls short of the deleted one.
func unlikeBefore(u *Undoing, deletion journal.Change, live *cluster.Object) []journal.Leftover {
	left := journal.Leftover{Object: deletion.Object.Ref(live)}
	switch {
	case wasBound(deletion) && (isUnbound(live) || u.WhyLeft(left.Object, boundVolume) != ""):
		left.Reason = fmt.Sprintf("it is back, but is not bound to the volume %s", volumeOf(live))
		if why := u.WhyLeft(left.Object, boundVolume); why != "" {
			left.Reason += ": " + why
		}
		left.Remedy = fmt.Sprintf("if the volume %s still has the data, remove spec.claimRef.uid from it; otherwise restore it from a backup", volumeOf(live))
	case comesBackSuspended(deletion) && change.Keys("spec", "suspend").Get(live.Object) == true:
		left.Reason = "it is back without its status, and is suspended so that a Job which had finished does not run again"
		left.Remedy = "delete it, or set spec.suspend to false if it should run"
	default:
		return nil
	}
	return []journal.Leftover{left}
}

var boundVolume = change.Keys("spec", "volumeName")
