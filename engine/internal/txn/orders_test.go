package txn_test

import (
	"testing"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

func TestAnUnansweredOrderIsNeverStoredTwice(t *testing.T) {
	const order = `
  - {name: Order, label: {resource: configmaps, name: a, set: {roll: now}, consumed: true}}`
	for name, c := range map[string]struct{ stored, consumed, killed bool }{
		"lost on its way":          {},
		"its reply lost":           {stored: true},
		"its reply lost, consumed": {stored: true, consumed: true},
		"killed before it":         {killed: true},
		"killed after it":          {killed: true, stored: true},
		"killed, then consumed":    {killed: true, stored: true, consumed: true},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, order, func(s *scene) {
				stored := 0
				send := func(r txntest.Request) error {
					stored++
					return r.Send()
				}
				s.onWrite(func(r txntest.Request) error {
					s.onWrite(send)
					if c.stored && send(r) != nil {
						s.Error("the order was turned down")
					}
					if c.consumed {
						s.cluster.Edit(r.Object, func(o *cluster.Object) { o.SetLabels(map[string]string{"tier": "old"}) })
					}
					if c.killed {
						return s.process.Kill()
					}
					return cluster.ErrUncertain
				})
				err := s.forward()
				if c.killed {
					s.connect()
					s.onWrite(send)
					err = s.forward()
				}
				if c.consumed {
					s.wantError(err, "may or may not have consumed it")
				} else if err != nil {
					s.Error(err)
				}
				if stored != 1 {
					s.Errorf("the order was stored %d times", stored)
				}
				s.undo()
				s.wantLabels("a", "tier=old")
			})
		})
	}
}
