package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/text"
)

// A Schema is the part of OpenAPI that says which fields exist. A nil Schema
// allows everything.
type Schema struct {
	Type       string             `json:"type,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	Items      *Schema            `json:"items,omitempty"`
	Values     *Schema            `json:"additionalProperties,omitempty"`
	Open       bool               `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
	Rules      []struct {
		Rule string `json:"rule"`
	} `json:"x-kubernetes-validations,omitempty"`

	Ref   string    `json:"$ref,omitempty"`
	AllOf []*Schema `json:"allOf,omitempty"`
	Kinds []struct {
		Group   string `json:"group"`
		Version string `json:"version"`
		Kind    string `json:"kind"`
	} `json:"x-kubernetes-group-version-kind,omitempty"`
}

// UnmarshalJSON also takes the booleans that additionalProperties may be.
func (s *Schema) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		s.Open = true
		return nil
	}
	type plain Schema
	return json.Unmarshal(data, (*plain)(s))
}

// ParseOpenAPI returns the schema of each kind in an OpenAPI v3 document.
func ParseOpenAPI(document []byte) (map[string]*Schema, error) {
	var parsed struct {
		Components struct{ Schemas map[string]*Schema }
	}
	if err := json.Unmarshal(document, &parsed); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	named := parsed.Components.Schemas
	var link func(s *Schema) *Schema
	link = func(s *Schema) *Schema {
		switch {
		case s == nil:
			return nil
		case s.Ref != "":
			return named[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
		case len(s.AllOf) == 1 && s.Properties == nil:
			return link(s.AllOf[0])
		}
		for name, property := range s.Properties {
			s.Properties[name] = link(property)
		}
		s.Items, s.Values, s.AllOf = link(s.Items), link(s.Values), nil
		return s
	}
	kinds := map[string]*Schema{}
	for _, s := range named {
		link(s)
		for _, gvk := range s.Kinds {
			kinds[KindName(metav1.GroupVersion{Group: gvk.Group, Version: gvk.Version}.String(), gvk.Kind)] = s
		}
	}
	return kinds, nil
}

// BuiltinSchema derives a built-in resource's schema from its Go type, for when
// no server can be asked. It is nil for any other resource.
func BuiltinSchema(resource Resource) *Schema {
	object, err := scheme.Scheme.New(resource.GVK())
	if err != nil {
		return nil
	}
	return schemaOf(reflect.TypeOf(object))
}

func schemaOf(t reflect.Type) *Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return nil
	case t.Kind() == reflect.Slice:
		return &Schema{Items: schemaOf(t.Elem())}
	case t.Kind() == reflect.Map:
		return &Schema{Values: schemaOf(t.Elem()), Open: true}
	case t.Kind() != reflect.Struct:
		return nil
	}
	s := &Schema{Properties: map[string]*Schema{}}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(s.Properties, schemaOf(field.Type).Properties)
		case name != "" && name != "-":
			s.Properties[name] = schemaOf(field.Type)
		}
	}
	return s
}

// Check fails if no object can have a field at path. Any segment stands for an
// entry of a list, and "*" for any key.
func (s *Schema) Check(path []string) error {
	for i, name := range path {
		property, known := s.child(name)
		if !known {
			return fmt.Errorf("unknown field %q; %s", strings.Join(path[:i+1], "."),
				text.Suggest(name, slices.Sorted(maps.Keys(s.Properties))))
		}
		s = property
	}
	return nil
}

// Declares reports whether the schema names the field at path, rather than only allowing it.
func (s *Schema) Declares(path []string) bool {
	last := len(path) - 1
	for _, name := range path[:last] {
		s, _ = s.child(name)
	}
	return s != nil && s.Properties[path[last]] != nil
}

func (s *Schema) child(name string) (*Schema, bool) {
	if s == nil {
		return nil, true
	}
	if property, declared := s.Properties[name]; declared {
		return property, true
	}
	if s.Items != nil {
		return s.Items, true
	}
	return s.Values, s.Open || s.Values != nil || name == "*" || s.Properties == nil && (s.Type == "" || s.Type == "object")
}

// CheckValue is Check for path and for every field inside the value there.
func (s *Schema) CheckValue(path []string, value any) error {
	if err := s.Check(path); err != nil {
		return err
	}
	inside := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		inside = value
	case []any:
		for i, entry := range value {
			inside[fmt.Sprint(i)] = entry
		}
	}
	for _, name := range slices.Sorted(maps.Keys(inside)) {
		if err := s.CheckValue(append(path, name), inside[name]); err != nil {
			return err
		}
	}
	return nil
}
