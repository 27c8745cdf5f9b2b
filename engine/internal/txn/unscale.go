package txn

import (
	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/workload"
)

// unscaled waits, once changes have been undone, until a workload that they had scaled has
// no pods to spare. If they did that through a custom resource, its operator must follow first.
func unscaled(w *workload.Workload, baseline workload.Baseline, changes []journal.Change) (p cluster.Progress) {
	for _, c := range changes {
		own := c.Object.Key() == w.Ref.Key()
		if c.Op != journal.Update || w.Object == nil || !own && !c.HasOperator() {
			continue
		}
		for _, f := range c.Fields {
			switch {
			case !change.Equal(f.Before, int64(baseline.Desired)):
			case own && f.Path.Under(change.Keys("spec", "replicas")):
				return w.Surplus()
			case !own && change.Equal(f.After, int64(w.Desired)):
				p.WaitForOthers(w.Ref.UID, "the operator did not act: %s still wants the run's number of pods, %d", w.Ref, w.Desired)
				return p
			case !own:
				return w.Surplus()
			}
		}
	}
	return p
}
