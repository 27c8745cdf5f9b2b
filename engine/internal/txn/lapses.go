package txn

import (
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// lapses finds the precautions that the way forward took, and that the runbook does not
// tell the undo to take.
func (u *undo) lapses() (found []journal.Finding) {
	seen := map[[2]string]bool{}
	for _, back := range u.debt.PutBack {
		span := [2]string{back.From, back.To}
		if seen[span] {
			continue
		}
		seen[span] = true
		if work := u.unsheltered(back); work != nil {
			found = append(found, journal.Finding{
				Kind: journal.Rollback, Step: work.Key, Object: back.Object,
				Cause: fmt.Sprintf("step %s changes %s until step %s puts it back, and a rollback undoes step %s without that",
					back.From, back.Path, back.To, work.Key),
				Remedy: fmt.Sprintf("if step %s needs it, make step %s a temporary measure of a group around it", work.Key, back.From),
			})
		}
	}
	for _, v := range u.vacancies {
		found = append(found, u.unawaited(v)...)
	}
	return found
}

// unsheltered returns a step that is undone, and was carried out while a field was changed
// that the undo leaves alone.
func (u *undo) unsheltered(back ledger.PutBack) *ledger.Entry {
	first, _ := slices.BinarySearchFunc(u.entries, back.From, func(e *ledger.Entry, key string) int { return journal.CompareKeys(e.Key, key) })
	for _, entry := range u.entries[first+1:] {
		if journal.CompareKeys(entry.Key, back.To) >= 0 {
			break
		}
		vacated := back.Object.Resource == cluster.Nodes && slices.ContainsFunc(u.vacancies, func(v ledger.Vacancy) bool {
			return v.Until == back.To && v.Covers(entry.Key)
		})
		if u.isDue(entry) && !vacated {
			return entry
		}
	}
	return nil
}

// unawaited finds a change to a drained node that the run waited for. Its undo cannot know
// what to wait for, and so opens the node again at once.
func (u *undo) unawaited(v ledger.Vacancy) []journal.Finding {
	first := slices.Index(u.entries, v.Drain)
	var changed *ledger.Entry
	var node cluster.Ref
	for _, entry := range u.entries[first+1:] {
		if !v.Covers(entry.Key) {
			break
		}
		if entry.Kind == "wait" && changed != nil {
			return []journal.Finding{{
				Kind: journal.Rollback, Step: changed.Key, Object: node,
				Cause:  fmt.Sprintf("step %s waits for what step %s sets off, and a rollback undoes that without waiting", entry.Key, changed.Key),
				Remedy: fmt.Sprintf("give step %s an undo that waits too", changed.Key),
			}}
		}
		for _, c := range u.debt.Changes[entry.Key] {
			if c.Object.Resource == cluster.Nodes && !entry.Undone {
				changed, node = entry, c.Object
			}
		}
	}
	return nil
}
