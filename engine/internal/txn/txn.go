// Package txn carries a run's steps out, and undoes them. It owns the one loop by which
// anything is done to a cluster: ask the guards, journal the intent, act, journal the
// result. What is done is left to package effect, and where to a World, so nothing
// here knows a run from a rehearsal.
package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/needs"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Why work may be stopped from outside.
var (
	ErrSuspended   = errors.New("the run was asked to stop")
	ErrInterrupted = errors.New("the run was interrupted")
)

// ErrUnguarded says that a guard did not hold before the first write.
var ErrUnguarded = errors.New("nothing was changed")

var errJournal = errors.New("the journal cannot be written")

// Superseded reports whether an error says that the run is no longer this process's.
func Superseded(err error) bool {
	return errors.Is(err, cluster.ErrLockLost) || errors.Is(err, journal.ErrSuperseded)
}

// DefaultStepTimeout is for a step that has no timeout, in a run that has none either.
const DefaultStepTimeout = 10 * time.Minute

// Settings are what one process chooses for itself. All else is in the journal.
type Settings struct {
	// Concurrency is how many attempts of a commit are applied at a time.
	Concurrency int
	// StepTimeout, if set, replaces the one that the run began with.
	StepTimeout time.Duration
	// OwnPod is the pod that this process runs in, which it never evicts.
	OwnPod types.UID
	// Charts gives, by a chart's name in the runbook, a file to read in its place.
	Charts map[string]string
	// Repeats says when an action that is not repeatable may run again.
	Repeats effect.Repeats
	// Others reads the journals of other runs. It may be nil.
	Others effect.OtherRuns
	// Onward has a rollback go on past a step whose own undo fails.
	Onward bool
	// Claim, if set, has the lock cover a claim, and returns the one that it then has.
	Claim func(context.Context, journal.Claim) (journal.Claim, error)
	// Ask waits for a person's answer. Without it, no answer can be known.
	Ask func(context.Context, journal.Question) (journal.Intervention, error)
	// Notice and Report tell the user what is going on. They get no secret.
	Notice func(message string)
	Report func(Progress)
}

// Progress is how far a step has come.
type Progress struct {
	StepKey      string
	Ready, Total int
	Waiting      []string
	// Deadline is when the wait is over, one way or the other.
	Deadline time.Time
}

// A Txn is one process's work on one run. It is not safe for concurrent use.
type Txn struct {
	Ledger *ledger.Ledger
	Needs  *needs.Needs

	world    World
	journal  *journal.Journal
	settings Settings
	run      *effect.Run
	script   script
	// declined holds the open intents that are known not to have been made.
	declined map[types.UID]bool
	// awaited holds the orders that their operators have been given time for.
	awaited map[order]bool
	// lastSeen holds the workloads as the check at the end has found them, until an undo begins.
	lastSeen []*workload.Workload
	// inDoubtUntil is when a write that had no answer can no longer be stored.
	inDoubtUntil time.Time
}

// New goes on from the records that the journal has. Life outlasts any step: it ends
// only when nothing more can be recorded.
func New(life context.Context, world World, j *journal.Journal, settings Settings) *Txn {
	t := &Txn{
		Ledger: ledger.Fold(j.Whole()), Needs: needs.New(),
		world: world, journal: j, settings: settings, declined: map[types.UID]bool{}, awaited: map[order]bool{},
		script: newScript(),
	}
	t.run = &effect.Run{
		ID: j.RunID, Ledger: t.Ledger, Secrets: j.Secrets, Needs: t.Needs, Charts: settings.Charts,
		Reader: t.reader(world, t.Needs.Read), Aside: world, Releases: world.Releases(), Life: life, Warn: t.warn,
		Others: settings.Others,
	}
	// After a crash the lease has to run out; after an end, the next process can come at once.
	if left := t.Ledger.LeftOpenAt; !left.IsZero() {
		t.inDoubtUntil = time.Now().Add(inFlight - max(time.Since(left), 0))
	}
	return t
}

// Record adds records to the journal and the ledger. Flush makes them durable.
func (t *Txn) Record(records ...journal.Record) {
	for _, record := range records {
		t.journal.Append(record)
		whole := t.journal.Whole()
		t.Ledger.Apply(whole[len(whole)-1])
	}
}

// Flush makes the records so far durable, in the cluster and in the audit log.
func (t *Txn) Flush() error {
	err := t.journal.Flush(t.run.Life)
	if err == nil || errors.Is(err, journal.ErrLog) {
		return err
	}
	return fmt.Errorf("%w: %w", errJournal, err)
}

// FlushToCluster is Flush for work that a failing audit log must not hold up.
func (t *Txn) FlushToCluster() error {
	err := t.Flush()
	if errors.Is(err, journal.ErrLog) {
		t.notice("%v; `runbook audit export %s` gives the whole log", err, t.run.ID)
		return nil
	}
	return err
}

// Mend stores again what has been deleted of the journal.
func (t *Txn) Mend() error {
	mended, err := t.journal.Mend(t.run.Life)
	if mended != nil {
		t.warn("somebody deleted %s of the journal, which the run has stored again", text.Count(len(mended), "Secret"))
	}
	return err
}

func (t *Txn) notice(format string, args ...any) {
	t.settings.Notice(t.run.Secrets.Mask(fmt.Sprintf(format, args...)))
}

// warn is notice for what belongs on the record.
func (t *Txn) warn(format string, args ...any) {
	message := t.run.Secrets.Mask(fmt.Sprintf(format, args...))
	t.Record(journal.Record{Type: journal.Remarked, Reason: message})
	t.settings.Notice(message)
}

func (t *Txn) stepTimeout() time.Duration {
	return cmp.Or(t.settings.StepTimeout, text.ParseDuration(t.Ledger.Start.Start.StepTimeout), DefaultStepTimeout)
}
