package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// noteManagers adds to each intent who manages the fields that it may take from them. An
// object that came from a list has to be read again for that, so most writes are let off.
func (s *Step) noteManagers(ctx context.Context, due []*write) error {
	for _, w := range due {
		if w.intent.Op == journal.Delete && w.intent.Generated == "" && w.Ref.Resource != cluster.Nodes {
			s.Needs.Offer(w.Ref.Access("patch", w.Ref.Namespace, w.roleName()))
		}
		if !mayDisplace(s.Ledger.Trail(w.Ref), w.intent) {
			continue
		}
		object, err := s.managed.read(ctx, s.Aside, w, len(due))
		if err != nil && !cluster.Unreadable(err) {
			return err
		}
		if hasManagers(object) {
			w.intent.Managers = managersOf(object, w.intent)
		}
	}
	return nil
}

// A managerReader reads objects with their managers for one step: the first few by name, and
// the rest from one list, however many batches the step has.
type managerReader struct {
	byName int
	listed map[cluster.Ref]map[string]*cluster.Object
}

// read returns the object of a write that is made together with that many others.
func (m *managerReader) read(ctx context.Context, source cluster.Source, w *write, peers int) (*cluster.Object, error) {
	const worthAList = 20
	if hasManagers(w.before) {
		return w.before, nil
	}
	in := cluster.Ref{Resource: w.Ref.Resource, Namespace: w.Ref.Namespace}
	if m.listed[in] == nil && m.byName+peers >= worthAList {
		if err := m.list(ctx, source, in); err != nil {
			return nil, err
		}
	}
	// After a conflict the write reads its object again, so only an older reading would mislead.
	if listed := m.listed[in][w.Ref.Name]; listed != nil && listed.GetResourceVersion() == w.before.GetResourceVersion() {
		return listed, nil
	}
	m.byName++
	return cluster.Get(ctx, source, w.Ref)
}

func (m *managerReader) list(ctx context.Context, source cluster.Source, in cluster.Ref) error {
	objects, err := source.Objects(ctx, cluster.Query{Resource: in.Resource, Namespace: in.Namespace, NoStatus: true, Managers: true})
	if m.listed == nil {
		m.listed = map[cluster.Ref]map[string]*cluster.Object{}
	}
	m.listed[in] = map[string]*cluster.Object{}
	for _, object := range objects {
		m.listed[in][object.GetName()] = object
	}
	if cluster.Unreadable(err) {
		return nil
	}
	return err
}

func hasManagers(object *cluster.Object) bool {
	return change.Keys("metadata", "managedFields").Get(fieldsOf(object)) != nil
}

func managersOf(object *cluster.Object, c journal.Change) *change.Ownership {
	if c.Op == journal.Delete {
		return change.OwnershipOf(object, []change.Path{nil})
	}
	return change.OwnershipOf(object, pathsOf(c.Fields))
}

func pathsOf(fields []change.Field) []change.Path {
	paths := make([]change.Path, len(fields))
	for i, f := range fields {
		paths[i] = f.Path
	}
	return paths
}

// mayDisplace reports whether a write may take a field from another manager, or one that had
// none. The run's trail on the object may be nil.
func mayDisplace(t *ledger.Trail, c journal.Change) bool {
	switch {
	case c.Op == journal.Create, t != nil && t.First().Op == journal.Create:
		return false
	case c.Op == journal.Delete:
		return c.Generated == "" && c.Object.Resource != cluster.Nodes
	case t != nil && hasDisplaced(t):
		return true
	}
	return slices.ContainsFunc(c.Fields, func(f change.Field) bool {
		switch {
		case t != nil && slices.ContainsFunc(t.Writes, func(w ledger.Write) bool { return wrote(w, f.Path, f.Before) }):
			return false
		case f.Before != nil:
			return true
		case c.Object.Resource == cluster.Nodes:
			return f.Path.InList() && f.Created == 0 // its taints have one manager for all
		}
		// Outside the metadata, a new field may be part of a value that is managed whole.
		return f.Path[0].Name != "metadata"
	})
}

func wrote(w ledger.Write, path change.Path, value any) bool {
	return slices.ContainsFunc(w.Fields, func(f change.Field) bool { return slices.Equal(f.Path, path) && change.Equal(f.After, value) })
}

func hasDisplaced(t *ledger.Trail) bool {
	return slices.ContainsFunc(t.Writes, func(w ledger.Write) bool { return w.Managers != nil })
}

// HandBack is the work of giving each field that has its old value again back to its old managers.
func HandBack(trails []*ledger.Trail) Work {
	return func(ctx context.Context, s *Step) error {
		return s.handBack(ctx, cluster.RefsOf(trails, func(t *ledger.Trail) cluster.Ref { return t.Ref }))
	}
}

// handBack takes a write of its own, since the server makes whoever changes a value its
// manager, whatever the request says. One that fails is only warned of: every value is back.
func (s *Step) handBack(ctx context.Context, refs []cluster.Ref) error {
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref cluster.Ref) bool {
		t := s.Ledger.Trail(ref)
		return t == nil || !hasDisplaced(t) || t.Last().Op == journal.Delete
	})
	objects, err := cluster.GetAll(ctx, s.Aside, refs, cluster.WithManagers)
	if err != nil && !s.Aside.Excuses(err) {
		return fmt.Errorf("reading the field managers: %w", err)
	}
	var attempts []Attempt
	for i, live := range objects {
		t := s.Ledger.Trail(refs[i])
		if handedBack(t, live) != nil {
			attempts = append(attempts, handover(t, live))
		}
	}
	if attempts == nil {
		return nil
	}
	_, err = s.Commit(ctx, attempts...)
	return cmp.Or(err, ctx.Err())
}

// handedBack returns the object with the managers that it should have, or nil if it has them.
func handedBack(t *ledger.Trail, live *cluster.Object) *cluster.Object {
	if t.Own(live) == nil || !hasManagers(live) {
		return nil
	}
	var takeovers []change.Takeover
	var standing []change.Path
	var earlier []change.Field
	for _, w := range t.Writes {
		if w.Managers != nil {
			takeovers = append(takeovers, change.Takeover{Paths: takenPaths(w, live), From: *w.Managers})
		}
		for _, f := range w.Fields {
			isFirst := !w.Undo && !slices.ContainsFunc(earlier, func(e change.Field) bool { return f.Path.Under(e.Path) })
			if isFirst && !f.IsUndone(f.Path.Get(live.Object)) {
				standing = append(standing, f.Path)
			}
		}
		earlier = append(earlier, w.Fields...)
	}
	entries := change.HandBack(live, cluster.FieldManager, takeovers, standing)
	if entries == nil {
		return nil
	}
	after := live.DeepCopy()
	after.SetManagedFields(entries)
	return after
}

// takenPaths leaves out a value that has gone for good, which nobody should be made to manage.
func takenPaths(w ledger.Write, live *cluster.Object) []change.Path {
	if w.Op == journal.Delete {
		return []change.Path{nil}
	}
	return pathsOf(slices.DeleteFunc(slices.Clone(w.Fields), func(f change.Field) bool {
		return f.Before != nil && !f.Path[len(f.Path)-1].Entry && f.Path.Get(live.Object) == nil
	}))
}

// handover is the attempt to write an object's managers. Its deed has no fields, and so
// is on the record without being a change to undo.
func handover(t *ledger.Trail, live *cluster.Object) Attempt {
	intent := ledger.Deed{Change: journal.Change{
		Op: journal.Update, Object: t.Ref, ResourceVersion: live.GetResourceVersion(),
		Managers: change.OwnershipOf(handedBack(t, live), []change.Path{nil}),
	}}
	return Attempt{Intent: intent, Apply: func(ctx context.Context, to Writer) Outcome {
		result := intent.Unmade()
		if err := writeManagers(ctx, to, t, live); err != nil {
			return Outcome{Result: &result, Warnings: []string{fmt.Sprintf(
				"%s: its field managers could not be put back (%v); if Helm or kubectl reports a conflict with %q, use --force-conflicts once",
				t.Ref, err, cluster.FieldManager)}}
		}
		result.HandedBack = true
		return Outcome{Result: &result}
	}}
}

// writeManagers goes by a fresh reading whenever somebody else has written first.
func writeManagers(ctx context.Context, to Writer, t *ledger.Trail, live *cluster.Object) error {
	const mostTries = 30
	for tries := 1; ; tries++ {
		after := handedBack(t, live)
		if after == nil {
			return nil
		}
		_, err := to.Write(ctx, cluster.Write{Ref: t.Ref, Before: live, After: after})
		mayPass := apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, cluster.ErrUncertain)
		if !mayPass || tries == mostTries {
			return err
		}
		if live, err = cluster.Get(ctx, to, t.Ref); err != nil {
			return err
		}
	}
}
