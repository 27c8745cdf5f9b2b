package report

import (
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
)

// A command is something that the reader may want to type next.
type command struct{ Purpose, Line string }

func commandsFor(r *journal.Result, suffix string) []command {
	if r.Rehearsal || r.RunID == "" || unrehearsed(r) {
		return nil
	}
	to := func(purpose string, verb journal.Command) command {
		return command{purpose, "runbook " + string(verb) + " " + shellWord(r.RunID) + suffix}
	}
	switch open := r.Outcome == journal.Suspended || r.Outcome == journal.Unfinished; {
	case open && r.Undone:
		return []command{to("To finish undoing", journal.RollbackCommand)}
	case open:
		return []command{to("To go on", journal.ResumeCommand), to("To undo", journal.RollbackCommand)}
	case r.Outcome == journal.NeedsAttention && r.Undone:
		return []command{to("To try the undo again", journal.RollbackCommand)}
	case r.Outcome == journal.NeedsAttention, r.Outcome == journal.Succeeded && !r.Undone && len(r.Changes) > 0:
		return []command{to("To undo", journal.RollbackCommand)}
	}
	return nil
}

// shellWord quotes a word that a shell would otherwise act on.
func shellWord(word string) string {
	if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-._") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
