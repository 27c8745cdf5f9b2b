package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A Trail is every write to one object, forwards and back, in order.
type Trail struct {
	// Ref has the UID of the object's latest life.
	Ref    cluster.Ref
	Writes []Write
	// Dropped holds what steps asked for, and the server did not store.
	Dropped []Dropped
}

// A Write is a change as it was stored.
type Write struct {
	journal.Change
	// Asked holds the fields of its intent. The server may have added others.
	Asked []change.Field
}

// A Dropped field was in a step's intent, and is in no result.
type Dropped struct {
	change.Field
	Step string
}

func (t *Trail) add(intent, result journal.Change) {
	t.Ref = result.Object
	t.Writes = append(t.Writes, Write{Change: result, Asked: intent.Fields})
	if result.Op != journal.Update || result.Undo {
		return
	}
	for _, f := range intent.Fields {
		if f.After != nil && !MayBeOmitted(t.Ref, f) {
			t.Dropped = append(t.Dropped, Dropped{f, intent.Step})
		}
	}
	t.Dropped = slices.DeleteFunc(t.Dropped, func(d Dropped) bool { return change.Overlaps(result.Fields, d.Path) })
}

// MayBeOmitted reports whether a field that stayed absent was a zero, which a custom
// resource's own server or webhook may leave out.
func MayBeOmitted(object cluster.Ref, f change.Field) bool {
	return object.IsCustom() && f.Path[0].Name != "metadata" && f.Before == nil && change.IsZero(f.After)
}

// First returns the earliest write.
func (t *Trail) First() Write { return t.Writes[0] }

// Last returns the latest write.
func (t *Trail) Last() Write { return t.Writes[len(t.Writes)-1] }

// Own returns the object if it is the one that the run last wrote, and not another of its name.
func (t *Trail) Own(live *cluster.Object) *cluster.Object {
	if live == nil || live.GetUID() != t.Ref.UID {
		return nil
	}
	return live
}

// Net returns what the updates of the object come to.
func (t *Trail) Net() (fields []change.Field) {
	for _, w := range t.Writes {
		if w.Op == journal.Update {
			fields = change.Compose(fields, w.Fields)
		}
	}
	return fields
}

// Latest returns the writes of the object's present life, newest first, each with
// only the fields that no later one has touched. A document is given as its parts.
func (t *Trail) Latest() (writes []Write) {
	var later []change.Field
	for _, w := range slices.Backward(t.Writes) {
		all := change.Parts(w.Fields)
		w.Fields = slices.DeleteFunc(slices.Clone(all), func(f change.Field) bool { return change.Overlaps(later, f.Path) })
		writes = append(writes, w)
		later = append(later, all...)
		if w.Op == journal.Create || w.Op == journal.Delete {
			break
		}
	}
	return writes
}

// Undid reports whether an undo has written that step's field since the step last did; with
// no path, anything of that step's.
func (t *Trail) Undid(step string, path change.Path) bool {
	for _, w := range slices.Backward(t.Writes) {
		partial := w.Undo && w.Release != nil && w.Release.Partial
		if w.Step == step && !partial && (path == nil || change.Has(w.Fields, path)) {
			return w.Undo
		}
	}
	return false
}

// standing returns a step's write as far as no undo has gone back past it: that of the
// step itself, or of an earlier one into which it was merged.
func (t *Trail) standing(at int) journal.Change {
	c := t.Writes[at].Change
	since := map[string]bool{} // the steps that have written after it, and whose undo goes back only that far
	for _, later := range t.Writes[at+1:] {
		switch {
		case !later.Undo:
			since[later.Step] = later.Step != c.Step
		case since[later.Step], later.Release != nil && later.Release.Partial:
		case c.Op != journal.Update && later.Step == c.Step && later.Op != journal.Update:
			c.Fields = nil
		case c.Op == journal.Update && journal.CompareKeys(later.Step, c.Step) <= 0 && later.Op == journal.Update:
			c.Fields = slices.DeleteFunc(slices.Clone(c.Fields), func(f change.Field) bool { return change.Has(later.Fields, f.Path) })
		}
	}
	return c
}

// Wholes returns the writes that have not been undone, other than updates, which
// stand or fall field by field.
func (t *Trail) Wholes() []Write {
	var standing []Write
	passing := t.passing()
	for _, w := range t.Writes {
		if w.Op != journal.Update && !w.Undo && !t.Undid(w.Step, nil) && w.Generated == "" && !passing[w.Object.UID] {
			standing = slices.DeleteFunc(standing, func(earlier Write) bool { return earlier.Step == w.Step })
			standing = append(standing, w)
		}
	}
	// Created and deleted again comes to nothing.
	if n := len(standing); n > 0 && standing[0].Op == journal.Create && standing[n-1].Op == journal.Delete {
		return nil
	}
	return standing
}

// passing returns the lives of the object that steps both began and ended.
func (t *Trail) passing() map[types.UID]bool {
	created, passing := map[types.UID]bool{}, map[types.UID]bool{}
	for _, w := range t.Writes {
		uid := w.Object.UID
		created[uid] = created[uid] || w.Op == journal.Create && !w.Undo
		passing[uid] = created[uid] && w.IsDeletion() && !t.Undid(w.Step, nil)
	}
	return passing
}

// IsDeletion reports whether a step, not an undo, deleted the object.
func (w Write) IsDeletion() bool { return w.Op == journal.Delete && !w.Undo }

// IsRecreation reports whether an undo created the object again.
func (w Write) IsRecreation() bool { return w.Op == journal.Create && w.Undo }
