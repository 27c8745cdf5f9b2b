package spec

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A Task is one step to carry out now, with its templates filled in.
type Task struct {
	// Key is the same whenever the same run comes to this step.
	Key, Name, Kind string
	Role            Role
	// Action is what the kind's New returned, decoded; nil if Skipped or Err.
	Action  any
	Skipped bool
	// Err says why the step could not be made ready. It holds Errors.
	Err error

	Timeout     time.Duration // 0 if no step around it sets one
	Warn        bool
	Allow, Deny []string
	// ReadOnly and Repeatable are what the runbook says of an action.
	ReadOnly, Repeatable bool
	// Irreversible is set if it, or a group around it, is a point of no return. UndoneBy is
	// the key of the one that has an undo, or "".
	Irreversible bool
	UndoneBy     string
	// Midway is set in a loop's rounds, other than the first and the last.
	Midway bool
	// Loops holds the keys of the loops around it, the outermost first.
	Loops []string
	// Every and Tolerate are set on a guard.
	Every, Tolerate time.Duration
	// Gives is set if later steps can read its outputs, and Needs holds the keys
	// of the earlier steps whose outputs it depends on.
	Gives bool
	Needs []string
	// Written is set if a runbook has the step, and not if the engine has made it up.
	Written bool

	guards bool
}

// ErrWarned is what Visit returns for a task that failed under Warn.
var ErrWarned = errors.New("the step failed, and the run goes on")

// A Walker takes an invocation's steps in order.
type Walker struct {
	RunID     string
	StartedAt time.Time
	// Visit carries one task out and returns its outputs. An error ends the walk.
	Visit func(*Task) (map[string]any, error)
	// Keeper is told of all that is no task. It may be nil.
	Keeper Keeper
	// Inspect sees every evaluation.
	Inspect func(e *eval.Expr, values map[string]any, result any) error
	// Secrets is told the value of each secret parameter.
	Secrets *journal.Secrets

	// preview passes over whatever depends on a cluster or on the run.
	preview  bool
	visited  int
	budget   eval.Budget
	declared declared
}

// A frame is one runbook, or one round of a loop, in progress.
type frame struct {
	*Walker
	runbook *Runbook
	scope   eval.Scope
	// sources holds, by id, the keys of the steps that its outputs come from.
	sources map[string][]string
	// inherited holds what the steps around these give them.
	inherited Task
	sights    sights
}

// Conceal tells secrets of the invocation's secret values.
func (inv *Invocation) Conceal(secrets *journal.Secrets) {
	inv.Runbook.shape().visible(inv.Params, func(p *Param, value any) { secrets.AddParam(p.Name, value) })
	for _, name := range inv.Runbook.Sensitive {
		secrets.Add(inv.Runbook.Sources[name])
	}
}

// Walk visits each step that is due, and returns the runbook's outputs.
func (inv *Invocation) Walk(w Walker) (map[string]any, error) {
	w.Keeper = cmp.Or[Keeper](w.Keeper, Heedless{})
	outputs, _, err := w.runbook(inv.Runbook, inv.Params, Task{})
	return outputs, err
}

// runbook also returns the keys of the steps that the outputs may depend on.
func (w *Walker) runbook(r *Runbook, params map[string]any, inherited Task) (map[string]any, []string, error) {
	f := &frame{Walker: w, runbook: r, sources: map[string][]string{}, inherited: inherited, scope: eval.Scope{
		Inspect: w.Inspect, Budget: &w.budget,
		Values: map[string]any{
			"params": r.shape().visible(params, func(_ *Param, value any) { w.Secrets.Add(value) }),
			"vars":   map[string]any{}, "steps": map[string]any{},
			"run": map[string]any{"id": w.RunID, "startedAt": w.StartedAt.UTC().Format(time.RFC3339)},
		},
	}}
	if w.preview {
		f.scope.Values["run"] = map[string]any{"id": "preview", "startedAt": time.Unix(0, 0).UTC().Format(time.RFC3339)}
	}
	if err := f.enterVars(r.vars); err != nil {
		return nil, nil, err
	}
	if err := f.guarded(func() error { return f.steps(r.Steps, inherited.Key) }); err != nil || w.preview {
		return nil, nil, err
	}
	outputs := map[string]any{}
	needs := union(append(slices.Collect(maps.Values(f.sources)), inherited.Needs)...)
	if err := f.named(r.outputs, outputs); err != nil {
		_, err = w.Visit(&Task{Key: join(inherited.Key, len(r.Steps)+1), Name: "Work out the outputs", Err: err, Needs: needs, Warn: inherited.Warn})
		return nil, needs, err
	}
	return outputs, needs, nil
}

// with runs decode on a decoder that evaluates, and returns its faults.
func (f *frame) with(decode func(d decoder)) error {
	var faults Errors
	d := f.runbook.source
	d.faults, d.scope, d.room, d.sights = &faults, f.sight(), new(eval.MaxSize), f.sights
	decode(d)
	return faults.orNil()
}

// sight returns what expressions see now.
func (f *frame) sight() *eval.Scope {
	scope := f.scope
	scope.Inheritance = f.declared.rules
	return &scope
}

func join(key string, n int) string { return joinPart(key, strconv.Itoa(n)) }

func joinPart(key, part string) string { return strings.TrimPrefix(key+"."+part, ".") }

func (f *frame) steps(steps []*Step, key string) error {
	for i, s := range steps {
		if f.preview && (len(s.reads) > 0 || s.usesRun || s.inherits) {
			f.visited++
			continue
		}
		if err := f.step(s, join(key, i+1)); err != nil {
			return err
		}
	}
	return nil
}
