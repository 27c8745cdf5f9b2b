package spec

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/yamltext"
)

var tooLarge = fmt.Sprintf("the file passes the limit of %d levels of nesting or %d values, with its aliases expanded; flatten or split it", MaxNesting, MaxValues)

// An expander copies a tree without its aliases and merge keys.
type expander struct {
	*document
	left     int
	tooLarge bool
	faults   Errors
}

func (x *expander) expand(node *yaml.Node, depth int) *yaml.Node {
	x.left -= 1 + len(node.Value)/bytesPerValue
	if !x.tooLarge && (x.left < 0 || depth > MaxNesting) {
		x.tooLarge, x.faults = true, Errors{x.errorAt(node, "%s", tooLarge)}
	}
	if x.tooLarge {
		return node
	}
	if node.Kind == yaml.AliasNode {
		return x.expand(node.Alias, depth+1)
	}
	if misreading := x.misreading(node); misreading != "" {
		x.faults = append(x.faults, x.errorAt(node, "%s", misreading))
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: faultyTag, Line: node.Line, Column: node.Column}
	}
	clone := *node
	clone.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		clone.Content[i] = x.expand(child, depth+1)
	}
	if clone.Kind == yaml.MappingNode && !x.tooLarge {
		clone.Content = x.merge(clone.Content)
	}
	return &clone
}

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge"}

// misreading says how YAML has silently made of a scalar what was not meant.
func (x *expander) misreading(node *yaml.Node) string {
	switch plain := node.Style == 0; {
	case node.Kind != yaml.ScalarNode:
	case x.isTagged(node):
		return yamltext.LeadingBang
	case plain && strings.HasPrefix(node.LineComment, "#${{"):
		return `YAML takes " #" as the start of a comment, which cuts this value short; put the value in quotes`
	case node.Anchor != "" && plain && node.Value == "":
		return `YAML takes a leading "&" as an anchor, which leaves no value here; put the value in quotes`
	case plain && isCurlyQuoted(node.Value):
		return `the value is in curly quotes, which YAML keeps as part of it; use straight ones`
	}
	return ""
}

func (x *expander) isTagged(node *yaml.Node) bool {
	if node.Style&yaml.TaggedStyle != 0 {
		return !slices.Contains(standardTags, node.Tag)
	}
	// The parser drops a lone "!" without a trace, so only the source shows it.
	const longestLine = 1000
	return node.Column < longestLine && strings.HasPrefix(x.from(node), "!")
}

// faultyTag marks a value whose fault is already reported.
const faultyTag = "!faulty"

func (x *expander) merge(pairs []*yaml.Node) []*yaml.Node {
	var own, inherited []*yaml.Node
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(pairs, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Tag == faultyTag:
		case key.Kind != yaml.ScalarNode:
			x.faults = append(x.faults, x.errorAt(key, `a key must be plain text; if this is meant as an expression, write "${{ … }}" in quotes`))
		case key.ShortTag() == "!!merge":
			inherited = append(inherited, x.mergedPairs(value)...)
		case seen[key.Value] != nil:
			x.faults = append(x.faults, x.errorAt(key, "duplicate key %q, first given on line %d; keep one", key.Value, seen[key.Value].Line))
		default:
			seen[key.Value], own = key, append(own, pair...)
		}
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(inherited, 2) {
		if seen[pair[0].Value] == nil {
			seen[pair[0].Value], merged = pair[0], append(merged, pair...)
		}
	}
	return append(merged, own...)
}

func (x *expander) mergedPairs(value *yaml.Node) (pairs []*yaml.Node) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			x.faults = append(x.faults, x.errorAt(source, yamltext.MergeOfNoMap))
			continue
		}
		pairs = append(pairs, source.Content...)
	}
	return pairs
}

func isCurlyQuoted(value string) bool {
	return strings.HasPrefix(value, "“") && strings.HasSuffix(value, "”") || strings.HasPrefix(value, "‘") && strings.HasSuffix(value, "’")
}
