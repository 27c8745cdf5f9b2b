package effect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// OtherRuns returns the records of each other run that has been at work since a time, oldest first.
type OtherRuns func(ctx context.Context, since time.Time) ([][]journal.Record, error)

// others returns those since the run began. They are read once, and only when an object is
// not as the run left it.
func (r *Run) others(ctx context.Context) ([]*ledger.Ledger, error) {
	if r.otherLedgers != nil || r.Others == nil {
		return r.otherLedgers, nil
	}
	runs, err := r.Others(ctx, r.Ledger.Start.Time)
	if err != nil && !r.Aside.Excuses(err) {
		return nil, fmt.Errorf("looking for later runs: %w", err)
	}
	r.otherLedgers = make([]*ledger.Ledger, len(runs))
	for i, records := range runs {
		r.otherLedgers[i] = ledger.Fold(records)
	}
	return r.otherLedgers, nil
}

// latestLife returns the UID that an object has once the undos of this and of other runs have
// deleted it and created it again, however often.
func (r *Run) latestLife(ctx context.Context, uid types.UID) (types.UID, error) {
	others, err := r.others(ctx)
	if err != nil {
		return "", err
	}
	next := map[types.UID]types.UID{}
	for _, l := range append(slices.Clone(others), r.Ledger) {
		for _, t := range l.Trails {
			noteRebirths(next, t)
		}
	}
	for range len(next) {
		if next[uid] != "" {
			uid = next[uid]
		}
	}
	return uid, nil
}

func noteRebirths(next map[types.UID]types.UID, t *ledger.Trail) {
	deleted := map[string]types.UID{}
	for _, w := range t.Writes {
		switch {
		case w.IsDeletion():
			deleted[w.Step] = w.Object.UID
		case w.IsRecreation():
			next[deleted[w.Step]] = w.Object.UID
		}
	}
}

// revived returns the object that has ref's name if it is ref's, or a copy of that which an undo has made.
func (r *Run) revived(ctx context.Context, ref cluster.Ref, named *cluster.Object) (*cluster.Object, error) {
	if named == nil || ref.UID == "" || named.GetUID() == ref.UID {
		return named, nil
	}
	uid, err := r.latestLife(ctx, ref.UID)
	if err != nil || named.GetUID() != uid {
		return nil, err
	}
	return named, nil
}

// A laterRun is one that has to be rolled back before this one can be.
type laterRun struct {
	id string
	op journal.Op
}

func (l *laterRun) Error() string {
	return fmt.Sprintf("run %s has %s it since", l.id, effects[l.op].done)
}

// blame returns the leftover with the later run, if there is one, as its reason.
func (l *laterRun) blame(run *Run, left journal.Leftover) journal.Leftover {
	if l == nil {
		return left
	}
	left.Reason = l.Error()
	left.Remedy = fmt.Sprintf("`runbook rollback %s` clears the way, and `runbook rollback %s` then undoes this", l.id, run.ID)
	return left
}

// inTheWay returns the latest later run that has created or deleted an object, or changed one of
// the fields, and whose rollback would bring this run's change back. It returns nil if there is none.
func (r *Run) inTheWay(ctx context.Context, ref cluster.Ref, fields []change.Field) (*laterRun, error) {
	others, err := r.others(ctx)
	for _, l := range slices.Backward(others) {
		t := l.Trail(ref)
		if t == nil || !l.Start.Time.After(r.Ledger.Start.Time) {
			continue
		}
		// No rollback creates a Node.
		if wholes := t.Wholes(); len(wholes) > 0 && ref.Resource != cluster.Nodes {
			return &laterRun{l.Start.RunID, wholes[len(wholes)-1].Op}, nil
		}
		changed := slices.ContainsFunc(change.Parts(t.Net()), func(f change.Field) bool {
			return change.Overlaps(change.Parts(fields), f.Path) && !onlyRestored(t, f.Path)
		})
		if changed {
			return &laterRun{l.Start.RunID, journal.Update}, nil
		}
	}
	return nil, err
}

// checkWayClear fails with the run that is in the way, if there is one.
func (r *Run) checkWayClear(ctx context.Context, ref cluster.Ref, fields []change.Field) error {
	later, err := r.inTheWay(ctx, ref, fields)
	if later != nil {
		return later
	}
	return err
}
