package spec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/placement"
)

// A FieldDoc describes one field for the reference.
type FieldDoc struct {
	Name, Doc string
	Required  bool
	// Options are its only values, if it has such.
	Options []string
	// Sees names what the step adds to the scope of its expressions.
	Sees []string
	// Fields are those inside it, or inside each of its entries.
	Fields func() []FieldDoc
}

// Fields describes the fields of a struct that a kind's New returns.
func Fields(of any) []FieldDoc {
	return fieldDocs(reflect.TypeOf(of))
}

func fieldDocs(t reflect.Type) []FieldDoc {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var docs []FieldDoc
	for _, f := range fieldsOf(t) {
		docs = append(docs, FieldDoc{
			Name: f.key, Doc: f.Tag.Get("doc"), Required: f.required(), Options: f.enum(), Sees: strings.Fields(f.Tag.Get("sees")),
			Fields: func() []FieldDoc { return fieldDocs(f.Type) },
		})
	}
	return docs
}

// FileFields describes the fields at the top of a runbook.
func FileFields() []FieldDoc { return Fields(&fileLayout{}) }

// StepFields describes the fields that every step may have.
func StepFields() []FieldDoc { return append(Fields(&stepLayout{}), Fields(&stepSettings{})...) }

// GuardFields describes the fields that a guard has beyond those of its check.
func GuardFields() []FieldDoc { return Fields(&guardSettings{}) }

// jsonSchema is the part of JSON Schema, draft 7, that describes a runbook.
type jsonSchema struct {
	Schema      string                 `json:"$schema,omitempty"`
	Ref         string                 `json:"$ref,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        []string               `json:"type,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	Pattern     string                 `json:"pattern,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Others      any                    `json:"additionalProperties,omitempty"` // false or a schema
	Required    []string               `json:"required,omitempty"`
	AnyOf       []*jsonSchema          `json:"anyOf,omitempty"`
	OneOf       []*jsonSchema          `json:"oneOf,omitempty"`
	Not         *jsonSchema            `json:"not,omitempty"`
	Definitions map[string]*jsonSchema `json:"definitions,omitempty"`
}

func typed(types ...string) *jsonSchema    { return &jsonSchema{Type: types} }
func ref(name string) *jsonSchema          { return &jsonSchema{Ref: "#/definitions/" + name} }
func anyOf(all ...*jsonSchema) *jsonSchema { return &jsonSchema{AnyOf: all} }

// JSONSchema returns a schema of the format, for editors.
func (l Loader) JSONSchema() ([]byte, error) {
	g := generator{"template": {Type: []string{"string"}, Pattern: `\$\{\{`}}
	step := g.record(reflect.TypeFor[stepLayout]())
	for key, setting := range g.record(reflect.TypeFor[stepSettings]()).Properties {
		step.Properties[key] = setting
	}
	step.Properties["target"] = described(g.fields(reflect.TypeFor[stepLayout](), l.targetFields()), step.Properties["target"])
	step.Properties["inheritance"] = described(g.of(reflect.TypeFor[[]placement.Rule]()), step.Properties["inheritance"])
	step.OneOf = []*jsonSchema{{Required: []string{"steps"}}, {Required: []string{"use"}}}
	for _, kind := range l.Kinds {
		body := anyOf(g.record(reflect.TypeOf(kind.New()).Elem()), ref("template"))
		if kind.targetFields() != nil {
			body.AnyOf = append(body.AnyOf, typed("null")) // with a group's target, it may need no field
		}
		body.Description, step.Properties[kind.Name] = kind.Doc, body
		step.OneOf = append(step.OneOf, &jsonSchema{Required: []string{kind.Name}})
	}
	file := g.record(reflect.TypeFor[fileLayout]())
	file.Schema, file.Title, file.Definitions, g["step"] = "http://json-schema.org/draft-07/schema#", "Runbook", g, step
	file.Properties["params"].Type, file.Properties["params"].Others = []string{"object", "null"}, g.of(reflect.TypeFor[Param]())
	for _, steps := range []*jsonSchema{file.Properties["steps"], step.Properties["steps"], step.Properties["temporary"], step.Properties["undo"]} {
		steps.Type, steps.Items = []string{"array"}, ref("step")
	}
	file.Properties["guards"].Type, file.Properties["guards"].Items = []string{"array", "null"}, g.guard(step)
	return json.MarshalIndent(file, "", "  ")
}

// A generator holds the definitions of the structs that it has met.
type generator map[string]*jsonSchema

// guard returns the schema of a guard, which borrows from that of a step.
func (g generator) guard(step *jsonSchema) *jsonSchema {
	guard := g.record(reflect.TypeFor[guardSettings]())
	guard.Required = step.Required
	for _, key := range slices.Concat(guardKeys, guardKinds) {
		if property := step.Properties[key]; property != nil {
			guard.Properties[key] = property
		}
	}
	for _, kind := range guardKinds {
		guard.OneOf = append(guard.OneOf, &jsonSchema{Required: []string{kind}})
	}
	return guard
}

func described(s, like *jsonSchema) *jsonSchema {
	s.Description = like.Description
	return s
}

func (g generator) record(t reflect.Type) *jsonSchema { return g.fields(t, fieldsOf(t)) }

func (g generator) fields(t reflect.Type, fields []field) *jsonSchema {
	s := &jsonSchema{Type: []string{"object"}, Properties: map[string]*jsonSchema{}, Others: false}
	for _, f := range fields {
		property := g.of(f.Type)
		if options := f.enum(); len(options) > 0 {
			one := anyOf(&jsonSchema{Enum: options}, ref("template"))
			property = one
			if f.Type.Kind() == reflect.Slice {
				property = anyOf(&jsonSchema{Type: []string{"array"}, Items: one}, one)
			}
		}
		property.Description, s.Properties[f.key] = docOf(t, f), property
		if f.required() {
			s.Required = append(s.Required, f.key)
		}
	}
	return s
}

func (g generator) of(t reflect.Type) *jsonSchema {
	pointer := reflect.PointerTo(t)
	switch {
	case t == reflect.TypeFor[*yaml.Node](), t.Kind() == reflect.Interface:
		return &jsonSchema{}
	case t.Kind() == reflect.Pointer:
		return g.of(t.Elem())
	case t == reflect.TypeFor[time.Duration]():
		return anyOf(&jsonSchema{Type: []string{"string"}, Pattern: `^([0-9.]+(ns|us|ms|s|m|h))+$`}, ref("template"))
	case t == reflect.TypeFor[Command]():
		return anyOf(&jsonSchema{Type: []string{"array"}, Items: typed("string", "number", "boolean")}, ref("template"))
	case t == reflect.TypeFor[Objects]():
		return anyOf(ref("template"))
	case t == reflect.TypeFor[Files]():
		return anyOf(&jsonSchema{Type: []string{"array"}, Items: typed("string")}, typed("string"))
	case t == reflect.TypeFor[placement.Selector]():
		return typed("string", "object")
	case t == reflect.TypeFor[Expectation]():
		return anyOf(g.of(reflect.TypeFor[Expr]()), g.of(reflect.TypeFor[[]int64]()))
	case t == reflect.TypeFor[Batch]():
		return typed("integer", "string")
	case t == reflect.TypeFor[Expr]():
		return typed("string", "boolean")
	case t.Kind() == reflect.String, t == reflect.TypeFor[Message](), pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return typed("string", "number", "boolean", "null")
	}
	text := ref("template")
	if pointer.Implements(reflect.TypeFor[parser]()) {
		text = typed("string", "integer")
	}
	switch t.Kind() {
	case reflect.Bool:
		return anyOf(typed("boolean"), text)
	case reflect.Slice:
		return anyOf(&jsonSchema{Type: []string{"array"}, Items: g.of(t.Elem())}, g.of(t.Elem()))
	case reflect.Map:
		return anyOf(&jsonSchema{Type: []string{"object"}, Others: g.of(t.Elem())}, text)
	case reflect.Struct:
		if _, met := g[t.Name()]; !met {
			g[t.Name()] = nil // a type may hold itself
			g[t.Name()] = g.record(t)
		}
		return anyOf(ref(t.Name()), text)
	}
	return anyOf(typed("integer"), text)
}
