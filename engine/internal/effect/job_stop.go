package effect

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/workload"
)

// stop suspends the Job for that cause, waits for its pod to go, and records the attempt as
// failed. If no container ever started, it records that instead and removes the Job, so
// that nothing is undone which was not done.
func (r *jobRun) stop(ctx context.Context, seen jobSight, cause string) error {
	outputs := r.outputs(ctx, seen) // the log goes with the pod
	begun := r.action
	begun.State = journal.ActionBegun
	if err := r.write(ctx, begun, stopped); err != nil {
		return err
	}
	mayHaveRun, err := r.awaitStop(ctx, seen)
	if err != nil {
		return err
	}
	if mayHaveRun {
		return r.record(journal.ActionFailed, outputs, r.keptFor(cause, outputs))
	}
	return r.discard(ctx, cause)
}

// awaitStop waits until the pod has ended, for a little longer than its grace period. It
// does not wait for a node that is down.
func (r *jobRun) awaitStop(ctx context.Context, before jobSight) (mayHaveRun bool, _ error) {
	const margin = 15 * time.Second
	grace := ptr.Deref(before.job.Spec.Template.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(grace)*time.Second+margin)
	defer cancel()
	mayHaveRun = before.mayHaveRun()
	err := r.Await(ctx, func(ctx context.Context, from cluster.Reader) (p cluster.Progress, _ error) {
		seen, err := r.look(ctx, from)
		if err != nil || seen.pod == nil {
			return p, err
		}
		mayHaveRun = mayHaveRun || hasStarted(seen.pod) || seen.pod.Spec.NodeName != "" && before.node() == ""
		if workload.Finished(seen.pod) {
			return p, nil
		}
		marooned, err := workload.Marooned(ctx, r.Aside, seen.pod)
		if marooned {
			mayHaveRun = true
			p.Warnings = []string{fmt.Sprintf("%s is on the node %s, which is down, so nothing shows that it has stopped", cluster.Pods.Ref(seen.pod), seen.node())}
			return p, nil
		}
		p.Wait("", "%s of %s has not stopped yet", cluster.Pods.Ref(seen.pod), r.action.Object)
		return p, err
	})
	if err != nil && !onlyTheRunCanTell(err) {
		return true, fmt.Errorf("%s was told to stop, and may still be running: %w", r.action.Object, err)
	}
	return mayHaveRun, nil
}

// outputs reads what the Job has to give. A log that cannot be read is only a warning.
func (r *jobRun) outputs(ctx context.Context, seen jobSight) Outputs {
	const patience = 15 * time.Second
	outputs := Outputs{"exitCode": int64(seen.exitCode()), "stdout": ""}
	if seen.pod == nil && seen.hasSucceeded() {
		r.Warn("the pod of %s is gone, and its log with it, so stdout is empty", r.action.Object)
	}
	if seen.pod == nil || !hasStarted(seen.pod) {
		return outputs
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var log tail
	of := cluster.Container{Pod: cluster.Pods.Ref(seen.pod), Name: seen.container().Name}
	switch err := r.Aside.Log(ctx, of, tailRoom, &log); {
	case errors.Is(err, cluster.ErrUnknowable):
		r.logUnknown = true
	case err != nil:
		r.Warn("the log of %s cannot be read, so stdout is empty: %v", of.Pod, err)
	default:
		outputs["stdout"] = log.text(r.Secrets)
	}
	return outputs
}
