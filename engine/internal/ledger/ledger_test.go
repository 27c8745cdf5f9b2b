package ledger_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

var node = cluster.Ref{Resource: cluster.Nodes, Name: "one", UID: "1"}

func label(step, key string, before, after any) journal.Change {
	field := change.Field{Path: change.Keys("metadata", "labels", key), Before: before, After: after}
	return journal.Change{Step: step, Op: journal.Update, Object: node, Fields: []change.Field{field}}
}

func undoOf(c journal.Change) journal.Change {
	c.Undo, c.Fields = true, []change.Field{c.Fields[0].Reversed()}
	return c
}

// written returns the records of changes that were all stored as intended.
func written(changes ...journal.Change) (records []journal.Record) {
	for _, c := range changes {
		deeds := []ledger.Deed{{Change: c}}
		records = slices.Concat(records, ledger.Intents(deeds), ledger.Results(deeds))
	}
	return records
}

func TestAnIntentIsOpenUntilItHasAResult(t *testing.T) {
	write := ledger.Deed{Change: label("1", "a", nil, "x")}
	eviction := ledger.EvictionDeed(journal.Eviction{Step: "1", Pod: "p", UID: "2", Cause: cluster.ByDrain})
	both := []ledger.Deed{write, eviction}
	for name, test := range map[string]struct {
		results   []ledger.Deed
		open      int
		untouched bool
	}{
		"no result":                      {open: 2},
		"both made":                      {results: both},
		"neither made":                   {results: []ledger.Deed{write.Unmade(), eviction.Unmade()}, open: 1, untouched: true},
		"the eviction alone has its one": {results: both[1:], open: 1},
	} {
		l := ledger.Fold(slices.Concat(ledger.Intents(both), ledger.Results(test.results)))
		if len(l.Open()) != test.open || l.Untouched() != test.untouched {
			t.Errorf("%s: untouched is %v, and open are %+v", name, l.Untouched(), l.Open())
		}
	}
}

func TestATrailComesToItsNetChange(t *testing.T) {
	set, again, other := label("1", "a", nil, "x"), label("2", "a", "x", "y"), label("3", "b", "old", "new")
	for want, changes := range map[string][]journal.Change{
		"a: <nil> y;":            {set, again},
		"a: <nil> x;":            {set, again, undoOf(again)},
		"a: <nil> x;b: old new;": {set, other},
		"":                       {set, other, undoOf(other), undoOf(set)},
	} {
		got := ""
		for _, f := range ledger.Fold(written(changes...)).Trail(node).Net() {
			got += fmt.Sprintf("%s: %v %v;", f.Path[2].Name, f.Before, f.After)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAScopeHoldsTheStepsInsideIt(t *testing.T) {
	l := ledger.Fold(written(label("1", "a", nil, "x"), label("1.2.1", "b", nil, "x"), label("12", "c", nil, "x")))
	for scope, want := range map[ledger.Scope]int{ledger.WholeRun: 3, "1": 2, "1.2": 1, "12": 1} {
		if steps, writes := len(l.StepsIn(scope)), len(l.TrailsOf(scope.Holds)[0].Writes); steps != want || writes != want {
			t.Errorf("scope %q has %d steps and %d writes, want %d", scope, steps, writes, want)
		}
	}
	if trails := l.TrailsOf(ledger.Scope("2").Holds); trails != nil {
		t.Errorf("a scope without steps has %+v", trails)
	}
}

func TestOnlyAPersonsRollbackIsRequested(t *testing.T) {
	by := func(c journal.Command) journal.Record {
		return journal.Record{Type: journal.TookOver, Actor: &journal.Actor{Action: string(c)}}
	}
	reversed := journal.Record{Type: journal.Reversed}
	for name, test := range map[string]struct {
		records []journal.Record
		want    bool
	}{
		"after a failure":            {records: []journal.Record{reversed, by(journal.ResumeCommand)}},
		"asked for, and resumed":     {records: []journal.Record{by(journal.RollbackCommand), reversed, by(journal.ResumeCommand)}, want: true},
		"asked for, but never begun": {records: []journal.Record{by(journal.RollbackCommand), by(journal.ResumeCommand), reversed}},
		"asked for, after a failure": {records: []journal.Record{reversed, by(journal.RollbackCommand)}, want: true},
	} {
		if got := ledger.Fold(test.records).Requested; got != test.want {
			t.Errorf("%s: requested is %v", name, got)
		}
	}
}
