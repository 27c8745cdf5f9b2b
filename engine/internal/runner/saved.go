package runner

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/plan"
)

// A Saved plan is a rehearsal that was kept for review.
type Saved = plan.Saved

// ReadSaved reads what a Rehearsal's Save returned.
func ReadSaved(data []byte) (*Saved, error) { return plan.ReadSaved(data) }

// bindTo holds the process to a saved plan, and accepts the findings that the plan did.
func (p *process) bindTo(data []byte) (err error) {
	if p.saved, err = plan.ReadSaved(data); err != nil {
		return err
	}
	p.opts.Allow = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.opts.Allow, p.saved.Start.Actor.Allowed))))
	p.opts.SkipRehearsal = false // it is how the plan is compared
	return nil
}

// adoptSaved fails unless the saved plan, if there is one, has its approvals.
func (p *process) adoptSaved() (err error) {
	if p.saved == nil {
		return nil
	}
	p.useRecorded(p.saved.Start.Start)
	p.review, err = p.saved.Review(p.opts.Quorum)
	return err
}
