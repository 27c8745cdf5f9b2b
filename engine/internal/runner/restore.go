package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/step"
)

// Restores implements step.Runner.
func (r *stepRun) Restores(object cluster.Ref, fields []change.Field) {
	r.needs().require(object.Access("patch", object.Namespace, object.Name))
	for i := range fields {
		fields[i].After = fields[i].Before // until the run's end shows what the operator made of it
	}
	r.record(journal.Record{Type: journal.Noted, StepKey: r.entry.Key, Changes: []journal.Change{
		{Step: r.entry.Key, Op: journal.Update, Object: object, Fields: fields},
	}})
}

// eachRestore calls visit with each object that has fields to restore, as it is now.
func (s *session) eachRestore(ctx context.Context, visit func(noted journal.Change, live map[string]any)) error {
	for _, entry := range s.steps {
		for _, noted := range slices.Clone(entry.restores) {
			live, err := cluster.Get(ctx, s.cluster, noted.Object)
			if err != nil {
				return err
			}
			visit(noted, fieldsOf(live))
		}
	}
	return nil
}

// observeRestores records, when a run stops going forward, what operators have made
// of the fields, so that a rollback can tell that from somebody's later edit.
func (s *session) observeRestores(ctx context.Context) error {
	return s.eachRestore(ctx, func(noted journal.Change, live map[string]any) {
		noted.Fields = slices.Clone(noted.Fields)
		for i, f := range noted.Fields {
			noted.Fields[i].After = f.Path.Get(live)
		}
		s.record(journal.Record{Type: journal.Noted, StepKey: noted.Step, Changes: []journal.Change{noted}})
	})
}

// noteRemovals finds the fields that have gone before anything is undone. Later, an
// absent field is the operator's answer to the undoing.
func (b *rollback) noteRemovals(ctx context.Context) error {
	return b.eachRestore(ctx, func(noted journal.Change, live map[string]any) {
		for _, f := range noted.Fields {
			b.removed[spot{noted.Object.Key(), f.Path.String()}] = f.Path.Get(live) == nil && f.After != nil
		}
	})
}

// restore puts back what an operator changed on the run's behalf.
func (b *rollback) restore(ctx context.Context, r *stepRun) error {
	later := b.steps[slices.Index(b.steps, r.entry):]
	if !slices.ContainsFunc(later, func(e *stepEntry) bool { return len(e.changes) > 0 }) {
		return nil // no operator was given anything to act on
	}
	var failures []error
	for _, noted := range r.entry.restores {
		var conflicts []change.Field
		operators := b.operators(ctx, later)
		err := r.Edit(ctx, step.Edit{Ref: noted.Object, Named: true, Mutate: func(object map[string]any) error {
			conflicts = nil
			for _, f := range noted.Fields {
				live := f.Path.Get(object)
				byOperator := slices.ContainsFunc(change.Managers(&cluster.Object{Object: object}, f.Path), func(m string) bool { return operators[m] })
				cleared := live == nil && !b.removed[spot{noted.Object.Key(), f.Path.String()}]
				if byOperator || cleared || change.Equal(live, f.After) || change.Equal(live, f.Before) {
					f.Path.Set(object, f.Before)
				} else {
					conflicts = append(conflicts, change.Field{Path: f.Path, Before: f.Before, After: live})
				}
			}
			return nil
		}})
		if b.halted(err) {
			return err
		} else if err != nil && !errors.Is(err, errVanished) {
			b.strays, failures = append(b.strays, leftover(noted.Object, nil, "restoring it failed: "+err.Error())), append(failures, err)
		}
		for _, f := range conflicts {
			b.strays = append(b.strays, leftover(noted.Object, &f, changedSince))
			failures = append(failures, fmt.Errorf("%s: %s: %s", noted.Object, f.Path, changedSince))
		}
	}
	return errors.Join(failures...)
}

// operators returns the field managers that write the workloads behind the custom
// resources that those steps changed.
func (b *rollback) operators(ctx context.Context, steps []*stepEntry) map[string]bool {
	managers := map[string]bool{}
	for _, entry := range steps {
		if !slices.ContainsFunc(entry.changes, func(c journal.Change) bool { return c.Object.IsCustom() }) {
			continue
		}
		for _, baseline := range entry.baselines {
			// If it cannot be read, its operator's value is left and reported.
			if object, _ := cluster.Get(ctx, b.cluster, baseline.Workload); object != nil {
				for _, manager := range change.Managers(object, change.Keys("metadata", "ownerReferences")) {
					managers[manager] = true
				}
			}
		}
	}
	return managers
}
