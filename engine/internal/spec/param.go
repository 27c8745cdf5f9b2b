package spec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/text"
)

// A Param is one parameter, or one part of its shape.
type Param struct {
	Name string
	Shape
	Description string     `json:"description" doc:"What it is for."`
	Required    bool       `json:"required" doc:"Whether it must be given."`
	Secret      bool       `json:"secret" doc:"Keeps its value out of every output."`
	DefaultNode *yaml.Node `json:"default" doc:"Its value when it is not given; otherwise that is nil."`
	Default     any
}

// A Shape is what values a parameter can have.
type Shape struct {
	Type     string            `json:"type" enum:"string,int,bool,duration,list,map,labels,taint,toleration" required:"true" doc:"What sort of value it is."`
	EnumNode *yaml.Node        `json:"enum" doc:"The only values that it may have."`
	Items    *Param            `json:"items" doc:"The shape of a list's elements or a map's values."`
	Fields   map[string]*Param `json:"fields" doc:"The only keys that a map may have, each with its shape."`
	Enum     []any
}

// scalarTypes gives the Go type through which each such parameter is read.
var scalarTypes = map[string]reflect.Type{
	"string":     reflect.TypeFor[string](),
	"int":        reflect.TypeFor[int64](),
	"bool":       reflect.TypeFor[bool](),
	"duration":   reflect.TypeFor[time.Duration](),
	"labels":     reflect.TypeFor[placement.Labels](),
	"taint":      reflect.TypeFor[placement.Taint](),
	"toleration": reflect.TypeFor[placement.Toleration](),
}

// Parse reads the short form, which is the type alone.
func (p *Param) Parse(name string) error {
	if types := append(slices.Sorted(maps.Keys(scalarTypes)), "list", "map"); !slices.Contains(types, name) {
		return fmt.Errorf("unknown type %q; %s", name, text.Suggest(name, types))
	}
	p.Type = name
	return nil
}

// Validate checks that the parts of the declaration fit together.
func (p *Param) Validate() error {
	switch {
	case p.Items != nil && p.Type != "list" && p.Type != "map":
		return Faultf("items", "items is for a list or a map, not for type %s", p.Type)
	case p.Fields != nil && p.Type != "map":
		return Faultf("fields", "fields is for a map, not for type %s; for a list of maps, put it under items", p.Type)
	case p.Required && p.DefaultNode != nil:
		return Faultf("default", "a required parameter has no use for a default; drop one of them")
	}
	return nil
}

// String gives "list of taint".
func (s Shape) String() string {
	if s.Items != nil {
		return s.Type + " of " + s.Items.String()
	}
	return s.Type
}

func (s Shape) evalType() eval.Type {
	switch s.Type {
	case "string", "taint":
		return eval.Type{Kind: eval.String}
	case "int":
		return eval.Type{Kind: eval.Int}
	case "bool":
		return eval.Type{Kind: eval.Bool}
	case "duration":
		return eval.Type{Kind: eval.Duration}
	case "":
		return eval.Type{}
	}
	t := eval.Type{Kind: eval.Map}
	if s.Type == "list" {
		t.Kind = eval.List
	}
	if s.Items != nil {
		t.Elem = new(s.Items.evalType())
	}
	if s.Fields != nil {
		t.Fields = eval.Names{}
		for name, p := range s.Fields {
			t.Fields[name] = p.evalType()
		}
	}
	return t
}

// part returns the shape of one of a map's values or a list's elements.
func (s Shape) part(key string) *Param {
	switch {
	case s.Fields[key] != nil:
		return s.Fields[key]
	case s.Items != nil:
		return s.Items
	}
	return &Param{}
}

// finish reads the values inside a declaration, which depend on its shape.
func (d decoder) finish(p *Param, name string) {
	if p == nil {
		return
	}
	d.data, p.Name = true, name
	d.finish(p.Items, name)
	for key, inner := range p.Fields {
		d.finish(inner, name+"."+key)
	}
	if p.EnumNode != nil {
		options, _ := d.value(p.EnumNode, &Param{Shape: Shape{Type: "list", Items: &Param{Shape: Shape{Type: p.element().Type}}}}, "enum")
		p.Enum, _ = options.([]any)
	}
	if p.DefaultNode != nil {
		p.Default, _ = d.value(p.DefaultNode, p, "the default of "+name)
	}
}

// element is what an enum applies to: a list's elements, or the value itself.
func (p *Param) element() *Param {
	if p.Type == "list" {
		return p.part("")
	}
	return p
}

// complete returns value with its defaults, and reports each required part that
// is missing.
func (p *Param) complete(value any, missing func(*Param)) any {
	if value == nil {
		value = p.Default
		if p.Required {
			missing(p)
		}
	}
	if p.Type == "" {
		return value
	}
	switch given := value.(type) {
	case []any:
		list := make([]any, len(given))
		for i, entry := range given {
			list[i] = p.part("").complete(entry, missing)
		}
		return list
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			if p.Fields[key] == nil {
				fields[key] = p.part(key).complete(given[key], missing)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(p.Fields)) {
			fields[key] = p.Fields[key].complete(given[key], missing)
		}
		maps.DeleteFunc(fields, func(_ string, v any) bool { return v == nil })
		return fields
	}
	return value
}

// visible returns a complete value as expressions see it, and passes each
// secret part of it to secret.
func (p *Param) visible(value any, secret func(*Param, any)) any {
	if p.Secret {
		secret(p, value)
	}
	if p.Type == "" {
		return value
	}
	switch given := value.(type) {
	case string:
		if duration, err := time.ParseDuration(given); err == nil && p.Type == "duration" {
			return duration
		}
	case []any:
		list := make([]any, len(given))
		for i, entry := range given {
			list[i] = p.part("").visible(entry, secret)
		}
		return list
	case map[string]any:
		fields := make(map[string]any, len(given))
		for key, entry := range given {
			fields[key] = p.part(key).visible(entry, secret)
		}
		return fields
	}
	return value
}

func (p *Param) holdsSecret() bool {
	return p != nil && (p.Secret || p.Items.holdsSecret() || slices.ContainsFunc(slices.Collect(maps.Values(p.Fields)), (*Param).holdsSecret))
}
