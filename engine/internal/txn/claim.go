package txn

import (
	"context"
	"fmt"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// claim sees to it that no other run can write where the intents do, nor to the workloads
// that they affect.
func (l *loop) claim(ctx context.Context, intents []ledger.Deed) error {
	for _, intent := range intents {
		if a := intent.Action; a != nil && (a.ReadOnly || a.Object.Namespace == "") {
			continue // it changes nothing, or nothing in the cluster
		}
		l.step.Disturbs(intent.Object)
		for _, rendered := range intent.Objects {
			l.step.Disturbs(rendered.Object)
		}
	}
	t, held := l.txn, l.txn.Ledger.Claim
	if t.settings.Claim == nil || held == nil || held.Covers(l.step.Claim) {
		return nil
	}
	grown, err := t.settings.Claim(ctx, held.With(l.step.Claim))
	if err == nil {
		t.Record(journal.Record{Type: journal.Claimed, Claim: &grown})
		return nil
	}
	err = fmt.Errorf("it needs %s, and the run has claimed %s: %w", l.step.Claim, held, err)
	if len(l.pass.guards) > 0 {
		return refusal{err} // which no step can take for a mere warning
	}
	return err
}
