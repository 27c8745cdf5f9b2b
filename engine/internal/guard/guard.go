// Package guard holds what can stop a run from going forward, one txn.Guard to a file.
package guard

import (
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/txn"
)

// All returns the guards that a run's records ask for.
func All(l *ledger.Ledger) ([]txn.Guard, error) {
	hours, err := HoursOf(l.Start.Start)
	guards := []txn.Guard{hours}
	if l.Approved != nil {
		guards = append(guards, Approve(*l.Approved))
	}
	return guards, err
}
