package effect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// An order is an update that an operator acts on and then takes away, such as an annotation
// that asks for a restart. The cluster does not show that one was given, so only the journal
// keeps a step from giving it twice.

var errUnsure = errors.New("the write had no answer, and the object has changed since, so its operator may or may not have consumed it; " +
	"it is not sent a second time: see whether the operator has acted, and start a new run if it has not")

// withoutGivenOrders drops the orders that the step gave before it was interrupted.
func (s *Step) withoutGivenOrders(edits []Edit) (due []Edit, _ error) {
	given := map[cluster.Key]bool{}
	for _, c := range s.Entry.Changes {
		if c.Unsure {
			return nil, fmt.Errorf("%s: %w", c.Object, errUnsure)
		}
		if c.Consumed {
			given[c.Object.Key()] = !s.Ledger.Trail(c.Object).Last().Undo // one that was withdrawn is due again
		}
	}
	return slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return e.Consumed && given[e.Ref.Key()] }), nil
}

// perhapsConsumed returns the result of an unanswered order that the live object does not
// show, or nil if that proves that it was not stored.
func perhapsConsumed(intent journal.Change, live *cluster.Object) *ledger.Deed {
	if !intent.Consumed || live != nil && live.GetResourceVersion() == intent.ResourceVersion {
		return nil
	}
	intent.ResourceVersion, intent.Unsure = "", true
	return &ledger.Deed{Change: intent}
}

// isPending reports whether a field of an order is still there, and still the run's.
func isPending(f change.Field, live *cluster.Object) bool {
	return live != nil && change.Equal(f.Path.Get(live.Object), f.After) && (f.Path.InList() || !othersOnly(live, f.Path))
}

// withdraw takes back the orders that their operators have not consumed yet.
func withdraw(ctx context.Context, s *Step, u *Undoing, orders []journal.Change) error {
	var failures []error
	for _, c := range orders {
		err := Reinstate(Edit{Ref: c.Object, Named: true, Loose: true, Mutate: func(object map[string]any) error {
			change.Undo(object, withdrawals(c, &cluster.Object{Object: object}))
			return nil
		}})(ctx, s)
		if s.Halts(err) {
			return err
		}
		if err != nil && !errors.Is(err, ErrVanished) {
			u.Leave(c.Object, nil, "withdrawing it failed: "+err.Error())
			failures = append(failures, about(c.Object, err))
		}
	}
	return errors.Join(failures...)
}

// withdrawals returns the pending fields of an order, each with what is to take its place.
// An older value would be an order too, unless it is one that says no.
func withdrawals(order journal.Change, live *cluster.Object) (fields []change.Field) {
	for _, f := range order.Fields {
		if f.After != nil && !change.IsZero(f.Before) && !change.Equal(f.Before, "false") {
			f.Before = nil
		}
		if isPending(f, live) {
			fields = append(fields, f)
		}
	}
	return fields
}

// withoutConsumed drops the leftovers of fields that steps wrote only as orders, unless
// one of those is still pending. Named holds what now has the name of each trail's object.
func withoutConsumed(all []journal.Leftover, trails []*ledger.Trail, named []*cluster.Object) []journal.Leftover {
	at := map[cluster.Key]int{}
	for i, t := range trails {
		at[t.Ref.Key()] = i
	}
	return slices.DeleteFunc(all, func(left journal.Leftover) bool {
		i, written := at[left.Object.Key()]
		return written && left.Field != nil && isSpent(trails[i], left.Field.Path, named[i])
	})
}

func isSpent(t *ledger.Trail, path change.Path, live *cluster.Object) (spent bool) {
	for _, w := range t.Writes {
		for _, f := range w.Fields {
			if w.Undo || w.Op != journal.Update || !slices.Equal(f.Path, path) {
				continue
			}
			if !w.Consumed || isPending(f, live) {
				return false
			}
			spent = true
		}
	}
	return spent
}

// howItStands says, from the journal alone, what the run has made of a field.
func howItStands(t *ledger.Trail, path change.Path) string {
	if isSpent(t, path, nil) {
		return "the run gave this order, which its operator may or may not have consumed"
	}
	return theRunDid(journal.Update)
}

// consumedHint names the option for a write that did not hold, if its step has that.
func consumedHint(l *ledger.Ledger, w ledger.Write) string {
	if slices.Contains([]string{"annotate", "label", "patch"}, l.Step(w.Step).Kind) {
		return " (if an operator is meant to consume it, set consumed: true)"
	}
	return ""
}
