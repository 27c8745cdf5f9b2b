package runner

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/journal"
)

// A standing is where a run in the store has got to.
type standing int

const (
	halfDone     standing = iota // it is suspended, or its process died
	halfUndone                   // the same, in its rollback
	stuck                        // it needs attention, and nothing was undone
	stuckUndoing                 // it needs attention after a rollback
	atBarrier                    // its rollback has ended at a checkpoint or a point of no return
	succeeded
	rolledBack
	refused
	abandoned
)

func standingOf(result *journal.Result) standing {
	switch state := result.State(); {
	case state == journal.Succeeded:
		return succeeded
	case state == journal.RolledBack:
		return rolledBack
	case state == journal.Refused:
		return refused
	case state == journal.Abandoned:
		return abandoned
	case state == journal.NeedsAttention && result.StoppedAt != nil:
		return atBarrier
	case state == journal.NeedsAttention && result.Undone:
		return stuckUndoing
	case state == journal.NeedsAttention:
		return stuck
	case result.Undone:
		return halfUndone
	}
	return halfDone
}

// A command is something that can be asked of a run in the store.
type command struct {
	name  journal.Command
	waits waitFor
	open  func(*journal.Store, context.Context, string) (*journal.Journal, error)
	// checks must pass before anything is done, or answered.
	checks  []func(*takeover) error
	actions map[standing]action
	// tidy, if set, is called when the command has been refused.
	tidy func(*process, context.Context)
}

// runAgain is `runbook run` with the id of a run that has begun, as when a Job is retried.
var runAgain = command{
	name: journal.RunCommand, waits: waitFor{deadHolder: true, sameRun: true}, open: (*journal.Store).Open,
	checks: []func(*takeover) error{(*takeover).sameCluster, (*takeover).sameInput, (*takeover).sameApprovals},
	actions: map[standing]action{
		halfDone:     retry{},
		halfUndone:   finishRollback{},
		stuck:        repeatOutcome,
		stuckUndoing: repeatOutcome,
		atBarrier:    repeatOutcome,
		succeeded:    repeatOutcome,
		rolledBack:   repeatOutcome,
		refused:      repeatOutcome,
		abandoned:    wasAbandoned,
	},
}

var resume = command{
	name: journal.ResumeCommand, waits: waitFor{deadHolder: true}, open: (*journal.Store).Open,
	checks: []func(*takeover) error{(*takeover).sameCluster},
	actions: map[standing]action{
		halfDone:     goForward{},
		halfUndone:   finishRollback{},
		stuck:        goForward{},
		stuckUndoing: finishRollback{},
		atBarrier:    goForward{},
		succeeded:    repeatOutcome,
		rolledBack:   repeatOutcome,
		refused:      repeatOutcome,
		abandoned:    wasAbandoned,
	},
}

var rollback = command{
	name: journal.RollbackCommand, waits: waitFor{deadHolder: true}, open: (*journal.Store).Open,
	checks: []func(*takeover) error{(*takeover).sameCluster},
	actions: map[standing]action{
		halfDone:     goBack{},
		halfUndone:   goBack{},
		stuck:        goBack{},
		stuckUndoing: goBack{},
		atBarrier:    goBack{},
		succeeded:    goBack{},
		rolledBack:   alreadyUndone,
		refused:      repeatOutcome,
		abandoned:    goBack{},
	},
}

var abandon = command{
	name: journal.AbandonCommand, waits: waitFor{deadHolder: true}, open: (*journal.Store).Salvage, tidy: (*process).freeStaleSeat,
	actions: map[standing]action{
		halfDone:     giveUp{},
		halfUndone:   giveUp{},
		stuck:        giveUp{},
		stuckUndoing: giveUp{},
		atBarrier:    giveUp{},
		succeeded:    nothingToAbandon,
		rolledBack:   nothingToAbandon,
		refused:      nothingToAbandon,
		abandoned:    repeatOutcome,
	},
}

// Resume goes on with a run from its journal, or with its rollback if that has
// begun. An error is bad input; whatever else happens is the result's outcome.
func Resume(ctx context.Context, config *rest.Config, id string, opts Options) (*journal.Result, error) {
	return resume.call(ctx, dial(config), id, opts)
}

// Rollback undoes a run, finished or not, from its journal.
func Rollback(ctx context.Context, config *rest.Config, id string, opts Options) (*journal.Result, error) {
	return rollback.call(ctx, dial(config), id, opts)
}

// Abandon closes a run that cannot be finished or undone, and changes nothing else.
func Abandon(ctx context.Context, config *rest.Config, id string, opts Options) (*journal.Result, error) {
	return abandon.call(ctx, dial(config), id, opts)
}
