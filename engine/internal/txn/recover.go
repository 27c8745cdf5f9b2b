package txn

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/workload"
)

// recoveryKey ends the key of an undo's last wait, which no step of a runbook has.
const recoveryKey = "0"

// IsRecovery reports whether a key is that of the wait that ends a rollback.
func IsRecovery(key string) bool { return key == ledger.WholeRun.Key(recoveryKey) }

// recover waits until every workload that the scope affected is as healthy as it was.
func (u *undo) recover(ctx context.Context) error {
	t := u.txn
	baselines := ledger.Baselines(slices.DeleteFunc(t.Ledger.StepsIn(u.scope), func(e *ledger.Entry) bool { return !u.reaches(e.Key) }))
	if len(baselines) == 0 || t.Ledger.Untouched() || u.stop != nil {
		return nil
	}
	wait := u.restored(baselines, nil)
	wait.last = true
	condition := wait.condition()
	if t.holdsNow(ctx, condition) {
		return nil
	}
	err := u.asStep(journal.Step{Key: u.scope.Key(recoveryKey), Name: "Wait for the workloads to recover"}, func(ctx context.Context, l *loop) error {
		return l.Await(ctx, condition)
	})
	if err != nil && !u.pass.halts(err) {
		u.noteUnrecovered(ctx, wait)
	}
	return err
}

func (u *undo) noteUnrecovered(ctx context.Context, wait restored) {
	workloads, err := wait.revisit(ctx, u.txn.world)
	for i, baseline := range wait.baselines {
		reason := fmt.Sprint("it could not be checked: ", err)
		if err == nil {
			p := workloads[i].Restoration(baseline)
			if p.Done() {
				continue
			}
			reason = "it is not back at its baseline: " + p.Waiting[0]
		}
		u.strays = append(u.strays, journal.Leftover{
			Object: baseline.Workload, Reason: reason, Remedy: "`runbook why` says what keeps a pod off the nodes; mend that, and roll back again",
		})
	}
}

// noteUnfollowed reports the workloads whose operator has not taken a change back.
func (u *undo) noteUnfollowed(ctx context.Context, baselines []workload.Baseline, changes []journal.Change) {
	workloads, _ := workload.Survey(ctx, u.txn.world, workload.Refs(baselines)) // the last wait reports a failure
	for i, w := range workloads {
		if f := stillCarries(w, baselines[i], changes); f != nil {
			u.strays = append(u.strays, journal.Leftover{
				Object: w.Ref, Field: f, Reason: "the object that it follows is restored, but the operator has not followed",
				Remedy: "check that the operator is running, and roll back again",
			})
		}
	}
}

// restored is the wait until workloads no longer carry some changes, and are back at
// their baselines.
type restored struct {
	baselines []workload.Baseline
	changes   []journal.Change
	// retemplated holds those whose template the undo may have changed.
	retemplated map[cluster.Key]bool
	// lingering holds those whose terminating pods the run has not waited for.
	lingering []cluster.Ref
	// last is set for the final wait. Any other also ends for a workload whose pods
	// have no node, since an earlier step may be what keeps them out.
	last bool
}

func (u *undo) restored(baselines []workload.Baseline, changes []journal.Change) restored {
	return restored{baselines: baselines, changes: changes, retemplated: u.retemplated, lingering: u.lingering}
}

// retemplatedBy returns the workloads whose templates some steps may have changed, themselves
// or through an operator or Helm.
func retemplatedBy(steps []*ledger.Entry) map[cluster.Key]bool {
	workloads := map[cluster.Key]bool{}
	inTemplate := func(f change.Field) bool { return f.Path.Under(change.Keys("spec", "template")) }
	for _, entry := range steps {
		indirect := false
		for _, c := range entry.Changes {
			workloads[c.Object.Key()] = workloads[c.Object.Key()] || slices.ContainsFunc(c.Fields, inTemplate)
			indirect = indirect || c.Op == journal.Upgrade || c.HasOperator()
		}
		for _, b := range entry.Baselines {
			workloads[b.Workload.Key()] = workloads[b.Workload.Key()] || indirect
		}
	}
	return workloads
}

// revisit reads the workloads. No pod counts as old on account of a template that is not the run's.
func (r restored) revisit(ctx context.Context, from cluster.Source) ([]*workload.Workload, error) {
	workloads, err := workload.Revisit(ctx, from, r.baselines)
	for _, w := range workloads {
		if !r.retemplated[w.Ref.Key()] {
			w.KeepPods()
		}
		if slices.ContainsFunc(r.lingering, func(ref cluster.Ref) bool { return ref.Key() == w.Ref.Key() }) {
			w.LetLinger()
		}
	}
	return workloads, err
}

func (r restored) condition() cluster.Condition {
	freer := &workload.Freer{Baselines: map[cluster.Key]workload.Baseline{}}
	for _, baseline := range r.baselines {
		freer.Baselines[baseline.Workload.Key()] = baseline
	}
	return func(ctx context.Context, from cluster.Reader) (p cluster.Progress, _ error) {
		workloads, err := r.revisit(ctx, from)
		if err != nil {
			return p, err
		}
		for i, w := range workloads {
			if stillCarries(w, r.baselines[i], r.changes) != nil {
				p.WaitForOthers(w.Ref.UID, "the operator did not act: the template of %s still has the run's placement", w.Ref)
				continue
			}
			own := w.Restoration(r.baselines[i])
			own.Add(unscaled(w, r.baselines[i], r.changes))
			if !own.Done() {
				own.Remove, err = freer.Next(ctx, from, w)
			}
			// Without the right to free a deadlock, one can still wait.
			if err != nil && !apierrors.IsForbidden(err) {
				return p, err
			}
			if r.last || len(own.Remove) > 0 || !w.Stalled() || freer.Biding(w) {
				p.Add(own)
			}
		}
		return p, nil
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
		handedOn := func(f change.Field) bool {
			return placement.AsInPod(f.Path).EndsWith(moved.Path) && change.Equal(f.After, moved.After)
		}
		for _, c := range changes {
			if c.Op == journal.Update && c.HasOperator() && slices.ContainsFunc(change.Parts(c.Fields), handedOn) {
				moved.Path = slices.Concat(change.Keys("spec", "template", "spec"), moved.Path)
				return &moved
			}
		}
	}
	return nil
}
