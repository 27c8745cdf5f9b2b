package eval

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/types"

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

func (t Type) checker() types.Type {
	switch t.Kind {
	case Bool:
		return types.Bool
	case Int:
		return types.Int
	case String:
		return types.String
	case Duration:
		return types.TypeOf(time.Duration(0))
	case List:
		return types.Array(t.Element().checker())
	case Map:
		if t.Fields == nil {
			return types.Map{types.Extra: t.Element().checker()}
		}
		return t.Fields.checker()
	}
	return types.Any
}

func (n Names) checker() types.Map {
	fields := make(types.Map, len(n))
	for name, t := range n {
		fields[name] = t.checker()
	}
	return fields
}

// kindOf translates the checker's verdict. A result is plain data, in which a
// duration is text.
func kindOf(t reflect.Type) Kind {
	switch {
	case t == nil:
		return Any
	case t.Kind() == reflect.String, t == reflect.TypeFor[time.Duration]():
		return String
	case t.Kind() == reflect.Bool:
		return Bool
	case t.Kind() == reflect.Int, t.Kind() == reflect.Float64:
		return Int
	case t.Kind() == reflect.Slice:
		return List
	case t.Kind() == reflect.Map:
		return Map
	}
	return Any
}
