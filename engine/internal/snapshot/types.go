package snapshot

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A field is one key of a Kubernetes type, with inlined structs flattened.
type field struct {
	key                   string
	index                 []int
	of                    reflect.Type
	required, mayHoldEnum bool
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for f := range t.Fields() {
		switch key, options, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case key == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			for _, inner := range fieldsOf(f.Type) {
				inner.index = slices.Concat(f.Index, inner.index)
				fields = append(fields, inner)
			}
		case key != "" && key != "-":
			inner := f.Type
			for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
				inner = inner.Elem()
			}
			fields = append(fields, field{key, f.Index, f.Type, options == "", enums[inner] != nil || inner.Kind() == reflect.Struct})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// nodeKind returns what a type is written as.
func nodeKind(t reflect.Type) yaml.Kind {
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), t == reflect.TypeFor[[]byte]():
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return yaml.MappingNode
	case t.Kind() == reflect.Slice:
		return yaml.SequenceNode
	}
	return yaml.ScalarNode
}

// typeAt returns the type of a key or an element of t, or nil if that is not known.
func typeAt(t reflect.Type, key string) reflect.Type {
	var inner reflect.Type
	switch {
	case t == nil || nodeKind(t) == yaml.ScalarNode:
	case t.Kind() != reflect.Struct:
		inner = t.Elem()
	default:
		fields := fieldsOf(t)
		if i := slices.IndexFunc(fields, func(f field) bool { return f.key == key }); i >= 0 {
			inner = fields[i].of
		}
	}
	if inner != nil && inner.Kind() == reflect.Pointer {
		return inner.Elem()
	}
	return inner
}

// checkValue returns what keeps a node's value from being of type t, to follow
// the name of its field. What is inside a map or a list is checked already.
func checkValue(node *yaml.Node, value any, t reflect.Type) error {
	switch kind := nodeKind(t); {
	case value == nil:
		return nil
	case kind == yaml.ScalarNode:
		if text, err := json.Marshal(value); err == nil && json.Unmarshal(text, reflect.New(t).Interface()) == nil {
			return enums[t].check(node.Value)
		}
	case kind == node.Kind:
		return nil
	}
	return errors.New("must be " + describe(t) + "; correct it")
}

func isTime(t reflect.Type) bool {
	return t == reflect.TypeFor[metav1.Time]() || t == reflect.TypeFor[metav1.MicroTime]() || t == reflect.TypeFor[time.Time]()
}

func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[resource.Quantity]():
		return "a quantity such as 500m or 8Gi"
	case isTime(t):
		return "a time such as 2026-01-31T22:00:00Z"
	case t == reflect.TypeFor[intstr.IntOrString]():
		return "a whole number or text"
	case t == reflect.TypeFor[[]byte]():
		return "text in base64"
	case nodeKind(t) == yaml.MappingNode:
		return "a map"
	case nodeKind(t) == yaml.SequenceNode:
		return "a list"
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case t.Kind() == reflect.Int, t.Kind() == reflect.Int32, t.Kind() == reflect.Int64:
		return "a whole number, without quotes"
	}
	return "text"
}
