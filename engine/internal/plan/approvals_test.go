package plan

import (
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

func TestAPlanThatAllowsMoreThanItShows(t *testing.T) {
	setting := func(value string) []journal.Change {
		return []journal.Change{{
			Step: "1", Op: journal.Update, Object: cluster.Ref{Resource: cluster.ConfigMaps, Namespace: "shop", Name: "web"},
			Fields: []change.Field{{Path: change.Keys("data", "mode"), After: value}},
		}}
	}
	for allowed, want := range map[string]int{"shown": 0, "hidden": 1} {
		j := &journal.Journal{RunID: "plan"}
		j.Append(journal.Record{Type: journal.Started, Start: &journal.Start{Rehearsal: true}, Actor: &journal.Actor{}})
		j.Append(journal.Record{Type: journal.Wrote, Changes: setting("shown")})
		j.Append(journal.Record{Type: journal.Rehearsed, Plan: &journal.Plan{Binding: true, Approved: setting(allowed)}})
		j.Append(journal.Record{Type: journal.Ended, End: &journal.End{Outcome: journal.Succeeded}})
		saved, err := ReadSaved(journal.Encode(j.Lines()))
		if err != nil {
			t.Fatal(err)
		}
		if got := saved.Unshown(); len(got) != want || want > 0 && !strings.Contains(got[0], allowed) {
			t.Errorf("a plan that allows %q does not show %q", allowed, got)
		}
	}
}
