package step

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Place adds placement, or takes it off.
type Place struct {
	WorkloadTarget
	placement.Placement
	Path change.Path `json:"path" doc:"Where the placement is in a custom resource, such as spec.nodePlacement, or in the document. A nodeSelector there may have the shape of a label selector."`
	Embedding
	Steering
	Operator  placement.Operator `json:"operator" doc:"What the operator does with its own defaults, for the rehearsal."`
	Inherit   Inherit            `json:"inherit" doc:"Defaults that the edit would hide, in place of those that an earlier step declared under inheritance."`
	Overwrite bool               `json:"overwrite" doc:"Replaces another value under the same nodeSelector key, which is otherwise an error. The other keys stay."`
	Replace   bool               `json:"replace" doc:"Overwrites each field that is given, instead of adding to it."`
	Remove    bool               `json:"remove" doc:"Takes exactly this placement off. A field that ends empty or equal to its default is deleted."`
	Pacing

	rules placement.Inheritance
	shape selectorShape
}

// Check demands some placement.
func (p *Place) Check(given spec.Given) error {
	switch {
	case given(placement.FieldNames...) == 0:
		return errors.New("there is nothing to place; give nodeSelector, affinity, tolerations or topologySpreadConstraints")
	case given("path", "document") > 0:
	case given("inherit") > 0:
		return spec.Faultf("inherit", "inherit is for a custom resource; give path too")
	case given("steers") > 0:
		return spec.Faultf("steers", "steers is for an object that holds a placement; say where, with path or document")
	case given("operator") > 0:
		return spec.Faultf("operator", "operator is for an object that holds a placement; say where, with path or document")
	}
	return p.Target.Check(given)
}

// Validate refuses a contradiction.
func (p *Place) Validate() error {
	switch {
	case p.Replace && p.Remove:
		return spec.Faultf("remove", "replace and remove are both set; keep one")
	case p.Overwrite && p.Remove:
		return spec.Faultf("overwrite", "overwrite and remove are both set; keep one")
	}
	return cmp.Or(p.validateDocument(), p.Target.Validate())
}

// Run implements Action.
func (p *Place) Run(ctx context.Context, r Runner) (Outputs, error) {
	objects, err := p.findToEdit(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := p.refuseSecrets(objects); err != nil {
		return nil, err
	}
	return nil, inBatches(ctx, r, p.Pacing, objects, func(batch []found) error {
		var edits []effect.Edit
		var waits []cluster.Condition
		for _, object := range batch {
			more, wait, err := p.inheriting(object.Object.Object).plan(ctx, r, object)
			if err != nil {
				return err
			}
			edits = append(edits, more...)
			if wait != nil {
				waits = append(waits, wait)
			}
		}
		if err := r.Do(ctx, effect.Edits(edits...)); err != nil {
			return err
		}
		return r.Await(ctx, allOf(waits))
	})
}

var podSpecs = []change.Path{
	change.Keys("spec", "template", "spec"),
	change.Keys("spec", "jobTemplate", "spec", "template", "spec"),
	change.Keys("spec"),
}

// plan returns the edits for one object, and what shows that they took effect.
func (p *Place) plan(ctx context.Context, r Runner, object found) ([]effect.Edit, cluster.Condition, error) {
	own := func(edit effect.Edit) []effect.Edit { return p.edits([]found{object}, edit) }
	if p.Document != nil {
		return p.planForOperator(ctx, r, object)
	}
	if object.ref.Resource == cluster.Namespaces && p.Path == nil {
		return own(effect.Edit{Mutate: p.inNamespace}), p.admitted(object.ref.Name), nil
	}
	hasContainers := func(path change.Path) bool {
		return append(slices.Clip(path), change.Segment{Name: "containers"}).Get(object.Object.Object) != nil
	}
	if i := slices.IndexFunc(podSpecs, hasContainers); i >= 0 && !object.ref.IsCustom() {
		kept, err := keepWorkloads(ctx, r, []cluster.Ref{object.ref}, p.Workloads)
		if len(kept) == 0 {
			return nil, nil, err
		}
		return own(effect.Edit{Mutate: p.at(podSpecs[i])}), nil, nil
	}
	if p.Path != nil {
		return p.planForOperator(ctx, r, object)
	}
	refs, err := p.standsFor(ctx, r, []found{object})
	var edits []effect.Edit
	for _, ref := range refs {
		edits = append(edits, effect.Edit{Ref: ref, Mutate: p.at(podSpecs[0])})
	}
	return edits, nil, err
}
