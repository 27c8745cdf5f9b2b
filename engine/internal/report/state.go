package report

import "github.com/runbook/runbook/engine/internal/journal"

// stateOf says in a sentence or two how a real run has left the cluster.
func stateOf(r *journal.Result) string {
	switch {
	case r.Outcome == journal.Refused:
		return "The cluster is as it was."
	case r.Absence != journal.InCharge:
		return "" // the process does not know
	case r.Outcome == journal.Unfinished:
		return "The run has no end on record, so what it has changed so far may all be in place."
	case len(r.Remaining) > 0:
		return remainderWords(r)
	case r.Outcome == journal.Succeeded && !r.Undone:
		return "The run went to its end, and left nothing to see to."
	case r.State() == journal.RolledBack && len(r.Evictions) > 0:
		return "Every change is undone, but the pods that were evicted are not brought back."
	case r.State() == journal.RolledBack:
		return "Every change is undone."
	}
	return "No change of the run is known to remain."
}

func remainderWords(r *journal.Result) string {
	switch {
	case r.Outcome == journal.Abandoned:
		return "The run's changes are still in place, and nothing will undo them."
	case undecided(r) != nil:
		return "The cluster may or may not have the effects of step " + undecided(r).Step + ". What is listed as left behind is still in place."
	case r.Undone:
		return "The cluster is not back at the start: what is listed as left behind is still in place."
	}
	return "The cluster is part of the way through the runbook: what is listed as left behind is still in place."
}
