package plan

import (
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

// A scout is the guard of a rehearsal, which only takes notes.
type scout struct {
	txn.Lenient
	targets *Targets
	ledger  *ledger.Ledger
	// progress is the ledger's at the last of the turns.
	progress int
	turns    []turn
}

// A turn is a step after which a rollback has other work than after the step before.
type turn struct {
	key      string
	progress int
}

func (s *scout) Aim(task *spec.Task, targets []cluster.Ref) error {
	for _, ref := range targets {
		s.targets.picked[target{groupOf(task), ref.Key()}] = true
	}
	return nil
}

// Review notes the turns. Of a loop, the first and the last round stand for the rest.
func (s *scout) Review(task *spec.Task) error {
	if s.ledger.Progress != s.progress && !task.Midway && !task.Skipped {
		s.progress, s.turns = s.ledger.Progress, append(s.turns, turn{task.Key, s.ledger.Progress})
	}
	return nil
}
