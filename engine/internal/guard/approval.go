package guard

import (
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/txn"
)

// An Approval holds a run to the changes of a plan. It looks at every write, since the
// cluster can change after the plan was compared.
type Approval struct {
	txn.Lenient
	lines []string
	has   map[string]bool
}

// Approve returns the approval of a plan's changes and actions, and of no others.
func Approve(plan journal.Plan) Approval {
	a := Approval{lines: append(effect.Describe(plan.Approved), effect.DescribeActions(plan.ApprovedActions)...), has: map[string]bool{}}
	for _, line := range a.lines {
		a.has[line] = true
	}
	return a
}

// Beyond describes what a approves, and other does not.
func (a Approval) Beyond(other Approval) []string {
	return slices.Compact(slices.DeleteFunc(slices.Clone(a.lines), func(line string) bool { return other.has[line] }))
}

// Admit implements txn.Guard.
func (a Approval) Admit(_ context.Context, _ *spec.Task, intents []ledger.Deed) error {
	var intended journal.Plan
	for _, intent := range intents {
		if intent.Action != nil {
			intended.ApprovedActions = append(intended.ApprovedActions, *intent.Action)
		} else {
			intended.Approved = append(intended.Approved, intent.Change)
		}
	}
	if extra := Approve(intended).Beyond(a); len(extra) > 0 {
		return fmt.Errorf("the approved plan does not have this change: %s", text.Fold(extra, "\n"))
	}
	return nil
}
