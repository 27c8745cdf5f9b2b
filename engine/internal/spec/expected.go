package spec

import (
	"encoding"
	"reflect"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

func lowerFirst(sentence string) string {
	if sentence == "" {
		return ""
	}
	return strings.ToLower(sentence[:1]) + strings.TrimSuffix(sentence[1:], ".")
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a map"
	case yaml.SequenceNode:
		return "a list"
	}
	return strconv.Quote(node.Value)
}

func expected(t reflect.Type) string {
	switch kinds := kindsFor(t); kinds[0] {
	case eval.Bool:
		return "true or false"
	case eval.Int:
		return "a whole number"
	default:
		return string(kinds[0])
	}
}

// soleField returns the key of a struct's only field, or "".
func soleField(t reflect.Type) string {
	if t.Kind() != reflect.Struct || len(fieldsOf(t)) != 1 {
		return ""
	}
	return fieldsOf(t)[0].key
}

// kindsFor returns the kinds of value that can be decoded into t, the usual first.
func kindsFor(t reflect.Type) []eval.Kind {
	text := []eval.Kind{eval.String, eval.Int, eval.Bool}
	pointer := reflect.PointerTo(t)
	switch {
	case t.Kind() == reflect.Pointer:
		return kindsFor(t.Elem())
	case t == reflect.TypeFor[time.Duration](), pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return []eval.Kind{eval.String}
	case t == reflect.TypeFor[Batch]():
		return []eval.Kind{eval.Int, eval.String}
	case pointer.Implements(reflect.TypeFor[parser]()):
		return []eval.Kind{eval.Map, eval.String, eval.Int}
	}
	switch t.Kind() {
	case reflect.String:
		return text
	case reflect.Bool:
		return []eval.Kind{eval.Bool}
	case reflect.Slice:
		return append([]eval.Kind{eval.List}, kindsFor(t.Elem())...)
	case reflect.Map, reflect.Struct:
		return []eval.Kind{eval.Map}
	case reflect.Interface:
		return append(text, eval.Map)
	}
	return []eval.Kind{eval.Int}
}
