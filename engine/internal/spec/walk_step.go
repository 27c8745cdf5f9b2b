package spec

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// prepare evaluates all of a step that comes before its loop.
func (f *frame) prepare(s *Step, key string) (task Task, settings stepSettings, rounds []any) {
	task = f.inherited
	task.Key, task.Kind, task.Gives, task.Written = key, s.Kind, s.ID != "", true
	task.ReadOnly, task.Repeatable = s.layout.ReadOnly, s.layout.Repeatable
	task.Irreversible = task.Irreversible || s.Irreversible
	for _, id := range s.reads {
		task.Needs = union(task.Needs, f.sources[id])
		if id == eval.Wildcard {
			task.Needs = union(append(slices.Collect(maps.Values(f.sources)), task.Needs)...)
		}
	}
	if s.inherits {
		task.Needs = union(task.Needs, f.declared.by)
	}
	task.Skipped, task.Err = f.admit(s)
	if !task.Skipped && task.Err == nil {
		task.Err = f.with(func(d decoder) {
			d.decode(s.settings, &settings, "a step")
			d.pace(s, &task)
			if s.layout.ForEach != nil {
				rounds = d.rounds(s)
				task.Skipped = len(rounds) == 0 && len(*d.faults) == 0
			}
		})
	}
	if settings.Timeout != nil {
		task.Timeout = *settings.Timeout
	}
	task.Warn = settings.OnFailure == "warn" || task.Warn && settings.OnFailure == ""
	task.Allow = append(except(task.Allow, settings.Deny), settings.Allow...)
	task.Deny = append(except(task.Deny, settings.Allow), settings.Deny...)
	return task, settings, rounds
}

// admit evaluates when and, unless the step loops, its vars. Those come first
// only if when reads them, so that a step which is skipped cannot fail in them.
func (f *frame) admit(s *Step) (skipped bool, err error) {
	before, after := (*yaml.Node)(nil), s.layout.Vars
	switch {
	case s.layout.ForEach != nil:
		after = nil
	case s.whenReadsVars:
		before, after = after, nil
	}
	if err := f.enterVars(before); err != nil {
		return false, err
	}
	if when := s.layout.When; when != nil {
		err = f.with(func(d decoder) {
			holds, _ := d.result(when)(d.bare(when, "when").Holds(*d.scope))
			skipped = holds == false
		})
	}
	if skipped || err != nil {
		return skipped, err
	}
	return false, f.enterVars(after)
}

func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

func except(list, dropped []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(dropped, s) })
}

func (f *frame) step(s *Step, key string) error {
	if s.layout.Vars != nil {
		outer := f.scope.Values["vars"]
		defer func() { f.scope = f.scope.With("vars", outer) }()
	}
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
	task.Loops = append(slices.Clip(task.Loops), key)
	for i, item := range rounds {
		round := *f
		round.scope, round.sources, task.Key = f.scope.With(s.itemName(), item), maps.Clone(f.sources), join(key, i+1)
		task.Midway = f.inherited.Midway || 0 < i && i < len(rounds)-1
		task.Err = round.enterVars(s.layout.Vars)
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
		value, _ = d.dynamic(over, asTyped)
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
	if f.scope.Budget.IsSpent() && task.Err != nil {
		return task.Err // no later step could be made ready either
	}
	f.visited++
	if f.visited > MaxRounds {
		return Errors{f.runbook.source.errorAt(s.layout.Name, "the run comes to more than the limit of %d steps; give one step many targets instead", MaxRounds)}
	}
	task.Name = s.Name
	if s.Undo != nil {
		task.UndoneBy = cmp.Or(task.UndoneBy, task.Key)
	}
	if s.layout.ForEach == nil || !task.Skipped && task.Err == nil {
		err := f.with(func(d decoder) { d.prose(s.layout.Name, &task.Name, "name") })
		if task.Err == nil && !task.Skipped {
			task.Err = err
		}
	}
	var params map[string]any
	if !task.Skipped && task.Err == nil {
		task.Err = f.with(func(d decoder) { params = d.fill(s, &task) })
	}
	if heir, is := task.Action.(Heir); is && heir.Inherits(f.declared.rules) {
		task.Needs = union(task.Needs, f.declared.by)
	}
	var outputs map[string]any
	var err error
	needs := []string{task.Key}
	switch {
	case task.Skipped || task.Err != nil || s.kind != nil:
		task.Irreversible = task.Irreversible || s.isFinal() // a rehearsal may get no further into it
		outputs, err = f.Visit(&task)
	case s.used != nil:
		outputs, needs, err = f.Walker.runbook(s.used, params, task)
	default:
		err = f.group(s, task)
	}
	if s.ID != "" {
		steps := maps.Clone(f.scope.Values["steps"].(map[string]any))
		f.sources[s.ID] = needs
		if outputs != nil {
			steps[s.ID] = outputs
		}
		f.scope = f.scope.With("steps", steps)
	}
	if err = cmp.Or(err, f.keepUndo(s, task)); err != nil {
		return err
	}
	if err := f.declare(s, task); err != nil || !s.Checkpoint || task.Skipped {
		return err
	}
	return f.Keeper.Checkpoint(&task)
}

// group carries out the steps of a group, with what the group gives them.
func (f *frame) group(s *Step, task Task) error {
	inherited, sights := f.inherited, f.sights
	defer func() { f.inherited, f.sights = inherited, sights }()
	f.inherited, f.sights = task, sights.with(s.layout.Target, sight{scope: f.sight()})
	if s.Temporary != nil {
		return f.underMeasures(s, task)
	}
	return f.steps(s.Steps, task.Key)
}

// fill decodes a step's kind into the task, or returns what it passes to `use`.
func (d decoder) fill(s *Step, task *Task) map[string]any {
	if s.kind != nil {
		task.Action, task.Role, task.guards = s.kind.New(), s.kind.Role, s.kind.Guards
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
