package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/workload"
)

// minUndoTimeout keeps a short --step-timeout, which made a run fail, from also
// making its rollback fail.
const minUndoTimeout = 2 * time.Minute

// A rollback undoes a run from its journal, newest step first.
type rollback struct {
	*session
	// why says, of each field or object that was left, why it was.
	why map[spot]string
	// removed holds the fields to restore that somebody had removed before the rollback.
	removed map[spot]bool
	// unrestored holds the workloads whose placement could not be taken back.
	unrestored []cluster.Ref
	// strays are leftovers that the trails do not show.
	strays []journal.Leftover
}

// A spot is a field of an object, or with no path the object itself.
type spot struct {
	object cluster.Key
	path   string
}

// rollBack returns what remains that should not. It fails only if it could not
// go on at all.
func (s *session) rollBack(ctx context.Context, reason string) ([]journal.Leftover, error) {
	s.running = ctx
	b := &rollback{session: s, why: map[spot]string{}, removed: map[spot]bool{}}
	if !s.reversed {
		s.record(journal.Record{Type: journal.Reversed, Reason: reason})
		_ = b.noteRemovals(ctx) // restoring them says what cannot be read
	}
	if err := s.settleOpen(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	for _, entry := range slices.Backward(slices.Clone(s.steps)) {
		if entry.undone || len(entry.changes)+len(entry.restores) == 0 || s.untouched() {
			continue
		}
		if err := b.asStep(ctx, entry.Step, func(ctx context.Context, r *stepRun) error { return b.undo(ctx, r) }); s.halted(err) {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	if err := b.recover(ctx); s.halted(err) {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if err := s.settleOpen(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return b.remaining(ctx)
}

// asStep records do as the undoing of a step, under a deadline of its own.
func (b *rollback) asStep(ctx context.Context, of journal.Step, do func(context.Context, *stepRun) error) error {
	timeout := max(duration(of.Timeout), b.stepTimeout(), minUndoTimeout)
	if b.requested && b.opts.StepTimeout > 0 {
		timeout = b.opts.StepTimeout
	}
	task := &spec.Task{Key: of.Key, Name: of.Name}
	record := journal.Step{Key: of.Key, Name: of.Name, Kind: of.Kind, Status: journal.Running, Undo: true, StartedAt: journal.Now()}
	b.record(journal.Record{Type: journal.StepBegan, StepKey: of.Key, Step: new(record)})
	b.watcher.begin(task)
	err := b.runStep(ctx, of.Key, timeout, do)
	if b.halted(err) {
		return err
	}
	record.Status, record.EndedAt = journal.Undone, journal.Now()
	if doubt := b.watcher.end(ctx, task, err); doubt != "" {
		record.Status, record.Message, err = journal.Unverified, doubt, nil
	} else if err != nil {
		record.Status, record.Message = journal.Failed, err.Error()
	}
	b.record(journal.Record{Type: journal.StepEnded, StepKey: of.Key, Step: &record})
	return err
}

// undo takes one step's changes back, and waits for its workloads to follow.
func (b *rollback) undo(ctx context.Context, r *stepRun) error {
	changes := journal.Net(r.entry.changes)
	err := b.revert(ctx, r, changes)
	if b.halted(err) {
		return err
	}
	// Pods that were only evicted may need earlier steps undone before they can return.
	if slices.ContainsFunc(changes, func(c journal.Change) bool { return c.Object.Resource != cluster.Nodes }) {
		var following error
		if err == nil {
			following = r.Await(ctx, b.restored(r.entry.baselines, changes, false))
		}
		if err = cmp.Or(err, following); err != nil {
			b.unrestored = append(b.unrestored, refsOf(r.entry.baselines, workloadOf)...)
			b.noteUnfollowed(r, changes, following)
		}
	}
	return cmp.Or(err, b.restore(ctx, r))
}

// noteUnfollowed reports the workloads whose operator has not taken a change back.
func (b *rollback) noteUnfollowed(r *stepRun, changes []journal.Change, waited error) {
	if waited == nil || b.watcher != nil {
		return
	}
	workloads, _ := workload.Survey(b.running, b.cluster, refsOf(r.entry.baselines, workloadOf)) // the last wait reports a failure
	for i, w := range workloads {
		if f := stillCarries(w, r.entry.baselines[i], changes); f != nil {
			b.strays = append(b.strays, journal.Leftover{
				Object: w.Ref, Field: f, Reason: "its custom resource is restored, but the operator has not followed",
				Remedy: "check that the operator is running, and roll back again",
			})
		}
	}
}

// recover waits until every workload that the run affected is as healthy as it was.
func (b *rollback) recover(ctx context.Context) error {
	baselines := b.baselines()
	if len(baselines) == 0 || b.untouched() {
		return nil
	}
	condition := b.restored(baselines, nil, true)
	if p, err := condition(ctx, b.reader(b.cluster, true)); err == nil && p.Done() {
		return nil
	}
	err := b.asStep(ctx, journal.Step{Key: "0", Name: "Wait for the workloads to recover"}, func(ctx context.Context, r *stepRun) error {
		return r.Await(ctx, condition)
	})
	if err == nil || b.halted(err) {
		return err
	}
	workloads, failure := workload.Survey(ctx, b.cluster, refsOf(baselines, workloadOf))
	for i, baseline := range baselines {
		reason := fmt.Sprint("it could not be checked: ", failure)
		if failure == nil {
			p := workloads[i].Restoration(baseline)
			if p.Done() {
				continue
			}
			reason = "it is not back at its baseline: " + p.Waiting[0]
		}
		b.strays = append(b.strays, journal.Leftover{Object: baseline.Workload, Reason: reason, Remedy: "`runbook why` says what keeps a pod off the nodes; mend that, and roll back again"})
	}
	return err
}

// restored waits until the workloads no longer carry the changes, and are back at
// their baselines. Unless it is the last wait, it also ends for a workload whose
// pods have no node, since an earlier step may be what keeps them out.
func (b *rollback) restored(baselines []workload.Baseline, changes []journal.Change, last bool) cluster.Condition {
	freer := &workload.Freer{Baselines: map[cluster.Key]workload.Baseline{}}
	for _, baseline := range baselines {
		freer.Baselines[baseline.Workload.Key()] = baseline
	}
	return func(ctx context.Context, r cluster.Reader) (p cluster.Progress, err error) {
		workloads, err := workload.Survey(ctx, r, refsOf(baselines, workloadOf))
		for i, w := range workloads {
			if stillCarries(w, baselines[i], changes) != nil {
				p.WaitForOthers(w.Ref.UID, "the operator did not act: the template of %s still has the run's placement", w.Ref)
				continue
			}
			own := w.Restoration(baselines[i])
			if !own.Done() {
				if own.Remove, err = freer.Next(ctx, r, w); err != nil && !apierrors.IsForbidden(err) {
					return p, err
				}
			}
			if last || len(own.Remove) > 0 || !w.Stalled() || freer.Biding(w) {
				p.Add(own)
			}
		}
		if apierrors.IsForbidden(err) && workloads != nil {
			err = nil // without the right to free a deadlock, one can still wait
		}
		return p, err
	}
}

// stillCarries returns a field in which a workload's template differs from its
// baseline just as one of the changes to a custom resource did. Whatever else
// differs is somebody else's doing.
func stillCarries(w *workload.Workload, baseline workload.Baseline, changes []journal.Change) *change.Field {
	if w.Object == nil || baseline.Placement == nil {
		return nil
	}
	for _, moved := range change.Diff(baseline.Placement.Fields(), w.Placement().Fields()) {
		for _, c := range changes {
			handedOn := func(f change.Field) bool { return f.Path.EndsWith(moved.Path) && change.Equal(f.After, moved.After) }
			if c.Op == journal.Update && c.Object.IsCustom() && slices.ContainsFunc(c.Fields, handedOn) {
				moved.Path = slices.Concat(change.Keys("spec", "template", "spec"), moved.Path)
				return &moved
			}
		}
	}
	return nil
}
