package spec

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A Task is one step to carry out now, with its templates filled in.
type Task struct {
	// Key is the same whenever the same run comes to this step.
	Key, Name, Kind string
	// Action is what the kind's New returned, decoded; nil if Skipped or Err.
	Action  any
	Skipped bool
	// Err says why the step could not be made ready. It holds Errors.
	Err error

	Timeout     time.Duration // 0 if no step around it sets one
	Warn        bool
	Allow, Deny []string
	// Gives is set if later steps can read its outputs, and Needs holds the keys
	// of the earlier steps whose outputs it depends on.
	Gives bool
	Needs []string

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
	// Inspect sees every evaluation.
	Inspect func(e *eval.Expr, values map[string]any, result any) error
	// Secrets is told the value of each secret parameter.
	Secrets *journal.Secrets

	// preview passes over whatever depends on a cluster or on the run.
	preview bool
	visited int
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
	outputs, _, err := w.runbook(inv.Runbook, inv.Params, Task{})
	return outputs, err
}

// runbook also returns the keys of the steps that the outputs may depend on.
func (w *Walker) runbook(r *Runbook, params map[string]any, inherited Task) (map[string]any, []string, error) {
	vars := map[string]any{}
	f := &frame{Walker: w, runbook: r, sources: map[string][]string{}, inherited: inherited, scope: eval.Scope{
		Inspect: w.Inspect,
		Values: map[string]any{
			"params": r.shape().visible(params, func(_ *Param, value any) { w.Secrets.Add(value) }),
			"vars":   vars, "steps": map[string]any{},
			"run": map[string]any{"id": w.RunID, "startedAt": w.StartedAt.UTC().Format(time.RFC3339)},
		},
	}}
	if w.preview {
		f.scope.Values["run"] = map[string]any{"id": "preview", "startedAt": time.Unix(0, 0).UTC().Format(time.RFC3339)}
	}
	if err := f.named(r.vars, vars); err != nil {
		return nil, nil, err
	}
	if err := f.steps(r.Steps, inherited.Key); err != nil || w.preview {
		return nil, nil, err
	}
	outputs := map[string]any{}
	needs := slices.Concat(append(slices.Collect(maps.Values(f.sources)), inherited.Needs)...)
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
	d.faults, d.scope = &faults, new(f.scope)
	decode(d)
	return faults.orNil()
}

// named evaluates a map's values in order.
func (f *frame) named(node *yaml.Node, into map[string]any) error {
	return f.with(func(d decoder) {
		for _, pair := range d.pairs(node, "") {
			if value, _ := d.dynamic(pair[1], true); value != nil {
				into[pair[0].Value] = value
			}
		}
	})
}

func join(key string, n int) string {
	if key == "" {
		return strconv.Itoa(n)
	}
	return key + "." + strconv.Itoa(n)
}

func (f *frame) steps(steps []*Step, key string) error {
	for i, s := range steps {
		if f.preview && (len(s.reads) > 0 || s.usesRun) {
			continue
		}
		if err := f.step(s, join(key, i+1)); err != nil {
			return err
		}
	}
	return nil
}

// prepare evaluates all of a step that comes before its loop.
func (f *frame) prepare(s *Step, key string) (task Task, settings stepSettings, rounds []any) {
	task = f.inherited
	task.Key, task.Kind, task.Gives = key, s.Kind, s.ID != ""
	for id, keys := range f.sources {
		if slices.Contains(s.reads, id) || slices.Contains(s.reads, eval.Wildcard) {
			task.Needs = slices.Concat(task.Needs, keys)
		}
	}
	task.Err = f.with(func(d decoder) {
		if when := s.layout.When; when != nil {
			holds, _ := d.result(when)(d.bare(when, "when").Holds(f.scope))
			if task.Skipped = holds == false; holds != true {
				return
			}
		}
		if d.decode(s.settings, &settings, "a step"); s.layout.ForEach != nil {
			rounds = d.rounds(s)
			task.Skipped = len(rounds) == 0 && len(*d.faults) == 0
		}
	})
	if settings.Timeout != nil {
		task.Timeout = *settings.Timeout
	}
	task.Warn = settings.OnFailure == "warn" || task.Warn && settings.OnFailure == ""
	task.Allow = append(except(task.Allow, settings.Deny), settings.Allow...)
	task.Deny = append(except(task.Deny, settings.Allow), settings.Deny...)
	return task, settings, rounds
}

func except(list, dropped []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(dropped, s) })
}

func (f *frame) step(s *Step, key string) error {
	task, settings, rounds := f.prepare(s, key)
	// A warning is absorbed by the step that asked for it.
	absorb := func(err error) error {
		if errors.Is(err, ErrWarned) && settings.OnFailure == "warn" {
			return nil
		}
		return err
	}
	if s.layout.ForEach == nil || task.Skipped || task.Err != nil {
		return absorb(f.body(s, task))
	}
	for i, item := range rounds {
		round := *f
		round.scope, round.sources, task.Key = f.scope.With(s.itemName(), item), maps.Clone(f.sources), join(key, i+1)
		if err := absorb(round.body(s, task)); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) rounds(s *Step) []any {
	over := s.layout.ForEach
	var value any
	if over.Kind == yaml.SequenceNode {
		value, _ = d.dynamic(over, true)
	} else {
		value, _ = d.result(over)(d.bare(over, "forEach").Eval(*d.scope))
	}
	items, isList := value.([]any)
	if fields, isMap := value.(map[string]any); isMap {
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			items = append(items, map[string]any{"key": key, "value": fields[key]})
		}
	} else if !isList && value != nil {
		d.failf(over, "forEach must be a list or a map, but this is %s", eval.Describe(value))
	}
	if len(items) > MaxRounds {
		d.failf(over, "forEach has %d elements, more than the limit of %d; give one step many targets instead", len(items), MaxRounds)
		return nil
	}
	if s.layout.Batch == nil {
		return items
	}
	var size Batch
	d.decode(s.layout.Batch, &size, "batch")
	var batches []any
	for batch := range slices.Chunk(items, size.Of(len(items))) {
		batches = append(batches, batch)
	}
	return batches
}

// body carries a step out once.
func (f *frame) body(s *Step, task Task) error {
	if f.visited++; f.visited > MaxRounds {
		return Errors{f.runbook.source.errorAt(s.layout.Name, "the run comes to more than the limit of %d steps; give one step many targets instead", MaxRounds)}
	}
	if task.Name = s.Name; s.layout.ForEach == nil || !task.Skipped && task.Err == nil {
		err := f.with(func(d decoder) { d.decode(s.layout.Name, &task.Name, "name") })
		if task.Err == nil && !task.Skipped {
			task.Err = err
		}
	}
	var params map[string]any
	if !task.Skipped && task.Err == nil {
		task.Err = f.with(func(d decoder) { params = d.fill(s, &task) })
	}
	var outputs map[string]any
	var err error
	needs := []string{task.Key}
	switch {
	case task.Skipped || task.Err != nil || s.kind != nil:
		outputs, err = f.Visit(&task)
	case s.used != nil:
		outputs, needs, err = f.Walker.runbook(s.used, params, task)
	default:
		around := f.inherited
		f.inherited = task
		err = f.steps(s.Steps, task.Key)
		f.inherited = around
	}
	if s.ID != "" {
		steps := maps.Clone(f.scope.Values["steps"].(map[string]any))
		if f.sources[s.ID] = needs; outputs != nil {
			steps[s.ID] = outputs
		}
		f.scope = f.scope.With("steps", steps)
	}
	return err
}

// fill decodes a step's kind into the task, or returns what it passes to `use`.
func (d decoder) fill(s *Step, task *Task) map[string]any {
	if s.kind != nil {
		task.Action, task.guards = s.kind.New(), s.kind.Guards
		if d.decode(s.body, task.Action, s.Kind) == absent {
			d.failf(s.body, "%s came out nil; give it its fields", s.Kind)
		}
	}
	if s.used == nil {
		return nil
	}
	given := map[string]any{}
	if with := s.layout.With; with != nil {
		given, _ = d.values(with, s.used.shape(), "")
	}
	return s.used.shape().complete(given, func(p *Param) {
		d.failf(s.layout.Name, "%s needs the parameter %s, which came out nil", s.Use, p.Name)
	}).(map[string]any)
}
