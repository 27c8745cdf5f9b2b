package plan

import (
	"fmt"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/txn"
)

// Targets are the objects that a rehearsal's steps have picked. As a txn.Guard they hold
// a run to what a person has said yes to.
type Targets struct {
	txn.Lenient
	picked map[target]bool
	// open holds the steps whose targets the rehearsal could not know.
	open map[stepGroup]bool
}

// A stepGroup is the steps of one kind within one of the runbook's own steps. Their keys
// alone would not do, since a loop's rounds shift when its list changes.
type stepGroup struct{ top, kind string }

type target struct {
	stepGroup
	object cluster.Key
}

func newTargets() *Targets { return &Targets{picked: map[target]bool{}, open: map[stepGroup]bool{}} }

func groupOf(task *spec.Task) stepGroup {
	top, _, _ := strings.Cut(task.Key, ".")
	return stepGroup{top, task.Kind}
}

// Aim implements txn.Guard.
func (t *Targets) Aim(task *spec.Task, targets []cluster.Ref) error {
	group := groupOf(task)
	if t.open[group] || t.open[stepGroup{top: group.top}] {
		return nil
	}
	var unseen []string
	for _, ref := range targets {
		if !t.picked[target{group, ref.Key()}] {
			unseen = append(unseen, ref.String())
		}
	}
	if unseen != nil {
		return fmt.Errorf("it now also picks %s, which the plan that you agreed to did not show; run it again to see the new plan", text.Fold(unseen, ", "))
	}
	return nil
}
