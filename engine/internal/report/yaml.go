package report

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/change"
)

// yamlLines writes a JSON value as YAML that is inert on a terminal, and reads
// back as the same value.
func yamlLines(value any) []string { return encode(yamlNode(value)) }

func encode(node *yaml.Node) []string {
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	if err := encoder.Encode(node); err != nil {
		return []string{"# " + oneLine(err.Error())}
	}
	// What Clean spells out stands in double quotes, where YAML reads it back.
	return strings.Split(Clean(strings.TrimSuffix(b.String(), "\n")), "\n")
}

func yamlNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, yamlString(key), yamlNode(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, entry := range value {
			node.Content = append(node.Content, yamlNode(entry))
		}
	case string:
		return yamlString(value)
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
			return yamlNode(int64(value))
		}
		node.Value = change.Show(value)
	case nil:
		node.Value = "null"
	case bool, int, int64, json.Number:
		node.Value = change.Show(value)
	default:
		var decoded any
		if err := json.Unmarshal([]byte(change.Show(value)), &decoded); err != nil {
			return yamlString(change.Show(value))
		}
		return yamlNode(decoded)
	}
	return node
}

func yamlString(s string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(s, "\ufffd"), Style: yaml.DoubleQuotedStyle}
	switch {
	case !isClean(s) || strings.Contains(s, "\t") || s == "<<" || s == "=":
	case !strings.Contains(s, "\n"):
		// The encoder knows which words, such as "on", an older parser takes for something else.
		if quoted, err := yaml.Marshal(s); err == nil && quoted[0] != '"' {
			node.Style = 0
		}
	case strings.TrimSpace(s) == strings.TrimSuffix(s, "\n") && s != "\n":
		node.Style = yaml.LiteralStyle
	}
	return node
}

// compact puts each short collection of scalars inside node on one line.
func compact(node *yaml.Node) *yaml.Node {
	for _, child := range node.Content {
		width := 0
		for _, inner := range compact(child).Content {
			width += len(inner.Value) + 2
			if inner.Kind != yaml.ScalarNode || inner.Style == yaml.LiteralStyle {
				width = math.MaxInt32
				break
			}
		}
		if child.Kind != yaml.ScalarNode && width <= 80 {
			child.Style = yaml.FlowStyle
		}
	}
	return node
}
