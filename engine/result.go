package engine

import "github.com/runbook/runbook/engine/internal/journal"

// A result and its parts are what `-o json` prints, and hold nothing secret.
type (
	// A Result is a run or a plan at a glance.
	Result = journal.Result
	// A Step is one step that was carried out, or undone.
	Step = journal.Step
	// A Change is what one step did to one object, field by field.
	Change = journal.Change
	// An Action is one attempt at a Job, a command or a request.
	Action = journal.Action
	// A Barrier is a checkpoint or a point of no return.
	Barrier = journal.Barrier
	// A Finding is one harm that a rehearsal foresees.
	Finding = journal.Finding
	// A Move is where a workload's pods were, and where they are or can go.
	Move = journal.Move
	// An Eviction is the removal of one pod, which cannot be undone.
	Eviction = journal.Eviction
	// A Leftover is a change that remains and should not.
	Leftover = journal.Leftover
	// An Intervention is a request to stop, or the answer to an approval step.
	Intervention = journal.Intervention
	// An Outcome is how a run ended.
	Outcome = journal.Outcome
)

// The outcomes.
const (
	// Succeeded: done, the plan would succeed, or the requested rollback is complete.
	Succeeded = journal.Succeeded
	// RolledBack: a step failed, and every change was undone.
	RolledBack = journal.RolledBack
	// Refused: nothing was changed.
	Refused = journal.Refused
	// NeedsAttention: changes remain that should not, and Remaining lists them.
	NeedsAttention = journal.NeedsAttention
	// Suspended: stopped at a safe point; Resume or Rollback goes on.
	Suspended = journal.Suspended
	// Abandoned: closed, on the record, without being finished or undone.
	Abandoned = journal.Abandoned
)
