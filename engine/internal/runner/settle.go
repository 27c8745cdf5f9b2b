package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// settleOpen gives every intent that a crash or a lost reply left open its
// result. It must come before any edit: otherwise our own write would look as if
// it had always been there, and would never be undone.
func (s *session) settleOpen(ctx context.Context) error {
	open := s.openIntents()
	results := make([]journal.Change, len(open))
	for i, intent := range open {
		var err error
		if intent.Op == journal.Upgrade {
			results[i], err = s.settleUpgrade(ctx, intent)
		} else {
			results[i], err = s.settleWrite(ctx, intent)
		}
		if err != nil {
			return fmt.Errorf("finding out whether %s was changed: %w", intent.Object, err)
		}
	}
	if len(open) > 0 {
		s.record(journal.Record{Type: journal.Wrote, StepKey: open[0].Step, Changes: results})
	}
	return s.settleEvictions(ctx)
}

// inFlight is how long an API server goes on with a write that nobody waits for.
const inFlight = 35 * time.Second

// settleWrite returns an intent's result, once no request for it can still be stored.
func (s *session) settleWrite(ctx context.Context, intent journal.Change) (journal.Change, error) {
	for told := false; ; told = true {
		// By name, as only that gives the field managers.
		live, err := cluster.Get(ctx, s.reader(s.cluster, false), intent.Object)
		if err != nil {
			return journal.Change{}, err
		}
		result := unmade(intent)
		if result.Fields = landed(intent, nil, live); live != nil && intent.Op == journal.Create {
			result.Object.UID = live.GetUID()
		}
		// A newer resourceVersion proves nothing: after a conflict the same intent is sent again on it.
		left := time.Until(s.inDoubtUntil)
		if result.Fields != nil || left <= 0 || s.watcher != nil {
			return result, nil
		}
		if !told {
			s.notice("%s: a write had no answer; waiting up to %s to see whether it is still stored", intent.Object, left.Round(time.Second))
		}
		if err := s.cluster.Pause(ctx, min(left, time.Second)); err != nil {
			return journal.Change{}, err
		}
	}
}

// landed returns the fields that an intent changed, judging by the live object,
// or nil if it was not stored. Before is the object that it was made on, if known.
func landed(intent journal.Change, before, live *cluster.Object) []change.Field {
	same := live != nil && live.GetUID() == intent.Object.UID
	switch intent.Op {
	case journal.Delete:
		if same && live.GetDeletionTimestamp() == nil {
			return nil
		}
		return intent.Fields
	case journal.Create:
		if live == nil || len(live.GetManagedFields()) > 0 && !slices.ContainsFunc(live.GetManagedFields(), isOurs) {
			return nil
		}
		return slices.DeleteFunc(change.Diff(nil, live.Object), func(f change.Field) bool { return !hasPath(intent.Fields, f.Path) && othersOnly(live, f.Path) })
	}
	if !same || live.GetResourceVersion() == intent.ResourceVersion {
		return nil
	}
	var fields []change.Field
	for _, f := range intent.Fields {
		value := f.Path.Get(live.Object)
		// A list has one owner for all its entries, so only the value can tell there.
		ours := change.Covers(value, f.After) && (f.Path.InList() || !othersOnly(live, f.Path))
		altered := value != nil && slices.Contains(change.Managers(live, f.Path), cluster.FieldManager)
		if !change.Equal(value, f.Before) && (ours || altered) {
			f.After = value
			fields = append(fields, f)
		}
	}
	if fields != nil && before != nil {
		// What admission adds has no manager.
		for _, f := range change.Diff(before.Object, live.Object) {
			if f.After != nil && !hasPath(fields, f.Path) && !f.Path.InList() && len(change.Managers(live, f.Path)) == 0 {
				fields = append(fields, f)
			}
		}
	}
	return fields
}

func othersOnly(object *cluster.Object, path change.Path) bool {
	managers := change.Managers(object, path)
	return len(managers) > 0 && !slices.Contains(managers, cluster.FieldManager)
}

func isOurs(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == cluster.FieldManager }
