package txn

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// conclude makes the checks that stand between the last step and a success.
func (w *walk) conclude(ctx context.Context) error {
	t := w.txn
	if settle := text.ParseDuration(t.Ledger.Start.Start.Settle); settle > 0 && !t.Ledger.Untouched() {
		t.notice("letting the cluster settle for %s before the last check", settle)
		if err := w.pass.flush(); err != nil {
			return err
		}
		_ = t.world.Pause(ctx, settle) // if it is cut short, so is the check
	}
	if err := t.settle(ctx); err != nil {
		return err
	}
	t.awaitOperators(ctx, t.Ledger.Steps...)
	if err := t.recheck(ctx); err != nil {
		return err
	}
	if err := w.checkHealth(ctx); err != nil {
		return err
	}
	if err := w.handBack(ctx); err != nil {
		return err
	}
	return t.ObserveRestores(ctx)
}

// overruled reads what some steps have changed again, and says what is no longer so.
func (t *Txn) overruled(ctx context.Context, steps func(key string) bool) (faults []string, _ error) {
	for kind, trails := range byEffect(t.Ledger.TrailsOf(steps)) {
		found, err := kind.Holds(ctx, t.run, trails)
		if err != nil && !t.world.Excuses(err) {
			return nil, fmt.Errorf("checking that the changes still hold: %w", err)
		}
		faults = append(faults, found...)
	}
	return faults, nil
}

// recheck fails a run if a controller has put its own value back. The measures are over by then.
func (t *Txn) recheck(ctx context.Context) error {
	faults, err := t.overruled(ctx, func(key string) bool { return !journal.KeyHas(key, journal.TemporaryPart) })
	if err != nil {
		return err
	}
	if faults != nil {
		return fmt.Errorf("a change did not hold: %s\nMake the change where that writer takes its values from, or stop it first", text.Fold(faults, "\n"))
	}
	return nil
}

func byEffect(trails []*ledger.Trail) iter.Seq2[effect.Effect, []*ledger.Trail] {
	return effect.Group(trails, func(t *ledger.Trail) journal.Op { return t.First().Op })
}

// AsFound returns the leftovers with the values that their fields have now.
func (t *Txn) AsFound(ctx context.Context, all []journal.Leftover) []journal.Leftover {
	return effect.AsFound(ctx, t.run, all)
}

// Moves says where the pods of the affected workloads were, and where they are.
func (t *Txn) Moves(ctx context.Context) (moves []journal.Move) {
	baselines := ledger.Baselines(t.Ledger.Steps)
	workloads := t.lastSeen
	if len(workloads) != len(baselines) {
		workloads, _ = workload.Survey(ctx, t.world, workload.Refs(baselines)) // the picture is no reason to fail
	}
	for i, w := range workloads {
		if move := moveOf(w, baselines[i]); move.Replaced > 0 || !slices.Equal(move.From, move.To) {
			moves = append(moves, move)
		}
	}
	return moves
}

func moveOf(w *workload.Workload, b workload.Baseline) journal.Move {
	move := journal.Move{Workload: b.Workload, From: []string{}, To: []string{}, Replaced: len(b.Pods)}
	for _, pod := range b.Pods {
		if pod.Node != "" {
			move.From = append(move.From, pod.Node)
		}
	}
	for _, pod := range slices.DeleteFunc(w.Pods, workload.Terminating) {
		if b.Had(pod) {
			move.Replaced--
		}
		if pod.Spec.NodeName == "" {
			move.Pending++
		} else {
			move.To = append(move.To, pod.Spec.NodeName)
		}
	}
	slices.Sort(move.From)
	slices.Sort(move.To)
	return move
}
