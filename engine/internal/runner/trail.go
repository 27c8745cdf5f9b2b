package runner

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A trail is every write to one object, forwards and back, in order.
type trail struct {
	// ref has the UID of the object's latest life.
	ref    cluster.Ref
	writes []journal.Change
	// dropped holds what steps asked for, and the server did not store.
	dropped []droppedField
}

type droppedField struct {
	change.Field
	step string
}

// noteDropped keeps the fields of an intent that its result lacks, until one is written.
func (t *trail) noteDropped(intent, result journal.Change) {
	for _, f := range intent.Fields {
		if f.After != nil && !overlaps(result.Fields, f.Path) && !mayBeOmitted(t.ref, f) {
			t.dropped = append(t.dropped, droppedField{f, intent.Step})
		}
	}
	t.dropped = slices.DeleteFunc(t.dropped, func(d droppedField) bool { return overlaps(result.Fields, d.Path) })
}

// own returns the object if it is the one that the run last wrote, and not another of its name.
func (t *trail) own(live *cluster.Object) *cluster.Object {
	if live == nil || live.GetUID() != t.ref.UID {
		return nil
	}
	return live
}

// net returns what the updates of the object come to.
func (t *trail) net() (fields []change.Field) {
	for _, w := range t.writes {
		if w.Op == journal.Update {
			fields = change.Compose(fields, w.Fields)
		}
	}
	return fields
}

// latest returns, of each field that no later write has touched, its last write.
func (t *trail) latest() (writes []journal.Change) {
	var later []change.Field
	for _, w := range slices.Backward(t.writes) {
		all := w.Fields
		w.Fields = slices.DeleteFunc(slices.Clone(all), func(f change.Field) bool { return overlaps(later, f.Path) })
		if writes, later = append(writes, w), append(later, all...); w.Op == journal.Create || w.Op == journal.Delete {
			break
		}
	}
	return writes
}

// undid reports whether a rollback has written that step's field; with no path,
// anything of that step's.
func (t *trail) undid(step string, path change.Path) bool {
	return slices.ContainsFunc(t.writes, func(w journal.Change) bool {
		partial := w.Release != nil && w.Release.Partial
		return w.Undo && !partial && w.Step == step && (path == nil || hasPath(w.Fields, path))
	})
}

func hasPath(fields []change.Field, path change.Path) bool {
	return slices.ContainsFunc(fields, func(f change.Field) bool { return slices.Equal(f.Path, path) })
}

func overlaps(fields []change.Field, path change.Path) bool {
	return slices.ContainsFunc(fields, func(f change.Field) bool { return f.Path.Under(path) || path.Under(f.Path) })
}
