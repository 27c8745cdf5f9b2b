package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// textMaps are the keys under which Kubernetes wants every value as a string.
var textMaps = []string{"labels", "annotations", "nodeSelector", "matchLabels", "stringData"}

// A reading says what becomes of a number that would not read back as it was
// typed, such as 010 or 1.10.
type reading int

const (
	asYAML  reading = iota // it is a number
	asTyped                // it is text
)

// dynamic decodes a value of no particular type.
func (d decoder) dynamic(node *yaml.Node, numbers reading) (any, outcome) {
	switch {
	case node.Tag == faultyTag:
		return nil, unknown
	case d.isTemplate(node):
		return d.evaluate(node, "")
	case node.Kind == yaml.MappingNode:
		return d.dynamicMap(node, numbers)
	case node.Kind != yaml.SequenceNode:
		return scalarOf(node, numbers), known
	}
	list, result := []any{}, known
	for _, element := range node.Content {
		value, decoded := d.dynamic(element, numbers)
		result = max(result, decoded)
		if decoded != absent {
			list = append(list, value)
		}
	}
	return list, result
}

func (d decoder) dynamicMap(node *yaml.Node, numbers reading) (any, outcome) {
	fields, result := map[string]any{}, known
	for pair := range slices.Chunk(node.Content, 2) {
		key, keyed := d.key(pair[0])
		value, decoded := d.dynamic(pair[1], numbers)
		if inner, isMap := value.(map[string]any); isMap && slices.Contains(textMaps, key) {
			value = d.asText(inner, pair[1])
		}
		result = max(result, keyed, decoded)
		if keyed == known && decoded != absent {
			fields[key] = value
		}
	}
	return fields, result
}

// asText gives a map's numbers and bools as they were typed, and no value as
// the empty one. An explicit null stays, since a patch deletes with it.
func (d decoder) asText(fields map[string]any, node *yaml.Node) map[string]any {
	written := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		written[pair[0].Value] = pair[1]
	}
	fields = maps.Clone(fields)
	for key, value := range fields {
		typed := written[key]
		literal := typed != nil && !d.isTemplate(typed)
		switch value.(type) {
		case bool, int64, float64:
			fields[key] = eval.Text(value)
			if literal {
				fields[key] = typed.Value
			}
		case nil:
			if literal && typed.Value == "" && typed.Style != fromValue {
				fields[key] = ""
			}
		}
	}
	return fields
}

func scalarOf(node *yaml.Node, numbers reading) any {
	var value any
	switch node.ShortTag() {
	case "!!null":
		return nil
	case "!!bool", "!!int", "!!float":
		if node.Decode(&value) == nil {
			value = eval.Plain(value)
			number, isFloat := value.(float64)
			finite := !isFloat || number-number == 0
			if finite && (numbers == asYAML || strings.EqualFold(eval.Text(value), node.Value)) {
				return value
			}
		}
	}
	return node.Value
}

// fromValue is the style of a null that an expression gave, not a person.
const fromValue = yaml.FlowStyle

// nodeOf returns plain data as YAML, all of it at the place of at.
func nodeOf(value any, at *yaml.Node) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: at.Line, Column: at.Column}
	switch value := value.(type) {
	case nil:
		node.Tag, node.Style = "!!null", fromValue
	case string:
		node.Tag, node.Value = "!!str", value
	case bool:
		node.Tag, node.Value = "!!bool", strconv.FormatBool(value)
	case []any:
		node.Kind = yaml.SequenceNode
		for _, entry := range value {
			node.Content = append(node.Content, nodeOf(entry, at))
		}
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, nodeOf(key, at), nodeOf(value[key], at))
		}
	default:
		node.Value = eval.Text(value)
	}
	return node
}

// typeOf returns what is known at load of a dynamic value.
func (d decoder) typeOf(node *yaml.Node) eval.Type {
	if template := d.code.templates[node]; template != nil {
		return template.Type()
	}
	switch value := scalarOf(node, asTyped); {
	case node.Kind == yaml.SequenceNode:
		return eval.Type{Kind: eval.List}
	case node.Kind == yaml.MappingNode:
		return eval.Type{Kind: eval.Map}
	case value == nil, d.isTemplate(node), node.Tag == faultyTag:
		return eval.Type{}
	case value == true, value == false:
		return eval.Type{Kind: eval.Bool}
	case value == node.Value:
		return eval.Type{Kind: eval.String}
	}
	return eval.Type{Kind: eval.Int}
}
