package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// minUndoTimeout keeps a short --step-timeout, which made a run fail, from also
// making its rollback fail.
const minUndoTimeout = 2 * time.Minute

// An undo is a pass that takes a scope's steps back, newest first.
type undo struct {
	txn   *Txn
	pass  *pass
	scope ledger.Scope
	// entries are the scope's steps, in the order in which they were carried out.
	entries []*ledger.Entry
	shared  effect.Undoing
	// removed holds the fields to restore that somebody had removed before the undo.
	removed map[restorable]bool
	// strays are leftovers that the trails do not show.
	strays []journal.Leftover
}

// AskedFor is the reason of a rollback that no failure led to.
const AskedFor = "a rollback was asked for"

// RollBack undoes the whole run, which can then no longer go forward.
func (t *Txn) RollBack(ctx context.Context, reason string) ([]journal.Leftover, error) {
	if !t.Ledger.Reversed {
		t.Record(journal.Record{Type: journal.Reversed, Reason: reason})
	}
	return t.Undo(ctx, ledger.WholeRun)
}

// Undo takes back what a scope's steps did, and returns what remains that should not.
// It fails only if it could not go on at all. The run can go forward afterwards.
func (t *Txn) Undo(ctx context.Context, scope ledger.Scope) ([]journal.Leftover, error) {
	u := &undo{
		txn: t, pass: &pass{txn: t, running: ctx, flush: t.FlushToCluster, undo: true},
		scope: scope, entries: t.Ledger.StepsIn(scope), removed: map[restorable]bool{},
	}
	remaining, err := u.all(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return remaining, nil
}

func (u *undo) all(ctx context.Context) ([]journal.Leftover, error) {
	u.noteRemovals(ctx)
	if err := u.txn.settle(ctx); err != nil {
		return nil, err
	}
	for _, entry := range slices.Backward(u.entries) {
		if entry.Undone || len(entry.Changes)+len(entry.Restores) == 0 || u.txn.Ledger.Untouched() {
			continue
		}
		if err := u.step(ctx, entry); u.pass.halts(err) {
			return nil, cmp.Or(err, ctx.Err())
		}
	}
	if err := u.recover(ctx); u.pass.halts(err) {
		return nil, cmp.Or(err, ctx.Err())
	}
	if err := u.txn.settle(ctx); err != nil {
		return nil, err
	}
	return u.remaining(ctx)
}

// step takes one step's changes back, and waits for its workloads to follow.
func (u *undo) step(ctx context.Context, entry *ledger.Entry) error {
	changes := journal.Net(entry.Changes)
	// Pods that were only evicted may need earlier steps undone before they can return.
	followed := slices.ContainsFunc(changes, func(c journal.Change) bool { return c.Object.Resource != cluster.Nodes })
	var following error
	err := u.asStep(entry.Step, func(ctx context.Context, l *loop) error {
		err := u.revert(ctx, l, changes)
		if l.Halts(err) {
			return err
		}
		if followed && err == nil {
			following = l.Await(ctx, restored{baselines: entry.Baselines, changes: changes}.condition())
			err = following
		}
		if followed && err != nil {
			u.shared.Unrestored = append(u.shared.Unrestored, workload.Refs(entry.Baselines)...)
		}
		return cmp.Or(err, u.restore(ctx, l))
	})
	if err != nil && following != nil {
		u.noteUnfollowed(ctx, entry.Baselines, changes)
	}
	return err
}

// revert hands the changes to their effects, last first. It does all that it can, and
// fails if anything is left.
func (u *undo) revert(ctx context.Context, l *loop, changes []journal.Change) error {
	var failures []error
	for _, alike := range neighbours(changes) {
		err := l.Do(ctx, func(ctx context.Context, s *effect.Step) error {
			return effect.Of(alike[0].Op).Undo(ctx, s, &u.shared, alike)
		})
		if l.Halts(err) {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// neighbours divides the changes, last first, wherever their Op changes.
func neighbours(changes []journal.Change) (groups [][]journal.Change) {
	for _, c := range slices.Backward(changes) {
		if last := len(groups) - 1; last >= 0 && groups[last][0].Op == c.Op {
			groups[last] = append(groups[last], c)
		} else {
			groups = append(groups, []journal.Change{c})
		}
	}
	return groups
}

// asStep records do as the undoing of a step, under a deadline of its own.
func (u *undo) asStep(of journal.Step, do func(context.Context, *loop) error) error {
	t := u.txn
	task := &spec.Task{Key: of.Key, Name: of.Name}
	record := journal.Step{Key: of.Key, Name: of.Name, Kind: of.Kind, Status: journal.Running, Undo: true, StartedAt: journal.Now()}
	t.Record(journal.Record{Type: journal.StepBegan, StepKey: of.Key, Step: new(record)})
	t.world.Begin(task)
	err := u.pass.runStep(task, u.timeout(of), do)
	if u.pass.halts(err) {
		return err
	}
	record.Status, record.EndedAt = journal.Undone, journal.Now()
	if doubt := t.world.End(u.pass.running, task, err); doubt != "" {
		record.Status, record.Message = journal.Unverified, doubt
		err = nil
	} else if err != nil {
		record.Status, record.Message = journal.Failed, err.Error()
	}
	t.Record(journal.Record{Type: journal.StepEnded, StepKey: of.Key, Step: &record})
	return err
}

// timeout is generous, unless the person who asked for the rollback has set one.
func (u *undo) timeout(of journal.Step) time.Duration {
	if chosen := u.txn.settings.StepTimeout; chosen > 0 && u.txn.Ledger.Requested {
		return chosen
	}
	return max(text.ParseDuration(of.Timeout), u.txn.stepTimeout(), minUndoTimeout)
}

// remaining has everything that the scope wrote read again. It trusts the cluster,
// not the undo's own account.
func (u *undo) remaining(ctx context.Context) (all []journal.Leftover, _ error) {
	for kind, trails := range byEffect(u.txn.Ledger.TrailsIn(u.scope)) {
		left, err := kind.Remains(ctx, u.txn.run, &u.shared, trails)
		if err != nil {
			return nil, fmt.Errorf("checking the rollback: %w", err)
		}
		all = append(all, left...)
	}
	return append(all, u.strays...), nil
}
