package yamltext

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// nodeOf writes plain data in block style, with its keys sorted.
func nodeOf(value any) *yaml.Node {
	node := &yaml.Node{}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, nodeOf(key), nodeOf(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, nodeOf(item))
		}
	case string:
		node.SetString(value)
		// A block of text would take in the comments after it, and the others would not be read as text.
		_, isWord := oldBooleans[value]
		if isWord || slices.Contains([]string{"y", "Y", "n", "N", "<<"}, value) || strings.ContainsAny(value, "\n\u0085\u2028\u2029") {
			node.Style = yaml.DoubleQuotedStyle
		}
	default:
		_ = node.Encode(value) // a number, a boolean or nil
	}
	return node
}

// bare returns a copy of a node without comments, which the page keeps by itself.
func bare(node *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Anchor: node.Anchor, Alias: node.Alias}
	switch {
	case isMerge(node):
		copied.Tag = "" // or it would be written out
	case IsNull(node) && node.Value == "":
		copied.Value = "null" // nothing at all would be written as '' between braces
	case strings.Contains(node.Value, "\n"):
		copied.Style = yaml.DoubleQuotedStyle
	}
	for _, inner := range node.Content {
		copied.Content = append(copied.Content, bare(inner))
	}
	return copied
}

// unanchored takes the anchors off a copy, since later aliases would otherwise come to mean the copy.
func unanchored(copied *yaml.Node) *yaml.Node {
	copied.Anchor = ""
	for _, inner := range copied.Content {
		unanchored(inner)
	}
	return copied
}

// updated returns a node for the wanted value that keeps the order and the spelling of the old one.
func updated(old *yaml.Node, wanted any) *yaml.Node {
	if same(valueOf(old), wanted) {
		return bare(old)
	}
	if old.Kind == yaml.AliasNode {
		old = unanchored(bare(old.Alias))
	}
	node := nodeOf(wanted)
	node.Anchor = old.Anchor
	if old.Kind != node.Kind || len(old.Content) == 0 {
		return node
	}
	node.Style, node.Content = old.Style, nil
	switch wanted := wanted.(type) {
	case []any:
		for _, item := range wanted {
			kept := nodeOf(item)
			if i := slices.IndexFunc(old.Content, func(n *yaml.Node) bool { return same(valueOf(n), item) }); i >= 0 {
				kept = bare(old.Content[i])
			}
			node.Content = append(node.Content, kept)
		}
	case map[string]any:
		rest := maps.Clone(wanted)
		for pair := range slices.Chunk(old.Content, 2) {
			if value, stays := rest[pair[0].Value]; stays {
				node.Content = append(node.Content, bare(pair[0]), updated(pair[1], value))
				delete(rest, pair[0].Value)
			}
		}
		node.Content = append(node.Content, nodeOf(rest).Content...)
	}
	return node
}

func encode(node *yaml.Node) []string {
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	_ = encoder.Encode(node) // Rewrite reads the result again
	_ = encoder.Close()
	return strings.Split(strings.TrimSuffix(b.String(), "\n"), "\n")
}

// Escaped returns each other spelling that Rewrite may give a text inside a string.
func Escaped(text string) (spellings []string) {
	if strings.Contains(text, "'") {
		spellings = append(spellings, strings.ReplaceAll(text, "'", "''"))
	}
	special := func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }
	if strings.ContainsFunc(text, special) && utf8.ValidString(text) {
		quoted := encode(&yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text})[0]
		spellings = append(spellings, quoted[1:len(quoted)-1])
	}
	return spellings
}

// asJSON writes a node on one line, in the order of its keys.
func asJSON(node *yaml.Node) string {
	var parts []string
	switch node.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			parts = append(parts, asJSON(pair[0])+": "+asJSON(pair[1]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case yaml.SequenceNode:
		for _, item := range node.Content {
			parts = append(parts, asJSON(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	if node.ShortTag() != "!!str" {
		return node.Value
	}
	quoted, _ := json.Marshal(node.Value) // any string can be
	return string(quoted)
}
