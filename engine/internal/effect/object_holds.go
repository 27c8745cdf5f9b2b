package effect

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// Holds finds the changes that a controller, or anybody, has put back.
func (objects) Holds(ctx context.Context, run *Run, trails []*ledger.Trail) (faults []string, _ error) {
	named, err := run.readTrails(ctx, trails)
	if err != nil {
		return nil, err
	}
	who := &detective{source: run.Aside}
	for i, t := range trails {
		live, last := t.Own(named[i]), t.Last()
		switch {
		case last.Op == journal.Delete && named[i] != nil && live == nil && !last.Replaced:
			faults = append(faults, fmt.Sprintf("%s was created again by %s after step %s deleted it (if that is meant, set replaced: true)",
				t.Ref, who.culprit(ctx, t.Ref, change.Keys("metadata")), last.Step))
		case last.Op == journal.Delete, live == nil && (last.Consumed || sweptAway(run.Ledger, t)):
		case live == nil && comesAndGoes(t.Ref.Resource) && !isBackWithout(t, named[i]):
			run.Warn("%s has gone since step %s changed it", t.Ref, last.Step)
		case live == nil:
			faults = append(faults, fmt.Sprintf("%s was deleted or created anew after step %s changed it", t.Ref, last.Step))
		default:
			faults = append(faults, overwritten(ctx, run, who, t, live)...)
			faults = append(faults, neverStored(run.Ledger, t, live)...)
		}
	}
	return faults, nil
}

// comesAndGoes reports whether it is ordinary for such an object to go in mid-run: nodes
// leave, and Jobs end and are cleaned up.
func comesAndGoes(resource cluster.Resource) bool {
	return resource == cluster.Nodes || resource.Group == batchv1.GroupName && resource.Kind == "Job"
}

// isBackWithout reports whether a node has registered again, without a label or a taint that the run gave it.
func isBackWithout(t *ledger.Trail, successor *cluster.Object) bool {
	if successor == nil || t.Ref.Resource != cluster.Nodes {
		return false
	}
	return slices.ContainsFunc(t.Net(), func(f change.Field) bool {
		places := f.Path.Under(change.Keys("metadata", "labels")) || f.Path.Under(change.Keys("spec", "taints"))
		return places && f.After != nil && !change.Covers(f.Path.Get(successor.Object), f.After)
	})
}

// overwritten says which of the fields that the run claims have another value than its
// last. It claims what it asked for, and not what it has put back as it was.
func overwritten(ctx context.Context, run *Run, who *detective, t *ledger.Trail, live *cluster.Object) (faults []string) {
	net := t.Net()
	for _, w := range t.Latest() {
		view, _ := change.Open(live.Object, w.Asked)
		for _, f := range w.Fields {
			value := f.Path.Get(view)
			if w.Op == journal.Delete || w.Consumed || !change.Overlaps(w.Asked, f.Path) || holds(w, f, value) {
				continue
			}
			fault := fmt.Sprintf("%s: %s is %s, not %s as step %s left it; it was changed by %s",
				t.Ref, f.Path, Show(t.Ref, f.Path, value), Show(t.Ref, f.Path, f.After), w.Step, who.culprit(ctx, t.Ref, f.Path))
			if w.Op == journal.Update && !change.Overlaps(net, f.Path) {
				run.Warn("%s, after the run had finished with it", fault)
			} else {
				faults = append(faults, fault+consumedHint(run.Ledger, w))
			}
		}
	}
	return faults
}

// holds allows for controllers, which go on filling in what was created.
func holds(w ledger.Write, f change.Field, value any) bool {
	return change.Equal(value, f.After) || w.Op == journal.Create && change.Covers(value, f.After)
}

// neverStored says which fields the server dropped. A step that is resumed may take
// an object for done of which only a part was stored.
func neverStored(l *ledger.Ledger, t *ledger.Trail, live *cluster.Object) (faults []string) {
	for _, d := range t.Dropped {
		step := l.Step(d.Step)
		if value := d.Path.Get(live.Object); !change.Covers(value, d.After) && step.Status != journal.Warned && !step.Undone {
			faults = append(faults, fmt.Sprintf("%s: %s is %s, not %s as step %s asked; an admission webhook or a default overrides it",
				t.Ref, d.Path, Show(t.Ref, d.Path, value), Show(t.Ref, d.Path, d.After), d.Step))
		}
	}
	return faults
}

// sweptAway reports whether the run itself explains that an object is gone.
func sweptAway(l *ledger.Ledger, t *ledger.Trail) bool {
	namespace := l.Trail(cluster.Ref{Resource: cluster.Namespaces, Name: t.Ref.Namespace})
	if namespace != nil && namespace.Last().Op == journal.Delete {
		return true
	}
	return l.Doomed(t.Ref.UID) || t.First().Generated != ""
}
