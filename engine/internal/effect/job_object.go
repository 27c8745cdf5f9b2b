package effect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

const (
	runLabel       = "runbook.dev/run"
	stepAnnotation = "runbook.dev/step"
	// startedAnnotation is set by the write that starts or stops a Job. A suspended Job that
	// has it must stay so, since Kubernetes would run its pod a second time.
	startedAnnotation = "runbook.dev/started"
)

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// jobName names one attempt. The start time tells apart two runs that were given one id.
func jobName(run string, startedAt time.Time, key string, attempt int) string {
	const longest = 40
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %d", run, startedAt.Unix(), key, attempt))
	readable := unfitForName.ReplaceAllString("runbook-"+strings.ToLower(run), "-")
	return fmt.Sprintf("%s-%x", strings.TrimRight(readable[:min(len(readable), longest)], "-"), digest[:5])
}

// manifest returns the Job of an attempt, suspended.
func (r *jobRun) manifest(j Job, attempt int) *cluster.Object {
	template := runtime.DeepCopyJSON(j.Template)
	change.Keys("metadata", "labels", runLabel).Set(template, r.ID)
	change.Keys("spec", "restartPolicy").Set(template, "Never")
	job := &cluster.Object{Object: map[string]any{"spec": map[string]any{"suspend": true, "backoffLimit": int64(0), "template": template}}}
	job.SetGroupVersionKind(cluster.Jobs.GVK())
	job.SetNamespace(j.Namespace)
	job.SetName(jobName(r.ID, r.Ledger.Start.Time, r.Entry.Key, attempt))
	job.SetLabels(map[string]string{runLabel: r.ID})
	job.SetAnnotations(map[string]string{stepAnnotation: r.Entry.Key})
	return job
}

// A jobEdit returns what a Job is to become: itself if it needs no write, or nil to delete it.
type jobEdit func(job *cluster.Object) *cluster.Object

func started(job *cluster.Object) *cluster.Object {
	if job.GetAnnotations()[startedAnnotation] != "" {
		return job
	}
	job = job.DeepCopy()
	change.Keys("metadata", "annotations", startedAnnotation).Set(job.Object, "true")
	change.Keys("spec", "suspend").Set(job.Object, false)
	return job
}

// stopped also keeps a request to start the Job, which may be under way, from being stored.
func stopped(job *cluster.Object) *cluster.Object {
	job = started(job).DeepCopy()
	change.Keys("spec", "suspend").Set(job.Object, true)
	return job
}

func (r *jobRun) remove(ctx context.Context) error {
	return r.write(ctx, r.action, func(*cluster.Object) *cluster.Object { return nil })
}

// write journals the action as given, and then edits its Job if that is still there.
func (r *jobRun) write(ctx context.Context, as journal.Action, edit jobEdit) error {
	deed := ledger.ActionDeed(as)
	outcomes, err := r.Commit(ctx, Attempt{Intent: deed, Apply: func(ctx context.Context, w Writer) Outcome {
		return Outcome{Result: &deed, Err: persist(ctx, w, func(ctx context.Context) error { return editJob(ctx, w, as.Object, edit) })}
	}})
	switch {
	case outcomes == nil:
		return err
	case outcomes[0].Result == nil:
		// The loop has recorded that nothing was begun, which holds for this write alone.
		r.Witness(ledger.ActionDeed(r.action))
	default:
		r.action = as
	}
	return cmp.Or(err, outcomes[0].Err)
}

func editJob(ctx context.Context, w Writer, ref cluster.Ref, edit jobEdit) error {
	before, err := cluster.Get(ctx, w, ref)
	if err != nil || before == nil {
		return err
	}
	after := edit(before)
	if after == before {
		return nil
	}
	_, err = w.Write(ctx, cluster.Write{Ref: cluster.Jobs.Ref(before), Before: before, After: after, Peers: 1})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s: %w", ref, err)
	}
	return nil
}

func createJob(ctx context.Context, w Writer, job *cluster.Object) (warnings []string, _ error) {
	create := cluster.Write{Ref: cluster.Jobs.Ref(job), After: job, Peers: 1, Warn: func(warning string) {
		warnings = append(warnings, "the server warns of the Job: "+warning)
	}}
	err := persist(ctx, w, func(ctx context.Context) error {
		_, err := w.CreateJob(ctx, create)
		if apierrors.IsAlreadyExists(err) {
			return nil // only this attempt has that name, so an earlier request was stored
		}
		return err
	})
	return warnings, err
}

// persist repeats a write that is safe to repeat, after a conflict or a lost reply.
func persist(ctx context.Context, w Writer, send func(context.Context) error) error {
	request, cancel := Lingering(ctx)
	defer cancel()
	for tries := 1; ; tries++ {
		err := send(request)
		passing := errors.Is(err, cluster.ErrUncertain) || apierrors.IsConflict(err)
		if !passing || tries == maxLostReplies || w.Pause(ctx, min(20*time.Millisecond<<tries, 5*time.Second)) != nil {
			return err
		}
	}
}
