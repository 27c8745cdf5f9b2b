package effect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// objects is the effect of creating, updating and deleting objects. Edits is its work.
type objects struct{}

func (objects) Describe(c journal.Change) (lines []string) {
	if c.Orphan {
		return []string{", keeping what it owns"}
	}
	if c.Op == journal.Delete {
		return []string{""}
	}
	for _, f := range change.Parts(c.Fields) {
		lines = append(lines, describeField(c.Object, f))
	}
	return lines
}

// Settle goes by the live values and their field managers. A write that has not landed
// stays unknown even if its object has a newer resourceVersion, since after a conflict
// the same intent is sent again on that.
func (objects) Settle(ctx context.Context, run *Run, _ Writer, intents []ledger.Deed) ([]Outcome, error) {
	outcomes := make([]Outcome, len(intents))
	for i, intent := range intents {
		// By name, as only that gives the field managers.
		live, err := cluster.Get(ctx, run.Reader, intent.Object)
		if err != nil {
			return nil, fmt.Errorf("finding out whether %s was changed: %w", intent.Object, err)
		}
		result := intent.Unmade()
		result.Fields = landed(intent.Change, nil, live)
		if result.Made() && intent.Op == journal.Create {
			result.Object.UID = live.GetUID()
		}
		outcomes[i] = Outcome{Result: &result, Unknown: !result.Made()}
		if !result.Made() {
			outcomes[i].Result = cmp.Or(perhapsConsumed(intent.Change, live), &result)
		}
	}
	return outcomes, nil
}

// landed returns the fields that an intent changed, judging by the live object,
// or nil if it was not stored. Before is the object that it was made on, if known.
func landed(intent journal.Change, before, live *cluster.Object) []change.Field {
	same := live != nil && live.GetUID() == intent.Object.UID
	switch {
	case intent.Op == journal.Create:
		return landedCreation(intent, live)
	case intent.Op == journal.Delete && (!same || live.GetDeletionTimestamp() != nil):
		return intent.Fields
	case intent.Op == journal.Update && same && live.GetResourceVersion() != intent.ResourceVersion:
		return landedUpdate(intent, before, live)
	}
	return nil
}

func landedCreation(intent journal.Change, live *cluster.Object) []change.Field {
	isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == cluster.FieldManager }
	if live == nil || len(live.GetManagedFields()) > 0 && !slices.ContainsFunc(live.GetManagedFields(), isOurs) {
		return nil
	}
	return slices.DeleteFunc(change.Diff(nil, live.Object), func(f change.Field) bool {
		return !change.Has(intent.Fields, f.Path) && othersOnly(live, f.Path)
	})
}

func landedUpdate(intent journal.Change, before, live *cluster.Object) (fields []change.Field) {
	for _, f := range intent.Fields {
		value := f.Path.Get(live.Object)
		// A list may have one owner for all its entries, so only the value can tell there.
		ours := change.Covers(value, f.After) && (f.Path.InList() || !othersOnly(live, f.Path))
		altered := value != nil && slices.Contains(change.Managers(live, f.Path), cluster.FieldManager)
		switch {
		case change.Equal(value, f.Before):
		case f.Document && (ours || f.PartStands(value)):
			fields = append(fields, f) // the rest of the text may be somebody else's by now
		case !f.Document && (ours || altered):
			f.After = value
			fields = append(fields, f)
		}
	}
	if fields == nil || before == nil {
		return fields
	}
	// What admission adds has no manager.
	for _, f := range change.Diff(before.Object, live.Object) {
		if f.After != nil && !change.Has(fields, f.Path) && !f.Path.InList() && len(change.Managers(live, f.Path)) == 0 {
			fields = append(fields, f)
		}
	}
	return fields
}

func othersOnly(object *cluster.Object, path change.Path) bool {
	managers := change.Managers(object, path)
	return len(managers) > 0 && !slices.Contains(managers, cluster.FieldManager)
}

// readTrails reads what now has the name of each trail's object.
func (r *Run) readTrails(ctx context.Context, trails []*ledger.Trail) ([]*cluster.Object, error) {
	return cluster.GetAll(ctx, r.Reader, cluster.RefsOf(trails, func(t *ledger.Trail) cluster.Ref { return t.Ref }), cluster.NoStatus)
}

// A detective names who changed a field. That costs a request, so only the first few
// of many are named.
type detective struct {
	source cluster.Source
	asked  int
}

func (d *detective) culprit(ctx context.Context, ref cluster.Ref, path change.Path) string {
	const mostNamed = 20
	d.asked++
	if d.asked <= mostNamed {
		if object, err := cluster.Get(ctx, d.source, ref); err == nil && object != nil {
			return change.Culprit(object, path, cluster.FieldManager)
		}
	}
	return "another writer"
}
