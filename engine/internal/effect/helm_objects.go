package effect

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/release"
)

// listRendered says what Helm does to each object on its way between two manifests.
func (s *Step) listRendered(ctx context.Context, before, after []*cluster.Object) (all []journal.Rendered, _ error) {
	for _, step := range release.Steps(before, after) {
		resource, err := s.Aside.Resolve(ctx, cluster.KindName(step.Object().GetAPIVersion(), step.Object().GetKind()))
		if _, notServed := errors.AsType[*cluster.NotServedError](err); notServed {
			continue // there is none to delete, and Helm's dry run refuses to create one
		} else if err != nil {
			return nil, err
		}
		listed := journal.Rendered{Op: journal.Update, Object: resource.Ref(step.Object()), Paths: step.Paths()}
		if step.Was != nil && step.Is != nil {
			listed.Irreversible = noWayBack(resource, step.Is.Object, step.Was.Object)
			all = append(all, listed)
			continue
		}
		live, err := cluster.Get(ctx, s.Aside, listed.Object)
		switch {
		case err != nil:
			return nil, err
		case step.Is != nil && live == nil:
			listed.Op = journal.Create
		case step.Is != nil: // an earlier revision has left it
		case live == nil:
			continue
		case release.Kept(live):
			s.Warn("%s leaves its release, and stays because of its resource policy", listed.Object)
			continue
		default:
			listed.Op, listed.Object.UID = journal.Delete, live.GetUID()
			if hadFinished(journal.Change{Finished: finished(resource, live)}) {
				s.Warn("%s has finished, and Helm deletes it; a rollback would have Helm create it again, and it would run once more", listed.Object)
			}
			for _, path := range foreignFields(s.Ledger.Trail(listed.Object), live) {
				listed.Foreign = append(listed.Foreign, path.String())
				s.Warn("deleting %s also loses %s, which %s set, and which a rollback does not bring back", listed.Object, path, change.Culprit(live, path, ""))
			}
		}
		all = append(all, listed)
	}
	return all, s.noteRenderedLosses(ctx, all)
}

// noteRenderedLosses says on each deletion that a Helm rollback would not undo why that is so.
func (s *Step) noteRenderedLosses(ctx context.Context, rendered []journal.Rendered) error {
	var deleted []cluster.Ref
	for _, r := range rendered {
		if r.Op == journal.Delete {
			deleted = append(deleted, r.Object)
		}
	}
	for i, r := range rendered {
		if r.Op != journal.Delete || !slices.Contains(cluster.Holders, r.Object.Resource) {
			continue
		}
		live, err := cluster.Get(ctx, s.Aside, r.Object)
		if live != nil {
			rendered[i].Irreversible, err = s.lossByHelm(ctx, r.Object, live, deleted)
		}
		if err != nil {
			return fmt.Errorf("finding out what goes with %s: %w", r.Object, err)
		}
	}
	return nil
}

// operandsOfRendered returns the workloads of the custom resources that an upgrade changes.
func (s *Step) operandsOfRendered(ctx context.Context, rendered []journal.Rendered) (all []cluster.Ref, _ error) {
	for _, r := range rendered {
		if r.Op != journal.Update || !r.Object.IsCustom() {
			continue
		}
		live, err := cluster.Get(ctx, s.Aside, r.Object)
		if err != nil && !s.Aside.Excuses(err) {
			return nil, err
		}
		if live == nil {
			continue
		}
		owned, err := s.operandsOf(ctx, r.Object.Ref(live))
		if err != nil {
			return nil, err
		}
		all = append(all, owned...)
	}
	return all, nil
}

// revertedRenderings says which fields that upgrades set in a workload are as before them.
func revertedRenderings(ctx context.Context, run *Run, t *ledger.Trail) (faults []string, _ error) {
	if t.Last().Release.Partial {
		return nil, nil
	}
	first := t.First()
	before, after, err := run.Releases.Since(ctx, releaseOf(first.Change), first.Release.From)
	if err != nil {
		return nil, err
	}
	who := &detective{source: run.Aside}
	for ref, fields := range rerendered(before, after) {
		if run.Ledger.Trail(ref) != nil {
			continue // a step has edited it since
		}
		live, err := cluster.Get(ctx, run.Aside, ref)
		if err != nil {
			return nil, err
		}
		for _, f := range fields {
			if live != nil && f.After != nil && change.Equal(f.Path.Get(live.Object), f.Before) {
				faults = append(faults, fmt.Sprintf("%s: %s is as it was before step %s upgraded %s; it was changed by %s",
					ref, f.Path, first.Step, t.Ref, who.culprit(ctx, ref, f.Path)))
			}
		}
	}
	return faults, nil
}

// rerendered yields each workload that differs between two renderings, with the fields
// that do, as a server would store them.
func rerendered(before, after []*cluster.Object) iter.Seq2[cluster.Ref, []change.Field] {
	return func(yield func(cluster.Ref, []change.Field) bool) {
		for _, is := range after {
			ref, isWorkload := cluster.WorkloadRef(is)
			i := slices.IndexFunc(before, func(was *cluster.Object) bool { return was.GetKind() == ref.Kind && ref.Ref(was) == ref })
			if !isWorkload || i < 0 {
				continue
			}
			was, is := before[i].DeepCopy().Object, is.DeepCopy().Object
			if cluster.Respell(nil, was) != nil || cluster.Respell(nil, is) != nil {
				continue
			}
			if fields := change.Diff(was, is); fields != nil && !yield(ref, fields) {
				return
			}
		}
	}
}
