package txn

import (
	"cmp"
	"context"
	"errors"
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

// An unfollowed error says that a step's changes are back, and its workloads are not.
type unfollowed struct{ error }

func (e unfollowed) Unwrap() error { return e.error }

// step takes one step's changes back, and waits for its workloads to follow.
func (u *undo) step(ctx context.Context, entry *ledger.Entry) error {
	owed := u.owed(entry)
	changes := slices.Concat(owed, u.undoneBefore(entry))
	// Pods that were only evicted may need earlier steps undone before they can return.
	followed := slices.ContainsFunc(changes, func(c journal.Change) bool { return c.Object.Resource != cluster.Nodes })
	var following error
	err := u.asStep(entry.Step, func(ctx context.Context, l *loop) error {
		err := u.revertAll(ctx, l, owed)
		if l.Halts(err) {
			return err
		}
		if followed && err == nil {
			following = l.Await(ctx, u.restored(entry.Baselines, changes).condition())
			err = following
		}
		if followed && err != nil {
			u.shared.Unrestored = append(u.shared.Unrestored, workload.Refs(entry.Baselines)...)
		}
		return cmp.Or(err, u.restore(ctx, l))
	})
	if err == nil || following == nil {
		return err
	}
	u.noteUnfollowed(ctx, entry.Baselines, changes)
	return unfollowed{err}
}

// undoneBefore returns the step's changes that an undo has written back.
func (u *undo) undoneBefore(entry *ledger.Entry) []journal.Change {
	return slices.DeleteFunc(slices.Clone(entry.Changes), func(c journal.Change) bool { return !u.txn.Ledger.Trail(c.Object).Undid(c.Step, nil) })
}

// revertAll inverts a step's changes. Settings go first, so that the pods which the rest
// replaces start with the old values.
func (u *undo) revertAll(ctx context.Context, l *loop, changes []journal.Change) error {
	settings := slices.DeleteFunc(slices.Clone(changes), func(c journal.Change) bool { return !editsSetting(c) })
	others := slices.DeleteFunc(slices.Clone(changes), editsSetting)
	var failures []error
	for _, part := range [][]journal.Change{settings, others} {
		err := u.revertInBatches(ctx, l, part)
		if l.Halts(err) {
			return err
		}
		failures = append(failures, err, u.noteReaders(ctx, l.step.Entry))
	}
	return errors.Join(failures...)
}

// revertInBatches goes at the pace of the step itself. It goes on past a change that it
// cannot invert, but not past a batch whose workloads do not recover.
func (u *undo) revertInBatches(ctx context.Context, l *loop, changes []journal.Change) error {
	entry := l.step.Entry
	var failures []error
	for left := changes; len(left) > 0; {
		size := min(cmp.Or(entry.Care.Batch, len(left)), len(left))
		batch := left[len(left)-size:]
		left = left[:len(left)-size]
		err := u.revert(ctx, l, batch)
		failures = append(failures, err)
		if l.Halts(err) || len(left) == 0 {
			break
		}
		if err := u.rest(ctx, l, batch, left); err != nil {
			for _, c := range left {
				u.shared.Leave(c.Object, nil, "it was left, because the batch before it has not recovered")
			}
			return errors.Join(append(failures, err)...)
		}
	}
	return errors.Join(failures...)
}

// rest waits for the workloads of a batch, and then pauses. Each batch has the whole timeout.
func (u *undo) rest(ctx context.Context, l *loop, batch, left []journal.Change) error {
	entry := l.step.Entry
	waiting := map[cluster.Key]bool{}
	for _, c := range left {
		waiting[c.Object.Key()] = true
	}
	baselines := slices.DeleteFunc(slices.Clone(entry.Baselines), func(b workload.Baseline) bool { return waiting[b.Workload.Key()] })
	if len(baselines) > 0 {
		if err := l.Await(ctx, u.restored(baselines, batch).condition()); err != nil {
			return err
		}
	}
	l.clock.restart()
	if pause := text.ParseDuration(entry.Care.Pause); pause > 0 {
		return l.Pause(ctx, pause)
	}
	return nil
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

// asWritten carries out the steps that the runbook has for undoing a step. If they fail, the
// undo stops: the steps before may be safe to undo only once these have succeeded.
func (u *undo) asWritten(entry *ledger.Entry) error {
	key := entry.UndoneBy
	block, kept := u.txn.script.blocks[ledger.UndoOf(key)]
	if !kept {
		u.halt(key, "the undo of step %s could not be read from the runbook in the journal", key)
		return errors.New(u.stop.Reason)
	}
	err := u.onRecord(journal.Step{Key: key, Name: block.Of.Name, Kind: block.Of.Kind, Loops: block.Of.Loops, UndoneBy: key}, func() (string, error) {
		return "", u.walkBlock(block)
	})
	switch {
	case err == nil, u.pass.halts(err):
	case u.txn.settings.Onward:
		u.passOver(key)
	default:
		u.halt(key, "the undo of step %s (%s) did not succeed: %v", key, block.Of.Name, err)
		u.stop.Remedy += "; or undo that step by hand, and roll back with --allow rollback"
	}
	return err
}

// passOver leaves the steps whose undo has failed.
func (u *undo) passOver(key string) {
	u.todo = slices.DeleteFunc(u.todo, func(e *ledger.Entry) bool { return e.UndoneBy == key })
	for _, entry := range u.txn.Ledger.StepsIn(ledger.Scope(key)) {
		for _, c := range entry.Changes {
			u.shared.Leave(c.Object, nil, "it was left, because the undo of step "+key+" did not succeed")
		}
	}
}

// walkBlock carries steps out on the undo's behalf.
func (u *undo) walkBlock(block spec.Block) error {
	return brief(block.Walk(u.newWalk(block.Of.Timeout).walker()))
}

// newWalk returns a walk that no guard holds back, for the undo of a step with that timeout.
func (u *undo) newWalk(timeout time.Duration) *walk {
	return u.txn.newWalk(&pass{txn: u.txn, running: u.pass.running, flush: u.pass.flush}, u.timeout(timeout))
}

// asStep records do as the undoing of a step, under a deadline of its own.
func (u *undo) asStep(of journal.Step, do func(context.Context, *loop) error) error {
	world, task := u.txn.world, &spec.Task{Key: of.Key, Name: of.Name}
	return u.onRecord(journal.Step{Key: of.Key, Name: of.Name, Kind: of.Kind, Loops: of.Loops}, func() (string, error) {
		world.Begin(task)
		err := u.pass.runStep(task, u.timeout(text.ParseDuration(of.Timeout)), do)
		if u.pass.halts(err) {
			return "", err
		}
		return world.End(u.pass.running, task, err), err
	})
}

// onRecord journals the beginning and the end of a step's undoing. A result that is in
// doubt is no failure.
func (u *undo) onRecord(record journal.Step, do func() (doubt string, _ error)) error {
	t := u.txn
	record.Status, record.Undo, record.Rollback, record.StartedAt = journal.Running, true, t.Ledger.Reversed, journal.Now()
	t.Record(journal.Record{Type: journal.StepBegan, StepKey: record.Key, Step: new(record)})
	doubt, err := do()
	switch {
	case u.pass.halts(err):
		return err
	case doubt != "":
		record.Status, record.Message, err = journal.Unverified, doubt, nil
	case err != nil:
		record.Status, record.Message = journal.Failed, err.Error()
	default:
		record.Status = journal.Undone
	}
	record.EndedAt = journal.Now()
	t.Record(journal.Record{Type: journal.StepEnded, StepKey: record.Key, Step: &record})
	return err
}

// timeout is generous, unless the person who asked for the rollback has set one.
func (u *undo) timeout(ofStep time.Duration) time.Duration {
	if chosen := u.txn.settings.StepTimeout; chosen > 0 && u.txn.Ledger.Requested {
		return chosen
	}
	return max(ofStep, u.txn.stepTimeout(), minUndoTimeout)
}
