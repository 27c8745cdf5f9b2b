package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/text"
)

// A Kind is the outline of a value. The zero Kind allows anything.
type Kind string

// The kinds of value.
const (
	Any      Kind = ""
	Bool     Kind = "a bool"
	Int      Kind = "a number"
	String   Kind = "a string"
	Duration Kind = "a duration"
	List     Kind = "a list"
	Map      Kind = "a map"
)

// A Type is what is known of a value at load. Any value may also be nil.
type Type struct {
	Kind Kind
	// Elem is the type of a list's elements or a map's values.
	Elem *Type
	// Fields, if not nil, are all the keys that a map can have.
	Fields Names
}

// Names gives the type of each name that an expression can see.
type Names map[string]Type

// With returns n with one more name.
func (n Names) With(name string, t Type) Names {
	more := maps.Collect(maps.All(n))
	more[name] = t
	return more
}

func (n Names) has(name string) bool {
	_, has := n[name]
	return has
}

// Record returns the type of a map with just these keys.
func Record(fields Names) Type { return Type{Kind: Map, Fields: maps.Collect(maps.All(fields))} }

// ListOf returns the type of a list of elem.
func ListOf(elem Type) Type { return Type{Kind: List, Elem: &elem} }

// Element returns the type of a list's elements or a map's values.
func (t Type) Element() Type {
	if t.Elem == nil {
		return Type{}
	}
	return *t.Elem
}

// plain returns the type of the value as plain data, in which a duration is text.
func (t Type) plain() Type {
	if t.Kind == Duration {
		t.Kind = String
	}
	if t.Elem != nil {
		t.Elem = new(t.Elem.plain())
	}
	t.Fields = maps.Clone(t.Fields)
	for name, field := range t.Fields {
		t.Fields[name] = field.plain()
	}
	return t
}

// at returns the type at path, and fails for a key that a record lacks.
func (t Type) at(path []string) (Type, error) {
	for i, name := range path {
		if t.Fields == nil || name == Wildcard {
			t = t.Element()
			continue
		}
		field, known := t.Fields[name]
		if !known {
			return t, unknownName(path[:i], name, t.Fields)
		}
		t = field
	}
	return t, nil
}

func unknownName(parent []string, name string, known Names) error {
	suggestion := text.Suggest(name, slices.Sorted(maps.Keys(known)))
	switch in := strings.Join(parent, "."); in {
	case "":
		return fmt.Errorf("unknown name %q; %s", name, suggestion)
	case "params":
		return fmt.Errorf("unknown parameter %q; %s", name, suggestion)
	case "steps":
		return fmt.Errorf("no earlier step has the id %q; %s", name, suggestion)
	default:
		return fmt.Errorf("%s has no %q; %s", in, name, suggestion)
	}
}
