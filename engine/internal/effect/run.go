package effect

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/needs"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A Run is what effects know of the run that they serve.
type Run struct {
	ID      string
	Ledger  *ledger.Ledger
	Secrets *journal.Secrets
	Needs   *needs.Needs
	// Reader notes the permissions that it uses as needed. Aside does not: it is for
	// reads that the run can do without, and for those made while attempts are applied.
	Reader cluster.Reader
	Aside  Surroundings
	// Releases reads Helm releases. Charts gives, by a chart's name in the runbook, a
	// file to read in its place.
	Releases ReleaseReader
	Charts   map[string]string
	// Life outlasts any step. It ends when nothing more can be recorded.
	Life context.Context
	// Warn tells the user something, and records it.
	Warn func(format string, args ...any)
	// Others reads the journals of other runs, and otherLedgers keeps them.
	Others       OtherRuns
	otherLedgers []*ledger.Ledger
}

// Surroundings are a cluster as far as looking at it goes.
type Surroundings interface {
	cluster.Source
	cluster.Logs
	cluster.Meter
	// May reports whether the run has a permission that it can do without, so that
	// trying need not show up as a refusal.
	May(ctx context.Context, access cluster.Access) bool
	// Excuses reports whether the work goes on without the answer to a read that failed.
	Excuses(err error) bool
	// Follow gathers each pod that a query picks from now on, however briefly. Calling
	// the function that it returns ends that, and gives the pods.
	Follow(ctx context.Context, q cluster.Query) (func() []*corev1.Pod, error)
}

// A Loop is the transaction as the work of one step uses it.
type Loop interface {
	// Commit asks the guards, journals the intents, applies them and journals the
	// results. Each attempt has its outcome; an error concerns them all.
	Commit(ctx context.Context, attempts ...Attempt) ([]Outcome, error)
	// Witness journals the results of what the cluster did by itself, in answer to a commit.
	Witness(results ...ledger.Deed)
	// Await waits for the condition, and evicts the pods that it asks to remove.
	Await(ctx context.Context, condition cluster.Condition) error
	// Affects records the workloads as they are, the first time that the step names
	// each, and returns all that it has named.
	Affects(ctx context.Context, workloads []cluster.Ref) ([]workload.Baseline, error)
	// Waiting stores what is on the record, and tells the user what the step waits for.
	Waiting(what ...string) error
	// Halts reports whether an error stops the whole run.
	Halts(err error) bool
}

// A Step is one step at work, or being undone.
type Step struct {
	*Run
	Loop
	Entry *ledger.Entry
	// ReadOnly is set if the step's action changes nothing, and Repeats says when it may run again.
	ReadOnly bool
	Repeats  Repeats
	// Waited is set once so much has happened that what the step read may be out of date.
	Waited bool

	// written holds the objects as the step's writes have left them.
	written map[cluster.Key]*cluster.Object
	// stores holds, by namespace, what has been listed to find dependents.
	stores map[string][]ownedStore
	// managed holds what has been read to find field managers.
	managed managerReader
	// Claim is what the step writes to or disturbs, as far as it has come.
	Claim journal.Claim
}

// Disturbs adds objects to the claim of the step, and to that of its run.
func (s *Step) Disturbs(objects ...cluster.Ref) {
	for _, ref := range objects {
		s.Claim = s.Claim.With(journal.ClaimOf(ref.Namespace))
	}
	s.Needs.Disturbs(s.Claim)
}

// NewStep returns a step that has done nothing yet.
func NewStep(run *Run, loop Loop, entry *ledger.Entry) *Step {
	return &Step{Run: run, Loop: loop, Entry: entry, written: map[cluster.Key]*cluster.Object{}, stores: map[string][]ownedStore{}}
}

// listIfAllowed lists objects where the run has the right anyway. It is for what no
// Job's role should be widened to, such as all the Secrets of a namespace.
func (r *Run) listIfAllowed(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	if !r.Aside.May(ctx, q.Resource.Access("list", q.Namespace, "")) {
		return nil, nil
	}
	return r.Aside.Objects(ctx, q)
}

// Show writes a field's value for a message.
func Show(object cluster.Ref, path change.Path, value any) string {
	isCopy := path[len(path)-1].Name == corev1.LastAppliedConfigAnnotation
	isData := object.Resource == cluster.Secrets && path[0].Name == "data"
	if value != nil && (isCopy || isData) {
		return journal.Masked
	}
	return change.Show(value)
}

// Describe returns one line for each field that the changes write. Plans are compared
// by these lines, which have no resourceVersion, UID or generated name.
func Describe(changes []journal.Change) (lines []string) {
	for _, c := range changes {
		if c.Generated != "" {
			c.Object.Name = c.Generated + "*"
		}
		for _, line := range Of(c.Op).Describe(c) {
			lines = append(lines, fmt.Sprintf("step %s: %s %s%s", c.Step, c.Op, c.Object, line))
		}
	}
	return lines
}

// DescribeActions is Describe for actions.
func DescribeActions(actions []journal.Action) (lines []string) {
	for _, a := range actions {
		lines = append(lines, fmt.Sprintf("step %s: %s %s", a.Step, a.Kind, change.Show(a.Spec)))
	}
	return lines
}

func describeField(object cluster.Ref, f change.Field) string {
	return fmt.Sprintf(": %s: %s -> %s", f.Path, Show(object, f.Path, f.Before), Show(object, f.Path, f.After))
}
