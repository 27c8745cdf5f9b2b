package spec

import (
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/text"
)

// record decodes a map into a struct.
func (d decoder) record(node *yaml.Node, dst reflect.Value, what string) outcome {
	fields := fieldsOf(dst.Type())
	result, misspelt, given := known, false, map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0].Value, pair[1]
		if keys := keysOf(fields); !slices.Contains(keys, key) {
			result, misspelt = d.failf(pair[0], "unknown field %q in %s; %s", key, what, advice(key, keys)), true
			// A misspelt section is still read, or all that it declares would be unknown.
			key = meant(node, key, keys)
			if key == "" || dst.Type() != reflect.TypeFor[fileLayout]() {
				continue
			}
		}
		f := fields[slices.IndexFunc(fields, func(f field) bool { return f.key == key })]
		decoded := d.field(value, dst.FieldByIndex(f.Index), f)
		result, given[key] = max(result, decoded), decoded != absent
	}
	if misspelt {
		return result // what is missing is most likely what was misspelt
	}
	for _, f := range fields {
		if f.required() && !given[f.key] {
			hint := lowerFirst(f.Tag.Get("doc"))
			if options := f.enum(); len(options) > 1 {
				hint = "one of " + strings.Join(options, ", ")
			}
			result = d.failf(node, "%s needs %s: %s", what, f.key, hint)
		}
	}
	if c, checks := dst.Addr().Interface().(checker); checks {
		result = max(result, d.check(node, c, given))
	}
	return result
}

// advice says what to do about a key that is not among keys.
func advice(key string, keys []string) string {
	if text.Nearest(key, keys) == "" && key != "name" && slices.Contains(stepKeys(), key) {
		return "it belongs to the step itself, so put it in line with the step's name"
	}
	return text.Suggest(key, keys)
}

// meant returns the one of keys that key misspells, unless the map has that too.
func meant(mapping *yaml.Node, key string, keys []string) string {
	nearest := text.Nearest(key, keys)
	if other, _ := lookup(mapping, nearest); other != nil {
		return ""
	}
	return nearest
}

// check runs a struct's Check. At load, a field that is a template may yet come
// out nil, and the struct is at fault only if it is so whichever of them do.
func (d decoder) check(node *yaml.Node, c checker, given map[string]bool) outcome {
	var optional []string
	for pair := range slices.Chunk(node.Content, 2) {
		if d.scope == nil && d.isTemplate(pair[1]) {
			optional = append(optional, pair[0].Value)
		}
	}
	if len(optional) > 12 {
		return unknown // too many cases to try, so it is left to the run
	}
	var first error
	for vanished := range 1 << len(optional) {
		err := c.Check(func(keys ...string) int {
			return len(slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
				i := slices.Index(optional, key)
				return !given[key] || i >= 0 && vanished&(1<<i) != 0
			}))
		})
		if err == nil {
			return known
		} else if first == nil {
			first = err
		}
	}
	return d.judge(node, first)
}

func (d decoder) field(node *yaml.Node, dst reflect.Value, f field) outcome {
	if group, lent := d.sights[node]; lent {
		d.names, d.scope = group.names, group.scope
	}
	d.noteCredentials(node, f)
	switch lazy := dst.Addr().Interface().(type) {
	case *Expr:
		return d.seeing(f).condition(node, lazy, f.key)
	case *Files:
		return d.files(node, lazy, f.key)
	case *Expectation:
		return d.seeing(f).expectation(node, lazy, f.key)
	case *URL:
		return d.url(node, lazy, f.key)
	case *Message:
		return d.seeing(f).message(node, lazy, f.key)
	}
	result := d.into(node, dst, f.key)
	if options := f.enum(); len(options) > 0 && result == known {
		values, isList := dst.Interface().([]string)
		if !isList {
			values = []string{dst.String()}
		}
		for _, value := range values {
			if !slices.Contains(options, value) {
				result = d.failf(node, "%s cannot be %q; %s", f.key, value, text.Suggest(value, options))
			}
		}
	}
	return result
}
