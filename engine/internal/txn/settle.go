package txn

import (
	"context"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// inFlight is how long an API server goes on with a write that nobody waits for.
const inFlight = 35 * time.Second

// settle gives a result to every intent that a crash or a lost reply has left in doubt.
func (t *Txn) settle(ctx context.Context) error {
	inDoubt := slices.DeleteFunc(t.Ledger.Open(), func(d ledger.Deed) bool { return t.declined[d.Object.UID] })
	for kind, intents := range effect.Group(inDoubt, func(d ledger.Deed) journal.Op { return d.Op }) {
		if err := t.settleAll(ctx, kind, intents); err != nil {
			return err
		}
	}
	return nil
}

// settleAll asks about the intents until each is known, or can no longer be stored.
func (t *Txn) settleAll(ctx context.Context, kind effect.Effect, intents []ledger.Deed) error {
	const askEvery = time.Second
	left := time.Until(t.inDoubtUntil)
	for told := false; ; told = true {
		outcomes, err := kind.Settle(ctx, t.run, t.world, intents)
		if err != nil {
			return err
		}
		var unknown []ledger.Deed
		for i := range outcomes {
			outcomes[i].Unknown = outcomes[i].Unknown && left > 0
			if outcomes[i].Unknown {
				unknown = append(unknown, intents[i])
			}
		}
		t.conclude(intents, outcomes)
		if unknown == nil {
			return nil
		}
		if !told {
			t.notice("%s: a write had no answer; waiting up to %s to see whether it is still stored", unknown[0].Object, left.Round(time.Second))
		}
		if err := t.world.Pause(ctx, min(left, askEvery)); err != nil {
			return err
		}
		intents = unknown
		left = min(left-askEvery, time.Until(t.inDoubtUntil))
	}
}
