package effect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// Outputs are what later steps see of an action, as plain data.
type Outputs = map[string]any

// NotKnownYet stands for the text that an action will give, so that a rehearsal can go on
// to the steps that read it.
const NotKnownYet = "not-known-yet"

var (
	// ErrNotBegun marks the failure of a call of which nothing can have run.
	ErrNotBegun = errors.New("nothing was run")
	// ErrUndecided says that an action may have run, so that a person must decide what to do.
	ErrUndecided = errors.New("its outcome is unknown. Find out what it did; it runs again only with --repeat")
	// ErrPlanned is what an action comes to in a rehearsal.
	ErrPlanned = fmt.Errorf("a rehearsal runs nothing, so its outcome is %w", cluster.ErrUnknowable)
)

// Repeats says after which earlier attempts an action may run again.
type Repeats int

// The choices.
const (
	Never        Repeats = iota
	AfterFailure         // but not if its outcome is unknown
	Always
)

// An Action is something to run that is over when one call returns.
type Action struct {
	// Kind, What, Spec and Object are those of its journal.Action.
	Kind, What string
	Spec       map[string]any
	Object     cluster.Ref
	// Requires are the permissions that it takes, and Offers those that its undo may.
	Requires, Offers []cluster.Access
	// Planned holds outputs of the right types, for a rehearsal.
	Planned Outputs
	// Call runs it once, and may give outputs with an error. That error wraps ErrNotBegun if
	// nothing ran, and cluster.ErrUnknowable in a rehearsal.
	Call func(ctx context.Context, w Writer) (Outputs, error)
	// Until, if set, has a read-only action called again until it returns "". It says what is
	// lacking. A call that fails is then tried again too.
	Until func(Outputs) (lacking string, _ error)
}

// Work is the work of running the action, unless an earlier process has. It fills in the outputs.
func (a Action) Work(outputs *Outputs) Work {
	return func(ctx context.Context, s *Step) error {
		s.Needs.Require(a.Requires...)
		s.Needs.Offer(a.Offers...)
		if earlier := s.Entry.Action; earlier != nil && earlier.State == journal.ActionSucceeded {
			*outputs = earlier.Outputs
			return nil
		}
		intent, err := s.newAttempt(journal.Action{Kind: a.Kind, What: a.What, Spec: a.Spec, Object: a.Object})
		if err != nil {
			return err
		}
		intent.State = journal.ActionBegun
		outcomes, err := s.Commit(ctx, Attempt{Intent: ledger.ActionDeed(intent), Apply: func(ctx context.Context, w Writer) Outcome {
			given, err := a.poll(ctx, s, w)
			if errors.Is(err, cluster.ErrUnknowable) {
				given, err = a.Planned, ErrPlanned
			}
			*outputs = given
			return ended(ctx, intent, given, err)
		}})
		if err != nil {
			return err
		}
		return outcomes[0].Err
	}
}

// newAttempt numbers an action that is about to run. It fails if the step's last attempt
// may have changed something, has not been undone, and may not be repeated.
func (s *Step) newAttempt(a journal.Action) (journal.Action, error) {
	a.Step, a.ReadOnly, a.Attempt, a.State = s.Entry.Key, s.ReadOnly, s.Entry.Attempts+1, journal.ActionNotBegun
	earlier := s.Entry.Action
	switch {
	case !earlier.MayHaveActed(), s.Repeats == Always:
	case earlier.State != journal.ActionFailed:
		return a, Undecided(earlier)
	case s.Repeats == Never:
		return a, fmt.Errorf("%s has run before, and failed: %s\nIt runs again only with --repeat", earlier.What, earlier.Message)
	}
	return a, nil
}

// Undecided returns the error for an action that was begun, and has no known end.
func Undecided(a *journal.Action) error {
	return fmt.Errorf("%s was begun, and %w", a.What, ErrUndecided)
}

// poll calls the action, as often as its Until demands.
func (a Action) poll(ctx context.Context, s *Step, w Writer) (Outputs, error) {
	const firstPause, longestPause = 250 * time.Millisecond, 5 * time.Second
	request, cancel := Lingering(ctx)
	defer cancel()
	var lacking string
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		outputs, err := a.Call(request, w)
		switch {
		case a.Until == nil, errors.Is(err, cluster.ErrUnknowable), cluster.LacksPermission(err):
			return outputs, err
		case err == nil:
			lacking, err = a.Until(outputs)
			if err != nil || lacking == "" {
				return outputs, err
			}
		case request.Err() == nil || lacking == "":
			lacking = err.Error()
		}
		if err := s.Waiting(lacking); err != nil {
			return outputs, err
		}
		if w.Pause(ctx, pause) != nil {
			return outputs, errors.New(lacking)
		}
	}
}

// ended returns the outcome of an action that gave those outputs and that error. One that
// was cut off stays begun, since it may still be running.
func ended(ctx context.Context, a journal.Action, outputs Outputs, err error) Outcome {
	a.Outputs = outputs
	switch {
	case err == nil:
		a.State = journal.ActionSucceeded
	case errors.Is(err, ErrPlanned):
		a.State = journal.ActionPlanned
	case errors.Is(err, ErrNotBegun):
		a.State, a.Message = journal.ActionNotBegun, err.Error()
	case outputs == nil && (ctx.Err() != nil || errors.Is(err, cluster.ErrUncertain)):
		a.State, a.Message = journal.ActionBegun, err.Error()
	default:
		a.State, a.Message = journal.ActionFailed, err.Error()
	}
	return Outcome{Result: new(ledger.ActionDeed(a)), Err: err}
}
