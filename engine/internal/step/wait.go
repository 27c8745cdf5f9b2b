package step

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// Wait waits for an expression to hold.
type Wait struct {
	Target
	Until    spec.Expr     `json:"until" sees:"object" required:"true" doc:"What must come to hold for every object."`
	For      time.Duration `json:"for" doc:"How long it must hold without a break. The time is added to the timeout."`
	FailWhen spec.Expr     `json:"failWhen" sees:"object" doc:"Fails the step as soon as this holds for an object, even if until holds too."`
}

// Run implements Action.
func (w *Wait) Run(ctx context.Context, r Runner) (Outputs, error) {
	if err := w.checkFields(ctx, r); err != nil {
		return nil, err
	}
	var objects []found
	err := awaitSteady(ctx, r, w.For, func(ctx context.Context, reader cluster.Reader) (p cluster.Progress, err error) {
		objects, err = w.search(ctx, search{reader: reader, namespace: r.Namespace()})
		if errors.Is(err, ErrUnmet) {
			p.Wait("", "%v", err)
			return p, nil
		}
		if err != nil {
			return p, err
		}
		return w.progress(objects)
	})
	var saw []Observation
	for _, object := range objects {
		saw = append(saw, observe(object.ref.String(), w.Until, w.Until.Scope.With("object", object.Object.Object))...)
	}
	r.Asserted(Assertion{That: w.Until.String(), Passed: err == nil, Saw: saw})
	return Outputs{"objects": plain(objects)}, err
}

func (w *Wait) progress(objects []found) (cluster.Progress, error) {
	p := cluster.Progress{Total: len(objects)}
	for _, object := range objects {
		if err := w.failure(object); err != nil {
			return p, fmt.Errorf("%s: %w", object.ref, err)
		}
		scope := w.Until.Scope.With("object", object.Object.Object)
		switch holds, err := w.Until.Holds(scope); {
		case err != nil:
			return p, fmt.Errorf("%s: %w", object.ref, err)
		case holds:
			p.Ready++
		default:
			p.WaitForOthers(object.ref.UID, "%s: %s", object.ref, falsehood(w.Until, observe("", w.Until, scope)))
		}
	}
	return p, nil
}

// failure says what failWhen saw, if it holds for the object.
func (w *Wait) failure(object found) error {
	if !w.FailWhen.IsSet() {
		return nil
	}
	scope := w.FailWhen.Scope.With("object", object.Object.Object)
	holds, err := w.FailWhen.Holds(scope)
	if err != nil || !holds {
		return err
	}
	var values []string
	for _, o := range observe("", w.FailWhen, scope) {
		values = append(values, o.Name+" = "+o.Value)
	}
	return unmet("%s", strings.TrimSuffix(fmt.Sprintf("failWhen `%s` is true, with %s", w.FailWhen, strings.Join(values, ", ")), ", with "))
}

// awaitSteady waits until the condition has been met for that long without a break.
func awaitSteady(ctx context.Context, r Runner, length time.Duration, condition cluster.Condition) error {
	r.Extend(length)
	var since time.Time // zero while the condition is not met
	breaks := 0
	lasting := fmt.Sprintf("it holds, and must do so for %s without a break", length)
	err := r.Await(ctx, func(ctx context.Context, reader cluster.Reader) (cluster.Progress, error) {
		p, err := condition(ctx, reader)
		switch met := err == nil && p.Done(); {
		case met && since.IsZero():
			since = time.Now()
		case !met && !since.IsZero():
			since = time.Time{}
			breaks++
		}
		if !since.IsZero() && time.Since(since) < length {
			p.Waiting = []string{lasting}
			if breaks > 0 {
				p.Waiting[0] += fmt.Sprintf(" (%s so far)", text.Count(breaks, "break"))
			}
		}
		return p, err
	})
	if _, still := errors.AsType[*cluster.StuckError](err); !still || since.IsZero() {
		return err
	}
	// Nothing but the passing of time can break it any more.
	if err := r.Sleep(ctx, length, lasting); err != nil {
		return err
	}
	return r.Await(ctx, condition)
}

// checkFields catches a misspelt field while there is no object to see it on.
func (w *Wait) checkFields(ctx context.Context, r Runner) error {
	resource, err := r.Resolve(ctx, w.Resource)
	if err != nil {
		return nil //nolint:nilerr // there is no resource with from; a missing one is the search's to report
	}
	schema, err := r.Schema(ctx, resource)
	if err != nil {
		return err
	}
	for _, e := range []spec.Expr{w.Until, w.FailWhen} {
		if err := checkReads(schema, e); err != nil {
			return fmt.Errorf("in `%s`: %s: %w", e, resource.Kind, err)
		}
	}
	return nil
}

func checkReads(schema *cluster.Schema, e spec.Expr) error {
	if !e.IsSet() {
		return nil
	}
	for _, read := range e.Reads {
		if read.Path[0] == "object" && !read.Optional {
			if err := schema.Check(read.Path[1:]); err != nil {
				return err
			}
		}
	}
	return nil
}
