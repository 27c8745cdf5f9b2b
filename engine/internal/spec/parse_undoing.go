package spec

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
)

// surroundings are what the steps around a step say about undoing it.
type surroundings struct {
	// part is the innermost of temporary and undo that it is in, or "".
	part string
	// undone is set inside a group that has undo, and final inside one that is irreversible.
	undone, final bool
}

// within returns the decoder for a group's own steps.
func (d decoder) within(group *Step) decoder {
	d.around.undone = d.around.undone || group.layout.Undo != nil
	d.around.final = d.around.final || group.layout.Irreversible
	return d
}

// measures reads a group's temporary steps, and returns what is in sight after them.
func (in *loading) measures(d decoder, s *Step, r *Runbook) (names eval.Names) {
	if s.layout.Temporary == nil {
		return d.names
	}
	d.around = surroundings{part: journal.TemporaryPart}
	s.Temporary, names = in.steps(d, "temporary", s.layout.Temporary, r)
	return names
}

// undo reads the steps that undo a step. They see its outputs, and nothing later sees theirs.
func (in *loading) undo(d decoder, s *Step, r *Runbook, outputs eval.Type) {
	list := s.layout.Undo
	if list == nil {
		return
	}
	s.Undo = []*Step{}
	if list.Kind == yaml.SequenceNode && len(list.Content) == 0 {
		return
	}
	if s.ID != "" && s.layout.Steps == nil {
		d.names = d.names.With("steps", eval.Record(d.names["steps"].Fields.With(s.ID, outputs)))
	}
	d.around = surroundings{part: journal.UndoPart}
	steps, _ := in.steps(d, "undo", list, r)
	s.Undo = append(s.Undo, steps...)
}

// checkUndoing refuses a step that does not say how it is undone, or contradicts itself in that.
func (s *Step) checkUndoing(d decoder, node *yaml.Node) {
	l, around := s.layout, d.around
	s.Irreversible, s.Checkpoint, s.ReadOnly, s.Repeatable = l.Irreversible, l.Checkpoint, l.ReadOnly, l.Repeatable
	hasUndo, isAction := l.Undo != nil, s.kind != nil && s.kind.Role == Runs
	settled := hasUndo || l.Irreversible || l.ReadOnly || around.undone || around.final || around.part == journal.UndoPart
	rules := []struct {
		broken     bool
		key, fault string
	}{
		{l.Temporary != nil && l.Steps == nil, "temporary", "temporary goes on a group; put what the measures are for under steps"},
		{l.ReadOnly && !isAction, "readOnly", "readOnly is only for an action: job, exec or http; remove it"},
		{l.Repeatable && !isAction, "repeatable", "repeatable is only for an action, since any other step can be repeated anyway; remove it"},
		{isAction && !settled, s.Kind, "a rollback cannot know what this " + s.Kind + " step changes; give the step undo, irreversible: true or readOnly: true"},
		{isAction && !l.ReadOnly && hasAny(s.body, "until"), s.Kind, "until repeats the action, so the step must be readOnly: true; split it into an action and a check"},
		{l.ReadOnly && l.Irreversible, "irreversible", "the step is both readOnly and irreversible; keep one"},
		{hasUndo && l.Irreversible, "irreversible", "the step has an undo, and is also irreversible; keep one"},
		{hasUndo && (l.ReadOnly || s.kind != nil && s.kind.Role == Checks), "undo", "the step changes nothing, so its undo would never run; put that on the step that makes the change"},
		{hasUndo && around.part == journal.UndoPart, "undo", "a step of an undo is never undone; remove its undo"},
		{hasUndo && around.undone, "undo", "a group around this step has an undo, which replaces this one; keep one of them"},
		{hasUndo && around.final, "undo", "a group around this step is irreversible, so this undo would never run; keep one of them"},
		{l.Irreversible && around.part != "", "irreversible", "a step under " + around.part + " cannot be a point of no return; move it, or remove irreversible"},
		{s.used != nil && around.part == journal.TemporaryPart && s.isFinal(), "use", s.Use + " has a point of no return, so it cannot be a temporary measure; move it"},
		{l.Checkpoint && around.part != "", "checkpoint", "a step under " + around.part + " cannot be a checkpoint; move it, or remove checkpoint"},
		{l.Irreversible && around.undone, "irreversible", "a group around this step has an undo, which would go past this point of no return; end the group before it"},
		{l.Checkpoint && around.undone, "checkpoint", "a group around this step has an undo, which cannot stop at this checkpoint; put checkpoint on that group"},
	}
	for _, rule := range rules {
		if key, _ := lookup(node, rule.key); rule.broken && key != nil {
			d.failf(key, "%s", rule.fault)
			return
		}
	}
}

// guardKinds are the kinds that a guard can have, and guardKeys its other keys.
var (
	guardKinds = []string{"assert", "http", "metric"}
	guardKeys  = []string{"name", "when", "vars", "timeout", "readOnly"}
)

// guards reads a file's guards, each as a step with a pace.
func (in *loading) guards(d decoder, list *yaml.Node, r *Runbook) (guards []*Step) {
	if list == nil || list.Tag == faultyTag {
		return nil
	}
	if list.Kind != yaml.SequenceNode {
		d.failf(list, `guards must be a list of checks, each starting with "- name:"`)
		return nil
	}
	for _, node := range list.Content[:min(len(list.Content), MaxGuards)] {
		if check, pace := in.splitGuard(d, node); check != nil {
			s, _ := in.step(d, check, r)
			s.pace = pace
			d.decode(pace, &guardSettings{}, "a guard")
			guards = append(guards, s)
		}
	}
	if len(list.Content) > MaxGuards {
		d.failf(list.Content[MaxGuards], "there are more guards than the limit of %d; join some in one query or expression", MaxGuards)
	}
	return guards
}

// splitGuard divides a guard's keys into its check and its pace. It returns nil after a fault.
func (in *loading) splitGuard(d decoder, node *yaml.Node) (check, pace *yaml.Node) {
	if node.Kind != yaml.MappingNode {
		d.failf(node, "a guard must be a map with a name and a check, not %s", describe(node))
		return nil, nil
	}
	check = &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Column: node.Column}
	pace = new(*check)
	paceKeys := keysOfType[guardSettings]()
	for pair := range slices.Chunk(node.Content, 2) {
		switch key := pair[0].Value; {
		case slices.Contains(paceKeys, key):
			pace.Content = append(pace.Content, pair...)
		case slices.Contains(guardKinds, key), slices.Contains(guardKeys, key):
			check.Content = append(check.Content, pair...)
		case in.kind(key) != nil, slices.Contains(stepKeys(), key):
			d.failf(pair[0], "a guard cannot have %s; it is one assert, metric or read-only http check", key)
			return nil, nil
		default:
			d.failf(pair[0], "unknown field %q in a guard; %s", key, advice(key, slices.Concat(guardKinds, guardKeys, paceKeys)))
			return nil, nil
		}
	}
	if !hasAny(check, guardKinds...) {
		d.failf(node, "the guard checks nothing; give it assert, metric or http")
		return nil, nil
	}
	if key, _ := lookup(check, "http"); key != nil && !hasAny(check, "readOnly") {
		d.failf(key, "a guard sends its request again and again, so it must say readOnly: true")
		return nil, nil
	}
	return check, pace
}
