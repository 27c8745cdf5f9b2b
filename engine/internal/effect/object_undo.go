package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Undo inverts neighbouring updates together, and what creates or deletes one by one.
func (objects) Undo(ctx context.Context, s *Step, u *Undoing, changes []journal.Change) error {
	err := invert(ctx, s, u, changes)
	if s.Halts(err) {
		return err
	}
	// An earlier step's undo may be Helm's, which would meet a conflict.
	return errors.Join(err, s.handBack(ctx, cluster.RefsOf(changes, func(c journal.Change) cluster.Ref { return c.Object })))
}

func invert(ctx context.Context, s *Step, u *Undoing, changes []journal.Change) error {
	if changes[0].Consumed {
		return withdraw(ctx, s, u, changes)
	}
	switch changes[0].Op {
	case journal.Update:
		return revert(ctx, s, u, changes)
	case journal.Delete:
		return u.Each(s, changes, func(c journal.Change) error { return recreate(ctx, s, u, c) })
	}
	needed, unsure := findNeeders(ctx, s.Run, u, nil)
	return u.Each(s, changes, func(c journal.Change) error {
		if unsure != nil {
			return fmt.Errorf("finding out whether it is still needed: %w", unsure)
		}
		return uncreate(ctx, s, c, needed)
	})
}

// Reinstate is the work of one edit that puts back values which the server once stored.
func Reinstate(edit Edit) Work {
	return func(ctx context.Context, s *Step) error {
		w := restoration(edit)
		err := reinstate(ctx, s, w)
		return cmp.Or(err, w.err)
	}
}

// restoration returns the write of such an edit. Its values need no respelling, and what
// an undo has not achieved is found when all is read again.
func restoration(edit Edit) *write {
	return &write{
		Edit:         edit,
		respell:      func(_, _ map[string]any) error { return nil },
		toldToRemove: func(change.Path) bool { return false },
	}
}

// reinstate makes each of those writes that it can.
func reinstate(ctx context.Context, s *Step, writes ...*write) error {
	err := commitWrites(ctx, s, writes, s.noteNewcomers)
	return cmp.Or(err, ctx.Err())
}

// noteNewcomers records the workloads whose pods have come since the step, and which a taint
// that is put back will delete. The undo then owes them their pods.
func (s *Step) noteNewcomers(ctx context.Context, _ []*write, doomed []doom) error {
	var pods []*corev1.Pod
	for _, d := range doomed {
		// An older pod was Pending before the step, and a DaemonSet had none there.
		if d.pod.CreationTimestamp.After(s.Entry.StartedAt) && !workload.Daemon(d.pod) {
			pods = append(pods, d.pod)
		}
	}
	refs, err := workload.Behind(ctx, s.Reader, pods)
	if err != nil {
		return err
	}
	_, err = s.Affects(ctx, slices.DeleteFunc(refs, func(ref cluster.Ref) bool { return s.Ledger.FirstToAffect(ref) != "" }))
	return err
}

// current returns the object that a change was made to as it is known now: an undo
// that has created it again gave it another UID.
func current(l *ledger.Ledger, c journal.Change) cluster.Ref {
	for _, w := range slices.Backward(l.Trail(c.Object).Writes) {
		if w.IsRecreation() {
			return w.Object
		}
		if !w.Undo && w.Step == c.Step {
			break
		}
	}
	return c.Object
}
