package spec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/text"
)

// value reads a parameter's value by its shape, as plain data.
func (d decoder) value(node *yaml.Node, p *Param, what string) (any, outcome) {
	if d.isTemplate(node) {
		value, result := d.evaluate(node, what, p.kinds()...)
		if result != known || p.takesAsIs(value) {
			return value, result
		}
		node, d.data = d.nodeFor(value, node, what), true
	}
	if isNull(node) {
		return nil, absent
	}
	before := len(*d.faults)
	value, result := d.shaped(node, p, what)
	chosen, isList := value.([]any)
	if !isList {
		chosen = []any{value}
	}
	for _, choice := range chosen {
		if result == known && p.Enum != nil && !slices.ContainsFunc(p.Enum, func(e any) bool { return eval.Text(e) == eval.Text(choice) }) {
			options := make([]string, len(p.Enum))
			for i, option := range p.Enum {
				options[i] = eval.Text(option)
			}
			result = d.failf(node, "%s cannot be %s; %s", what, eval.Describe(choice), text.Suggest(eval.Text(choice), options))
		}
	}
	if p.Secret && len(*d.faults) > before {
		*d.faults = (*d.faults)[:before]
		d.failf(node, "%s is not a valid %s; it is secret, so no more is shown", what, p.Shape)
		(*d.faults)[before].Source = ""
	}
	return value, result
}

// takesAsIs reports whether a value needs neither checking nor converting, which
// spares a long list of objects the way through YAML.
func (p *Param) takesAsIs(value any) bool {
	if p.Enum != nil || p.Fields != nil || value == nil {
		return false
	}
	switch value := value.(type) {
	case []any:
		return p.Type == "" || p.Type == "list" && !slices.ContainsFunc(value, func(entry any) bool { return !p.part("").takesAsIs(entry) })
	case map[string]any:
		return p.Type == "" || p.Type == "map" && p.Items == nil
	}
	return p.Type == ""
}

func (p *Param) kinds() []eval.Kind {
	switch t := scalarTypes[p.Type]; {
	case t != nil:
		return kindsFor(t)
	case p.Type == "list":
		return []eval.Kind{eval.List, eval.String}
	case p.Type == "map":
		return []eval.Kind{eval.Map, eval.String}
	}
	return nil
}

func (d decoder) shaped(node *yaml.Node, p *Param, what string) (any, outcome) {
	if t := scalarTypes[p.Type]; t != nil {
		dst := reflect.New(t)
		if result := d.into(node, dst.Elem(), what); result != known {
			return nil, result
		}
		switch value := dst.Elem().Interface().(type) {
		case placement.Taint:
			return value.String(), known
		case placement.Toleration:
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&value)
			return fields, d.judge(node, err)
		default:
			return eval.Plain(value), known
		}
	}
	if node.Kind == yaml.ScalarNode && node.Tag != faultyTag && p.Type != "" {
		node = splitText(node, p.Type)
	}
	switch {
	case p.Type == "", node.Tag == faultyTag:
		return d.dynamic(node, asTyped)
	case p.Type == "list" && node.Kind == yaml.SequenceNode:
		list, result := []any{}, known
		for _, element := range node.Content {
			value, decoded := d.value(element, p.part(""), "an entry of "+what)
			result = max(result, decoded)
			if decoded != absent {
				list = append(list, value)
			} else if d.data && element.Style != fromValue {
				result = d.failf(element, "an entry of %s is empty; fill it in or remove it", what)
			}
		}
		return list, result
	case p.Type == "map" && node.Kind == yaml.MappingNode:
		return d.values(node, p, what)
	}
	return nil, d.failf(node, "%s must be a %s, not %s", what, p.Type, describe(node))
}

// values reads a map. A key given as null is kept, so that it can undo an
// earlier file's value.
func (d decoder) values(node *yaml.Node, p *Param, what string) (map[string]any, outcome) {
	values, result := map[string]any{}, known
	for pair := range slices.Chunk(node.Content, 2) {
		key, keyed := d.key(pair[0])
		if p.Fields != nil && keyed == known && p.Fields[key] == nil {
			result = d.failf(pair[0], "unknown %s; %s", keyName(what, key), text.Suggest(key, slices.Sorted(maps.Keys(p.Fields))))
			continue
		}
		part := p.part(key)
		value, decoded := d.value(pair[1], part, keyName(what, key))
		if isNull(pair[1]) && pair[1].Style != fromValue && pair[1].Value == "" && p.Fields == nil && (part.Type == "" || part.Type == "string") {
			value = "" // `infra:` is the empty value
		}
		result, values[key] = max(result, keyed, decoded), value
	}
	return values, result
}

func keyName(parent, key string) string {
	if parent == "" {
		return fmt.Sprintf("parameter %q", key)
	}
	return fmt.Sprintf("key %q of %s", key, parent)
}

// splitText reads "a, b" as a list, and "k=v, k2=v2" as a map.
func splitText(node *yaml.Node, as string) *yaml.Node {
	whole := &yaml.Node{Kind: yaml.SequenceNode, Line: node.Line, Column: node.Column}
	if as == "map" {
		whole.Kind = yaml.MappingNode
	}
	for part := range strings.SplitSeq(node.Value, ",") {
		words := []string{part}
		if as == "map" {
			words = strings.SplitN(part, "=", 2)
		}
		switch {
		case strings.TrimSpace(part) == "":
			continue
		case as == "map" && len(words) != 2:
			return node
		}
		for _, word := range words {
			whole.Content = append(whole.Content, nodeOf(strings.TrimSpace(word), node))
		}
	}
	return whole
}
