package spec

import (
	"maps"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// The keys of a target, by what they say.
var (
	scopeKeys  = []string{"namespace", "allNamespaces"}
	pickerKeys = []string{"name", "names", "selector", "all", "from"}
	filterKeys = []string{"optional", "where", "workloads"}
	targetKeys = slices.Concat([]string{"resource"}, scopeKeys, pickerKeys, filterKeys)
)

// A sight is the names, at load, or the values, in a run, that a group has in
// sight. Its target is read with those, whatever the steps inside it hide.
type sight struct {
	names eval.Names
	scope *eval.Scope
}

// sights holds the sight of each value of the targets of the groups around a step.
type sights map[*yaml.Node]sight

func (s sights) with(target *yaml.Node, of sight) sights {
	if target == nil {
		return s
	}
	more := maps.Collect(maps.All(s))
	for _, node := range target.Content {
		more[node] = of
	}
	return more
}

// targetFields returns the fields of a target, as the kinds define them.
func (l Loader) targetFields() []field {
	var widest []field
	for _, kind := range l.Kinds {
		if fields := kind.targetFields(); len(fields) > len(widest) {
			widest = fields
		}
	}
	return widest
}

// targetFields returns nothing for a kind that takes no target.
func (k *Kind) targetFields() []field {
	if !slices.Contains(k.keys(), "resource") {
		return nil
	}
	fields := slices.Clone(fieldsOf(reflect.TypeOf(k.New()).Elem()))
	return slices.DeleteFunc(fields, func(f field) bool { return !slices.Contains(targetKeys, f.key) })
}

// enterTarget checks a group's target, and returns the decoder for its steps.
func (in *loading) enterTarget(d decoder, node *yaml.Node, s *Step) decoder {
	target := s.layout.Target
	switch key, _ := lookup(node, "target"); {
	case target == nil:
		return d
	case s.layout.Steps == nil:
		d.failf(key, "target is the default for a group of steps; put its fields under the kind instead")
		return d
	}
	fields, sound := in.targetFields(), &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range d.pairs(target, "target") {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == pair[0].Value })
		if i < 0 {
			d.failf(pair[0], "unknown field %q in target; %s", pair[0].Value, advice(pair[0].Value, keysOf(fields)))
			continue
		}
		d.field(pair[1], reflect.New(fields[i].Type).Elem(), fields[i])
		sound.Content = append(sound.Content, pair...)
	}
	d.target, d.sights = completed(sound, d.target, targetKeys), d.sights.with(target, sight{names: d.names})
	return d
}

// withTarget returns a step's body with what it takes from the default target.
func (d decoder) withTarget(kind *Kind, body *yaml.Node) *yaml.Node {
	if d.target == nil || body.Kind != yaml.MappingNode && !isNull(body) {
		return body
	}
	own := &yaml.Node{Kind: yaml.MappingNode, Line: body.Line, Column: body.Column, Content: body.Content}
	if !hasAny(own, "resource") && d.standsAlone(kind, own) {
		return own
	}
	return completed(own, d.target, keysOf(kind.targetFields()))
}

// standsAlone reports whether a body is whole as it is written: one that has from,
// one of a kind that only fits nodes, or a check that needs no objects.
func (d decoder) standsAlone(kind *Kind, body *yaml.Node) bool {
	d.faults, d.code = &Errors{}, newCode()
	d.decode(body, kind.New(), kind.Name)
	return len(*d.faults) == 0
}

// completed adds to own those of the keys of outer that do not contradict it.
// Objects that own picks, or picks among, are never narrowed or picked by outer.
func completed(own, outer *yaml.Node, keys []string) *yaml.Node {
	if outer == nil || hasAny(own, "from") {
		return own
	}
	var settled []string
	if hasAny(own, scopeKeys...) {
		settled = append(settled, scopeKeys...)
	}
	if hasAny(own, "resource") || hasAny(own, pickerKeys...) {
		settled = slices.Concat(settled, pickerKeys, filterKeys)
	}
	whole := *own
	whole.Content = slices.Clone(own.Content)
	for pair := range slices.Chunk(outer.Content, 2) {
		if key := pair[0].Value; slices.Contains(keys, key) && !slices.Contains(settled, key) && !hasAny(own, key) {
			whole.Content = append(whole.Content, pair...)
		}
	}
	return &whole
}

func hasAny(mapping *yaml.Node, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		key, _ := lookup(mapping, name)
		return key != nil
	})
}
