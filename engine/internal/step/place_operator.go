package step

import (
	"context"
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/workload"
)

// planForOperator is plan for an object whose placement an operator hands on to workloads.
func (p *Place) planForOperator(ctx context.Context, r Runner, object found) ([]effect.Edit, cluster.Condition, error) {
	shape, err := p.shapeIn(ctx, r, object)
	if err != nil {
		return nil, nil, err
	}
	p = new(*p)
	p.shape = shape
	owned, steered, err := p.followers(ctx, r, object)
	if err != nil {
		return nil, nil, err
	}
	refs := union(owned, steered)
	workloads, err := workload.Survey(ctx, r, refs)
	if err != nil {
		return nil, nil, err
	}
	edit := p.embed(effect.Edit{Mutate: p.at(p.Path), Steers: steered, Reactions: func(before, after map[string]any) []cluster.Reaction {
		was, is := p.effective(before), p.effective(after)
		reactions := make([]cluster.Reaction, len(workloads))
		for i, w := range workloads {
			reactions[i] = cluster.Reaction{Workload: w.Ref, Placement: p.Operator.Govern(w.Placement(), was, is), Operator: p.Operator}
		}
		return reactions
	}})
	return p.edits([]found{object}, edit), p.carried(object, edit, refs), nil
}

// followers returns the workloads that the object owns, and those that it steers.
func (p *Place) followers(ctx context.Context, r Runner, object found) (owned, steered []cluster.Ref, err error) {
	steered, err = p.steered(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	steered, err = keepWorkloads(ctx, r, steered, p.Workloads)
	if err != nil || p.Document != nil && !object.ref.IsCustom() {
		return nil, steered, err
	}
	owner := p.WorkloadTarget
	owner.Optional = owner.Optional || p.Steers != nil
	owned, err = owner.standsFor(ctx, r, []found{object})
	return owned, steered, err
}

// carried waits until the operator has handed the placement on. A custom
// resource's status cannot show that; only the templates do.
func (p *Place) carried(owner found, edit effect.Edit, refs []cluster.Ref) cluster.Condition {
	edited := owner.DeepCopy().Object
	_ = edit.Mutate(edited) // the edit itself reports a failure
	wanted, is := p.Placement, p.effective(edited)
	var dropped placement.Placement
	switch {
	case p.Remove:
		wanted, dropped = placement.Placement{}, p.Without(is)
	case p.Replace:
		dropped = p.effective(owner.Object.Object).Without(is)
	}
	if is.Shares(dropped) {
		dropped = placement.Placement{}
	}
	return func(ctx context.Context, r cluster.Reader) (cluster.Progress, error) {
		workloads, err := workload.Survey(ctx, r, refs)
		progress := cluster.Progress{Total: len(workloads)}
		for _, w := range workloads {
			if template := w.Placement(); template.Carries(wanted) && !template.Shares(dropped) {
				progress.Ready++
				continue
			}
			progress.WaitForOthers(w.Ref.UID, "the operator did not act: the template of %s does not follow %s of %s; check that the operator is running, and that it applies this field to this workload",
				w.Ref, slices.Concat(p.Document, p.Path), owner.ref)
		}
		return progress, err
	}
}
