// Package effect holds what a run can do to a cluster, one kind to a file: how to
// prepare and make it, how to find out after a crash whether it was made, how to undo
// it, and how to check it later. It leaves the journal and the guards to the loop in
// package txn, which alone hands it the means to write.
package effect

import (
	"context"
	"iter"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// An Effect knows one kind of deed. All that its methods need is in the journal, so any
// process can call them for any run. Making a deed in the first place is a Work.
type Effect interface {
	// Describe returns the lines by which saved plans compare a change. Each follows
	// the change's step, Op and object.
	Describe(c journal.Change) []string
	// Settle finds out what became of intents that have no result.
	Settle(ctx context.Context, run *Run, w Writer, intents []ledger.Deed) ([]Outcome, error)
	// Undo takes back changes of one step, which are given newest first. It does all
	// that it can, tells u why it leaves anything, and then fails.
	Undo(ctx context.Context, s *Step, u *Undoing, changes []journal.Change) error
	// Holds reads the cluster again, and says what is no longer as the run left it.
	Holds(ctx context.Context, run *Run, trails []*ledger.Trail) (faults []string, _ error)
	// Remains reads the cluster again, and lists what an undo has not put back.
	Remains(ctx context.Context, run *Run, u *Undoing, trails []*ledger.Trail) ([]journal.Leftover, error)
}

// effects has a row for each Op: its effect, and the word for having done it.
var effects = map[journal.Op]struct {
	Effect
	done string
}{
	journal.Create:  {objects{}, "created"},
	journal.Delete:  {objects{}, "deleted"},
	ledger.Evict:    {evictions{}, "evicted"},
	journal.Update:  {objects{}, "changed"},
	journal.Upgrade: {upgrades{}, "upgraded"},
}

// Of returns the effect that an Op belongs to.
func Of(op journal.Op) Effect { return effects[op].Effect }

// Group yields each effect with its share of the items, in the order of their first.
func Group[T any](items []T, op func(T) journal.Op) iter.Seq2[Effect, []T] {
	var order []Effect
	shares := map[Effect][]T{}
	for _, item := range items {
		e := Of(op(item))
		if shares[e] == nil {
			order = append(order, e)
		}
		shares[e] = append(shares[e], item)
	}
	return func(yield func(Effect, []T) bool) {
		for _, e := range order {
			if !yield(e, shares[e]) {
				return
			}
		}
	}
}

// A Work is something that a step wants done. It reads what it needs, and commits attempts.
type Work func(ctx context.Context, s *Step) error

// An Attempt is an intent, with the way to carry it out.
type Attempt struct {
	Intent ledger.Deed
	// Apply is called once the intent is durable, perhaps beside others of its commit.
	// Its context may end; a request that is under way should use Lingering.
	Apply func(ctx context.Context, w Writer) Outcome
}

// An Outcome is what became of an intent. The zero Outcome says that nothing was done.
type Outcome struct {
	// Result is the deed as it was made, or nil.
	Result *ledger.Deed
	// Unknown leaves the intent open, to be settled later.
	Unknown bool
	// Halt keeps the attempts of the same commit that have not begun from being made.
	Halt bool
	// Warnings are for the user, and for the record.
	Warnings []string
	Err      error
}

// Made reports whether the cluster was changed.
func (o Outcome) Made() bool { return o.Result != nil && o.Result.Made() }

// A Writer can change a cluster, live or rehearsed.
type Writer interface {
	cluster.Cluster
	cluster.Containers
	Releases() Releases
	cluster.Requester
}

// answerTime is how long a request that is under way has for its answer, once its
// step is told to stop.
const answerTime = 1500 * time.Millisecond

// Lingering returns a context that ends a little after ctx.
func Lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(answerTime, func() { cancel(context.Cause(ctx)) })
	})
	return longer, func() {
		stop()
		cancel(nil)
	}
}
