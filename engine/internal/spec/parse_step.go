package spec

import (
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/text"
)

// steps reads a list of steps, and returns what is in sight after the last.
func (in *loading) steps(d decoder, key string, list *yaml.Node, r *Runbook) ([]*Step, eval.Names) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		d.failf(list, `%s must be a list of one or more steps, each starting with "- name:"`, key)
		return nil, d.names
	}
	var steps []*Step
	for _, node := range list.Content {
		if r.size > MaxSteps {
			break // reported for the whole file
		}
		if node.Kind != yaml.MappingNode {
			d.failf(node, "a step must be a map with a name and a kind, not %s", describe(node))
			continue
		}
		var s *Step
		s, d.names = in.step(d, node, r)
		steps = append(steps, s)
	}
	return steps, d.names
}

// split sorts a step's keys into its layout, its settings and its kind.
func (in *loading) split(d decoder, written draft) *Step {
	node, sound := written.node, written.sound
	layout := &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Column: node.Column}
	s := &Step{settings: new(*layout)}
	var chosen *yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		kind := in.kind(key)
		if kind != nil || key == "steps" || key == "use" {
			if chosen != nil {
				d.failf(pair[0], "the step has both %s and %s; a step does one thing, so make it two", chosen.Value, key)
				continue
			}
			chosen = pair[0]
		}
		switch {
		case kind != nil:
			s.Kind, s.kind, s.body = key, kind, pair[1]
		case key != "with" && (isNull(pair[1]) || key == "use" && pair[1].Kind == yaml.ScalarNode && pair[1].Value == ""):
			sound = false
			d.failf(pair[0], "%s has no value; fill it in or remove it", key)
		case slices.Contains(keysOfType[stepLayout](), key):
			layout.Content = append(layout.Content, pair...)
		default:
			s.settings.Content = append(s.settings.Content, pair...)
		}
	}
	if chosen == nil && sound {
		d.failf(node, "the step does nothing; give it steps, use, or one of %s", strings.Join(in.kindNames(), ", "))
	}
	if name, _ := lookup(layout, "name"); name == nil && !sound {
		layout.Content = append(layout.Content, nodeOf("name", node), nodeOf("", node))
	}
	d.literal(layout, &s.layout, "a step")
	return s
}

// step reads one step, and returns what is in sight after it.
func (in *loading) step(d decoder, node *yaml.Node, r *Runbook) (*Step, eval.Names) {
	written := in.mend(d, node)
	s, outer := in.split(d, written), d.names
	node, s.ID, s.Use = written.node, s.layout.ID, s.layout.Use
	r.size++
	d.code.compiled = nil
	d.names = in.header(d, node, s)
	outputs := eval.Type{} // of anything, after a fault
	switch {
	case s.kind != nil:
		s.checkKind(d)
		outputs = eval.Record(s.kind.Outputs)
	case s.Use != "":
		in.used(d, node, s)
		if s.used != nil {
			outputs, s.Steps, r.size = eval.Record(s.used.outputTypes), s.used.Steps, r.size+s.used.size
		}
	}
	if key, _ := lookup(node, "with"); key != nil && s.Use == "" && (written.sound || s.kind != nil) {
		d.failf(key, "with gives parameters to use, which this step lacks")
	}
	s.noteReads(d.code.compiled)
	s.checkUndoing(d, node)
	inside := in.enterTarget(d, node, s)
	inside.names = in.measures(inside, s, r)
	if s.layout.Steps != nil {
		s.Steps, inside.names = in.steps(inside.within(s), "steps", s.layout.Steps, r)
		if s.layout.ForEach == nil {
			outer = outer.With("steps", inside.names["steps"])
		}
	}
	in.undo(inside, s, r, outputs)
	after := in.identify(d, node, s, outer, outputs)
	d.names, d.code.compiled = d.names.With("steps", after["steps"]), nil
	s.checkInheritance(d, node)
	s.noteReads(d.code.compiled)
	return s, after
}

// header checks all that comes before a step's body, and returns what the body sees.
func (in *loading) header(d decoder, node *yaml.Node, s *Step) eval.Names {
	loops := s.layout.ForEach != nil
	if !loops {
		d.names = d.declareVars(s.layout.Vars)
	}
	if when := s.layout.When; when != nil {
		s.When = when.Value
		s.whenReadsVars = readsVarOf(d.bare(when, "when", eval.Bool), s.layout.Vars)
	}
	d.decode(s.settings, &stepSettings{}, "a step")
	d.names = in.loop(d, node, s)
	if loops {
		d.names = d.declareVars(s.layout.Vars)
	}
	if name := s.layout.Name; name != nil {
		s.Name = name.Value
		d.prose(name, new(string), "name")
	}
	return d.names
}

func (s *Step) checkKind(d decoder) {
	s.body = d.withTarget(s.kind, s.body)
	if d.decode(s.body, s.kind.New(), s.Kind) == absent {
		d.record(&yaml.Node{Kind: yaml.MappingNode, Line: s.body.Line, Column: s.body.Column}, reflect.ValueOf(s.kind.New()).Elem(), s.Kind)
	}
}

// noteReads records what the step's expressions depend on.
func (s *Step) noteReads(exprs []*eval.Expr) {
	for _, e := range exprs {
		s.inherits = s.inherits || e.Inherits
		s.usesRun = s.usesRun || e.Uses("run")
		for _, read := range e.Reads {
			if read.Path[0] == "steps" {
				s.reads = append(s.reads, memberOf(read))
			}
		}
	}
}

// identify puts a step's outputs in sight under its id.
func (in *loading) identify(d decoder, node *yaml.Node, s *Step, names eval.Names, outputs eval.Type) eval.Names {
	_, id := lookup(node, "id")
	if s.ID == "" {
		return names
	}
	d.identifier(id, "the id")
	if _, taken := names["steps"].Fields[s.ID]; taken {
		d.failf(id, "an earlier step has the id %q too; choose another", s.ID)
	}
	if len(names["steps"].Fields) == MaxNames {
		d.failf(id, "there are more ids than the limit of %d; keep those that later steps read", MaxNames)
		return names
	}
	if s.layout.ForEach != nil || s.layout.Steps != nil {
		outputs = eval.Record(nil)
	}
	return names.With("steps", eval.Record(names["steps"].Fields.With(s.ID, outputs)))
}

// loop checks forEach, and returns what is in sight within a round.
func (in *loading) loop(d decoder, node *yaml.Node, s *Step) eval.Names {
	over := s.layout.ForEach
	if over == nil {
		for _, name := range []string{"as", "batch"} {
			if key, _ := lookup(node, name); key != nil {
				d.failf(key, "%s here belongs to forEach, which this step lacks; add forEach, or move it under the kind", name)
			}
		}
		return d.names
	}
	var item eval.Type
	s.ForEach = over.Value
	if over.Kind == yaml.SequenceNode {
		d.dynamic(over, asTyped)
		s.ForEach = text.Count(len(over.Content), "element")
	} else if e := d.bare(over, "forEach", eval.List, eval.Map); e != nil && e.Type.Kind == eval.List {
		item = e.Type.Element()
	} else if e != nil && e.Type.Kind == eval.Map {
		item = eval.Record(eval.Names{"key": {Kind: eval.String}, "value": e.Type.Element()})
	}
	if s.layout.Batch != nil {
		d.decode(s.layout.Batch, &Batch{}, "batch")
		item = eval.ListOf(item)
	}
	if _, as := lookup(node, "as"); as != nil {
		d.identifier(as, "the name")
		if slices.Contains(reserved, as.Value) {
			d.failf(as, "the name %q is taken by the format; choose another", as.Value)
		}
	}
	return d.names.With(s.itemName(), item)
}

func (s *Step) itemName() string {
	if s.layout.As == "" {
		return "item"
	}
	return s.layout.As
}

func (in *loading) used(d decoder, node *yaml.Node, s *Step) {
	_, use := lookup(node, "use")
	var err error
	if s.used, err = in.use(s.Use); err != nil {
		d.failf(use, "cannot use %q: %v", s.Use, err)
	}
	if s.used == nil {
		return
	}
	given, faults := map[string]any{}, len(in.faults)
	if with := s.layout.With; with != nil && d.pairs(with, "with") != nil {
		given, _ = d.values(with, s.used.shape(), "")
	}
	for _, p := range s.used.Params {
		if _, has := given[p.Name]; p.Required && !has && len(in.faults) == faults {
			d.failf(use, "%s needs the parameter %s; give it under with", s.Use, p.Name)
		}
	}
}
