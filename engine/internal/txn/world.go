package txn

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// A World is where steps take effect: a live cluster, or a copy of one.
type World interface {
	effect.Writer
	effect.Surroundings

	// Begin starts a step, or its undoing.
	Begin(task *spec.Task)
	// End ends it, and says why its result, good or bad, cannot be trusted; or "".
	End(ctx context.Context, task *spec.Task, result error) (doubt string)
	// Patience returns how long a step with that timeout is given.
	Patience(timeout time.Duration) time.Duration
	// ReadsNodeOf is told that an expression has read where a pod is.
	ReadsNodeOf(pod types.UID)
}

// Real is the part of a World in which everything is as it seems.
type Real struct{}

// Begin implements World.
func (Real) Begin(*spec.Task) {}

// End implements World.
func (Real) End(context.Context, *spec.Task, error) string { return "" }

// Patience implements World.
func (Real) Patience(timeout time.Duration) time.Duration { return timeout }

// ReadsNodeOf implements World.
func (Real) ReadsNodeOf(types.UID) {}

// Excuses implements World.
func (Real) Excuses(error) bool { return false }

// A Guard can stop a run from going forward. No guard ever holds an undo back.
type Guard interface {
	// Aim fails unless a step may work on the objects that its target has picked.
	Aim(task *spec.Task, targets []cluster.Ref) error
	// Admit fails unless a step's intents may be carried out.
	Admit(ctx context.Context, task *spec.Task, intents []ledger.Deed) error
	// Review fails a step that has done its work.
	Review(task *spec.Task) error
	// Watch returns a context that ends, with the cause, when the run must stop.
	Watch(ctx context.Context) (context.Context, context.CancelFunc)
}

// Lenient is the part of a Guard that stops nothing.
type Lenient struct{}

// Aim implements Guard.
func (Lenient) Aim(*spec.Task, []cluster.Ref) error { return nil }

// Admit implements Guard.
func (Lenient) Admit(context.Context, *spec.Task, []ledger.Deed) error { return nil }

// Review implements Guard.
func (Lenient) Review(*spec.Task) error { return nil }

// Watch implements Guard.
func (Lenient) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	return ctx, func() {}
}

// A Harm is an error whose findings go on the record.
type Harm struct {
	error
	Findings []journal.Finding
}

// Harmful returns an error with those words, followed by the findings.
func Harmful(words string, findings []journal.Finding) *Harm {
	lines := make([]string, len(findings))
	for i, f := range findings {
		lines[i] = fmt.Sprintf("%s: %s", f.Object, f.Cause)
	}
	return &Harm{fmt.Errorf("%s: %s", words, text.Fold(lines, "\n")), findings}
}

// A refusal is a guard's error.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }
