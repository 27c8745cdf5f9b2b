package spec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
)

// jsonType is what is known of a Go type's values once they are JSON, so that a misspelt field is
// a fault. It would otherwise be nil, of which many a claim holds.
func jsonType(t reflect.Type) eval.Type {
	switch {
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), t.Kind() == reflect.String:
		return eval.Type{Kind: eval.String}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return eval.Type{}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return jsonType(t.Elem())
	case reflect.Slice:
		return eval.ListOf(jsonType(t.Elem()))
	case reflect.Struct:
		fields := eval.Names{}
		for _, f := range reflect.VisibleFields(t) {
			key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if f.IsExported() && key != "-" && (key != "" || !f.Anonymous) {
				fields[cmp.Or(key, f.Name)] = jsonType(f.Type)
			}
		}
		return eval.Record(fields)
	}
	return eval.Type{}
}

// SuiteSchema returns a schema of a test file, for editors.
func SuiteSchema() ([]byte, error) {
	g := generator{"template": {Not: &jsonSchema{}}} // a test file has none
	file, each := g.record(reflect.TypeFor[suiteLayout]()), g.record(reflect.TypeFor[caseLayout]())
	file.Schema, file.Title, file.Definitions = "http://json-schema.org/draft-07/schema#", "Runbook test", g
	file.Properties["cases"].Type, file.Properties["cases"].Items = []string{"array"}, each
	each.Properties["given"].Type, each.Properties["given"].Others = []string{"object", "null"}, g.record(reflect.TypeFor[premiseLayout]())
	for _, params := range []*jsonSchema{file.Properties["params"], each.Properties["params"]} {
		params.Type = []string{"object", "null"}
	}
	kind := &jsonSchema{Enum: journal.FindingKinds}
	each.Properties["allow"] = described(anyOf(&jsonSchema{Type: []string{"array"}, Items: kind}, kind), each.Properties["allow"])
	that := g[reflect.TypeFor[expectLayout]().Name()].Properties["that"]
	that.Type, that.Items = []string{"string", "boolean", "array"}, typed("string", "boolean")
	return json.MarshalIndent(file, "", "  ")
}
