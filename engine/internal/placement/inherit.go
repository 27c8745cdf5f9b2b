package placement

import (
	"fmt"
	"maps"
	"slices"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/runbook/runbook/engine/internal/change"
)

// Defaults are values that an operator or a chart applies only while a field is unset.
type Defaults struct {
	From     map[string]any `json:"from" doc:"The defaults."`
	Fields   []string       `json:"fields" doc:"Fields that each have their default for as long as they are unset."`
	OnCreate []string       `json:"onCreate" doc:"Fields that have their default only for as long as path itself is unset."`
}

// Fill returns a copy of own in which each of the fields that it lacks has its default.
func (d Defaults) Fill(own map[string]any, fields []string) map[string]any {
	filled := map[string]any{}
	for _, key := range fields {
		if d.From[key] != nil {
			filled[key] = d.From[key]
		}
	}
	maps.Copy(filled, own)
	return runtime.DeepCopyJSON(filled)
}

// A Rule says which defaults an operator gives to one part of its objects.
type Rule struct {
	Kind Kind        `json:"kind" required:"true" doc:"The kind of the objects that inherit, with its API group, such as Widget.example.com."`
	Path change.Path `json:"path" required:"true" doc:"The part of such an object that inherits, such as spec.controller."`
	Defaults
}

// A Kind is a kind with its API group, written as Widget.example.com.
type Kind schema.GroupKind

// UnmarshalText refuses a resource's name, which would silently match no object.
func (k *Kind) UnmarshalText(text []byte) error {
	*k = Kind(schema.ParseGroupKind(string(text)))
	if k.Kind == "" || !unicode.IsUpper(rune(k.Kind[0])) {
		return fmt.Errorf("%q is not a kind; write it as objects do, with its API group, such as Widget.example.com", text)
	}
	return nil
}

// Governs reports whether the object is of the rule's kind.
func (r Rule) Governs(object map[string]any) bool {
	return Kind((&unstructured.Unstructured{Object: object}).GroupVersionKind().GroupKind()) == r.Kind
}

// Inheritance holds rules, at most one for each kind and path.
type Inheritance []Rule

// With returns the rules with more, which take the place of any for their kind and path.
func (in Inheritance) With(more ...Rule) Inheritance {
	rules := slices.Clone(in)
	for _, rule := range more {
		rules = slices.DeleteFunc(rules, func(r Rule) bool { return r.Kind == rule.Kind && slices.Equal(r.Path, rule.Path) })
		rules = append(rules, rule)
	}
	return rules
}

// Effective returns a copy of the object as its operator reads it.
func (in Inheritance) Effective(object map[string]any) map[string]any {
	effective := runtime.DeepCopyJSON(object)
	for _, rule := range in {
		if !rule.Governs(object) {
			continue
		}
		own, isSet := rule.Path.Get(effective).(map[string]any)
		filled := rule.Fill(own, rule.Fields)
		if !isSet {
			filled = rule.Fill(filled, rule.OnCreate)
		}
		if len(filled) > 0 {
			rule.Path.Set(effective, filled)
		}
	}
	return effective
}
