package step

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// Assert checks an expression once.
type Assert struct {
	Target
	That    spec.Expr    `json:"that" sees:"objects" doc:"Must hold. With a target, it sees objects."`
	Each    spec.Expr    `json:"each" sees:"object" doc:"Must hold for every object of the target."`
	Message spec.Message `json:"message" sees:"object objects" doc:"What to say if it does not hold: the cause, and what to do."`
}

// Check demands a check, and a target only where there is a part of one.
func (a *Assert) Check(given spec.Given) error {
	switch {
	case given("that", "each") == 0:
		return errors.New("there is nothing to check; give that, or a target with each")
	case given(pickers...)+given("resource", "namespace", "allNamespaces", "where", "each") > 0:
		return a.Target.Check(given)
	case a.That.IsSet() && a.That.Uses("objects"):
		return spec.Faultf("that", "that reads objects, but the step has no target; give resource and name, names, selector or all, or from")
	}
	return nil
}

// Validate checks the target, if there is one.
func (a *Assert) Validate() error {
	if a.Resource == "" && !a.isSet() {
		return nil
	}
	return a.Target.Validate()
}

// Run implements Action.
func (a *Assert) Run(ctx context.Context, r Runner) (_ Outputs, err error) {
	var objects []found
	if a.isSet() {
		if objects, err = a.find(ctx, r); err != nil {
			return nil, err
		}
	}
	all := plain(objects)
	if a.That.IsSet() {
		if err := a.check(r, a.That, []string{""}, []eval.Scope{a.That.Scope.With("objects", all)}); err != nil {
			return nil, err
		}
	}
	if !a.Each.IsSet() {
		return nil, nil
	}
	names, scopes := make([]string, len(objects)), make([]eval.Scope, len(objects))
	for i, object := range objects {
		names[i], scopes[i] = object.ref.String(), a.Each.Scope.With("objects", all).With("object", all[i])
	}
	return nil, a.check(r, a.Each, names, scopes)
}

func (a *Assert) check(r Runner, e spec.Expr, names []string, scopes []eval.Scope) error {
	var saw []Observation
	var faults []string
	for i, scope := range scopes {
		about := strings.TrimPrefix(names[i]+": ", ": ")
		holds, err := e.Holds(scope)
		if err != nil {
			return fmt.Errorf("%s%w", about, err)
		}
		seen := observe(names[i], e, scope)
		saw = append(saw, seen...)
		if !holds {
			faults = append(faults, about+strings.TrimPrefix(a.Message.In(scope)+"\n", "\n")+falsehood(e, seen))
		}
	}
	r.Asserted(Assertion{That: e.String(), Passed: faults == nil, Saw: saw})
	if faults != nil {
		return unmet("%s", text.Fold(faults, "\n"))
	}
	return nil
}

func observe(of string, e spec.Expr, scope eval.Scope) []Observation {
	var saw []Observation
	for _, seen := range e.Saw(scope) {
		saw = append(saw, Observation{Of: of, Name: seen.Name, Value: eval.Describe(seen.Value)})
	}
	return saw
}

// falsehood says that an expression is false, with the values that it saw.
func falsehood(e spec.Expr, saw []Observation) string {
	var values []string
	for _, o := range saw {
		values = append(values, o.Name+" = "+o.Value)
	}
	return strings.TrimSuffix(fmt.Sprintf("`%s` is false, with %s", e, strings.Join(values, ", ")), ", with ")
}
