package effect

import (
	"context"
	"errors"
	"fmt"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

const jobKind = "job"

// A Job is a pod to run once. Each attempt is a Job of its own, which is created suspended
// and then started. So the journal can say "not begun" before the Job exists, and "begun"
// only of a Job that does: one that is missing then was deleted, and may have run.
type Job struct {
	Namespace string
	// Template is the pod's. Image and Args are those of its first container, for messages.
	Template map[string]any
	Image    string
	Args     []string
	// Spec is that of its journal.Action.
	Spec map[string]any
	// Ready, if set, fails unless a new attempt can be made. A Job that is found again is not asked.
	Ready func(context.Context) error
}

// Work is the work of running the Job, or of finding it again. It fills in the outputs.
// If its context ends, it leaves the Job running, for a resumed run or for StopJob.
func (j Job) Work(outputs *Outputs) Work {
	return func(ctx context.Context, s *Step) error {
		r := &jobRun{Step: s}
		r.need(j.Namespace)
		if node, pinned := change.Keys("spec", "nodeName").Get(j.Template).(string); pinned {
			s.Disturbs(cluster.Ref{Resource: cluster.Nodes, Name: node})
		}
		err := r.run(ctx, j)
		*outputs = r.action.Outputs
		if onlyTheRunCanTell(err) {
			*outputs = plannedJob()
		}
		return err
	}
}

func plannedJob() Outputs { return Outputs{"exitCode": int64(0), "stdout": NotKnownYet} }

// StopJob is the work of seeing to it that a step's Job does no more. A Job that has ended
// has its outcome recorded. One that never ran is removed, and any other is stopped and
// recorded as failed. One whose step broke off after its success is removed too. It does
// nothing for any other step, and fails only if the Job may still be running.
func StopJob() Work {
	return func(ctx context.Context, s *Step) error {
		a := s.Entry.Action
		if a == nil || a.Kind != jobKind {
			return nil
		}
		r := &jobRun{Step: s, action: *a}
		if a.State == journal.ActionSucceeded && s.Entry.Status == journal.Running && !s.Entry.UndoBegun {
			r.Needs.Want(cluster.Jobs, a.Object.Namespace, "get", "delete")
			r.tidy(ctx)
		}
		if a.State != journal.ActionNotBegun && a.State != journal.ActionBegun {
			return nil
		}
		r.need(a.Object.Namespace)
		seen, err := r.look(ctx, s.Reader)
		switch {
		case err != nil, seen.job == nil:
			return err
		case a.State == journal.ActionNotBegun && seen.isSuspended():
			return r.remove(ctx)
		case seen.hasEnded():
			return r.conclude(ctx, seen)
		}
		return r.stop(ctx, seen, "was stopped before it had ended")
	}
}

// A jobRun is one attempt at a Job.
type jobRun struct {
	*Step
	// action is as the journal has it, and failure is what the step is to end with.
	action  journal.Action
	failure error
	// logUnknown is set in a rehearsal, which can find a Job that has ended but not read its log.
	logUnknown bool
}

func (r *jobRun) need(namespace string) {
	for _, verb := range []string{"create", "get", "list", "watch", "patch", "delete"} {
		r.Needs.Require(cluster.Jobs.Access(verb, namespace, ""))
	}
	r.Needs.Watch(cluster.Query{Resource: cluster.Pods, Namespace: namespace})
	r.Needs.Want(cluster.PodLog, namespace, "get")
	r.Needs.Want(cluster.Events, namespace, "list", "watch")
	r.Needs.Want(cluster.Nodes, "", "get")
}

func (r *jobRun) run(ctx context.Context, j Job) error {
	earlier := r.Entry.Action
	if earlier != nil && earlier.State == journal.ActionSucceeded {
		r.action = *earlier
		r.tidy(ctx)
		return nil
	}
	found, err := r.findAgain(ctx)
	if err == nil && !found {
		err = r.create(ctx, j)
	}
	if err == nil {
		err = r.start(ctx)
	}
	if err == nil {
		err = r.follow(ctx)
	}
	if err != nil {
		return err
	}
	return r.failure
}

// findAgain takes up the Job of an earlier process, unless that is gone, has failed or was
// never started.
func (r *jobRun) findAgain(ctx context.Context) (found bool, _ error) {
	earlier := r.Entry.Action
	if earlier == nil {
		return false, nil
	}
	r.action = *earlier
	if earlier.State != journal.ActionBegun && earlier.State != journal.ActionNotBegun {
		return false, nil
	}
	seen, err := r.look(ctx, r.Reader)
	switch {
	case err != nil, seen.job == nil:
		return false, err
	case earlier.State == journal.ActionNotBegun && seen.isSuspended():
		return false, r.remove(ctx)
	}
	return true, nil
}

// create makes the Job of a new attempt, suspended.
func (r *jobRun) create(ctx context.Context, j Job) error {
	what := fmt.Sprintf("a Job of the image %s in namespace %s", j.Image, j.Namespace)
	if j.Args != nil {
		what += ", with the command " + showCommand(r.Secrets, j.Args)
	}
	intent, err := r.newAttempt(journal.Action{Kind: jobKind, What: what, Spec: j.Spec})
	if err != nil {
		return err
	}
	if j.Ready != nil {
		if err := j.Ready(ctx); err != nil {
			return err
		}
	}
	if r.Secrets.Holds(j.Template) {
		r.Warn("the Job of step %s holds a secret value, which whoever may read Jobs or pods in %s can see; take it from a Secret, with template", r.Entry.Key, j.Namespace)
	}
	job := r.manifest(j, intent.Attempt)
	intent.Object = cluster.Jobs.Ref(job)
	r.action = intent
	outcomes, err := r.Commit(ctx, Attempt{Intent: ledger.ActionDeed(intent), Apply: func(ctx context.Context, w Writer) Outcome {
		warnings, err := createJob(ctx, w, job)
		outcome := Outcome{Result: new(ledger.ActionDeed(intent))}
		switch {
		case errors.Is(err, cluster.ErrUnknowable):
			outcome = ended(ctx, intent, plannedJob(), ErrPlanned)
		case err != nil:
			outcome = ended(ctx, intent, nil, fmt.Errorf("the Job cannot be created: %w; %w", err, ErrNotBegun))
		}
		outcome.Warnings = warnings
		return outcome
	}})
	if err != nil {
		return err
	}
	return outcomes[0].Err
}

// start lets the Job run, unless it has been started before.
func (r *jobRun) start(ctx context.Context) error {
	begun := r.action
	begun.State, begun.Message = journal.ActionBegun, ""
	return r.write(ctx, begun, started)
}

// follow waits for the Job to end, or for a sign that it cannot succeed, and records that.
func (r *jobRun) follow(ctx context.Context) error {
	var seen jobSight
	events := r.Aside.May(ctx, cluster.Events.Access("watch", r.action.Object.Namespace, ""))
	err := r.Await(ctx, func(ctx context.Context, from cluster.Reader) (p cluster.Progress, err error) {
		seen, err = r.look(ctx, from)
		if err != nil || seen.job == nil || seen.hasEnded() {
			return p, err
		}
		if events && seen.isHeldUp() {
			seen.complaint = seen.latestComplaint(ctx, from)
		}
		if seen.doom() == "" {
			p.Wait("", "%s", seen.status())
		}
		return p, nil
	})
	switch {
	case err != nil:
		return err
	case seen.job == nil:
		return fmt.Errorf("%s was deleted before it had ended, so its outcome is unknown", r.action.Object)
	case seen.hasEnded():
		return r.conclude(ctx, seen)
	}
	return r.stop(ctx, seen, seen.doom())
}

// conclude records how the Job ended, and then deletes one that succeeded.
func (r *jobRun) conclude(ctx context.Context, seen jobSight) error {
	if seen.wasRejected() {
		return r.discard(ctx, seen.cause())
	}
	outputs := r.outputs(ctx, seen)
	if !seen.hasSucceeded() {
		return r.record(journal.ActionFailed, outputs, r.keptFor(seen.cause(), outputs))
	}
	if err := r.record(journal.ActionSucceeded, outputs, nil); err != nil {
		return err
	}
	r.tidy(ctx)
	if r.logUnknown {
		r.failure = fmt.Errorf("%s has succeeded, and its log is %w", r.action.Object, cluster.ErrUnknowable)
	}
	return nil
}

// discard records that the Job failed, for that cause, before any of it ran, and deletes it.
func (r *jobRun) discard(ctx context.Context, cause string) error {
	if err := r.record(journal.ActionNotBegun, nil, fmt.Errorf("%s %s; %w", r.action.Object, cause, ErrNotBegun)); err != nil {
		return err
	}
	r.tidy(ctx)
	return nil
}

// keptFor words the failure of a Job that stays in the cluster.
func (r *jobRun) keptFor(cause string, outputs Outputs) error {
	message := fmt.Sprintf("%s %s. The Job is kept", r.action.Object, cause)
	return errors.New(withOutput(r.Secrets, message, "its log", outputs["stdout"].(string)))
}

// record stores the end of the attempt. A failure may be nil.
func (r *jobRun) record(state journal.ActionState, outputs Outputs, failure error) error {
	r.action.State, r.action.Outputs, r.action.Message, r.failure = state, outputs, "", failure
	if failure != nil {
		r.action.Message = failure.Error()
	}
	r.Witness(ledger.ActionDeed(r.action))
	return r.Waiting()
}

// tidy deletes a Job that is of no more use. That it stays is no reason to fail.
func (r *jobRun) tidy(ctx context.Context) {
	if err := r.remove(ctx); err != nil {
		r.Warn("%s could not be deleted: %v; delete it by hand", r.action.Object, err)
	}
}
