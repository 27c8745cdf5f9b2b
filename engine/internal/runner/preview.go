package runner

import (
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A preview is what a person is shown before a session.
type preview struct {
	shown *journal.Result
	// rehearsal is nil if there was none.
	rehearsal *Rehearsal
}

func previewOf(r *Rehearsal) preview { return preview{shown: r.Result, rehearsal: r} }

func (v preview) refused() bool { return v.rehearsal != nil && v.shown.Outcome == journal.Refused }

// undecided returns the error of an action that waits for a person's decision, if the rehearsal met one.
func (v preview) undecided() error {
	if v.rehearsal == nil {
		return nil
	}
	return v.rehearsal.Undecided
}

// successors returns, by the one object that a step updates, another that the next step does.
func (v preview) successors() map[cluster.Key]cluster.Ref {
	next := map[cluster.Key]cluster.Ref{}
	if v.rehearsal == nil {
		return next
	}
	var last *cluster.Ref
	for _, record := range v.rehearsal.Journal.Whole() {
		if record.Type != journal.Intended {
			continue
		}
		only := record.Changes[0]
		if len(record.Changes) > 1 || only.Op != journal.Update {
			last = nil
			continue
		}
		if last != nil && last.Resource == only.Object.Resource && last.Key() != only.Object.Key() {
			next[last.Key()] = only.Object
		}
		last = &only.Object
	}
	return next
}

// records returns what the run's journal keeps of the preview.
func (v preview) records() []journal.Record {
	if v.rehearsal == nil {
		return nil
	}
	return []journal.Record{{Type: journal.Rehearsed, Plan: &v.rehearsal.Plan}}
}
