package txn

import (
	"context"
	"maps"
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

// A script is what an undo needs of the runbook itself. A journal has all else.
type script struct {
	spec.Heedless
	// blocks holds the measures and the undo steps by their scope, and drains the tasks by key.
	blocks map[ledger.Scope]spec.Block
	drains map[string]spec.Task
	// source, if set, is walked again before a rollback.
	source *spec.Invocation
}

func newScript() script {
	return script{blocks: map[ledger.Scope]spec.Block{}, drains: map[string]spec.Task{}}
}

// Keep implements spec.Keeper.
func (s script) Keep(b spec.Block) { s.blocks[ledger.Scope(b.Key)] = b }

func (s script) see(task *spec.Task) {
	if _, drains := task.Action.(*step.Drain); drains && task.Err == nil {
		s.drains[task.Key] = *task
	}
}

// Recall has a rollback go by this runbook for the steps that other processes carried out.
func (t *Txn) Recall(inv *spec.Invocation) { t.script.source = inv }

// Fork returns a transaction on a copy of the journal, in memory.
func (t *Txn) Fork(life context.Context, world World) *Txn {
	fork := New(life, world, t.journal.Fork(), t.settings)
	fork.script.blocks, fork.script.drains = maps.Clone(t.script.blocks), maps.Clone(t.script.drains)
	return fork
}

// recall walks the runbook with the outputs that the journal has, and carries nothing out.
func (t *Txn) recall(ctx context.Context) {
	needed := slices.ContainsFunc(t.Ledger.Steps, func(e *ledger.Entry) bool {
		return e.UndoneBy != "" || e.MeasureOf() != "" || e.Care.Drained != nil
	})
	if !needed || t.script.source == nil {
		return
	}
	// A walk that breaks off leaves a block out, which the undo reports if it comes to that.
	_, _ = t.script.source.Walk(t.walker(ctx, t.remember, t.script))
}

func (t *Txn) remember(task *spec.Task) (map[string]any, error) {
	t.script.see(task)
	entry := t.Ledger.Known(task.Key)
	switch {
	case entry == nil:
		return nil, nil
	case entry.Outputs == nil && entry.Status != journal.Warned && entry.Action != nil:
		return entry.Action.Outputs, nil
	}
	return t.replay(entry.Step)
}
