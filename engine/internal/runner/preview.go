package runner

import "github.com/runbook/runbook/engine/internal/journal"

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

// records returns what the run's journal keeps of the preview.
func (v preview) records() []journal.Record {
	if v.rehearsal == nil {
		return nil
	}
	return []journal.Record{{Type: journal.Rehearsed, Plan: &v.rehearsal.Plan}}
}
