package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/yamltext"
)

// A converter turns one piece's YAML into JSON. Given an object's Go type, it
// also keeps as text what that has as text, and refuses what does not fit.
type converter struct {
	piece
	// expanded counts the bytes that the whole file's aliases have stood for.
	expanded *atomic.Int64
	aliases  int // that are being followed
}

func (c *converter) toJSON(node *yaml.Node, t reflect.Type) ([]byte, error) {
	value, err := c.value(node, make([]string, 0, 16), t)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// value converts the node at path, in which "" is an element of a list. Its type may be nil.
func (c *converter) value(node *yaml.Node, path []string, t reflect.Type) (value any, err error) {
	if err := c.charge(node, path); err != nil {
		return nil, err
	}
	inner := t
	if t != nil && nodeKind(t) != node.Kind {
		inner = nil
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.aliases++
		defer func() { c.aliases-- }()
		return c.value(node.Alias, path, t)
	case yaml.MappingNode:
		value, err = c.mapping(node, path, inner)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = c.value(node.Content[i], append(path, ""), typeAt(inner, ""))
		}
		value = list
	case yaml.ScalarNode:
		value = scalar(node, path, t)
	}
	if err == nil && t != nil {
		err = c.fieldError(node, path, checkValue(node, value, t))
	}
	return value, err
}

// charge holds a node to the limits on nesting and on aliases.
func (c *converter) charge(node *yaml.Node, path []string) error {
	const nodeSize = 64
	if len(path) > MaxNesting || c.aliases > MaxNesting {
		return c.errorOn(node.Line, errNesting)
	}
	if c.aliases > 0 && c.expanded.Add(int64(nodeSize+len(node.Value))) > MaxExpansion {
		return c.errorOn(node.Line, errExpansion)
	}
	return nil
}

func (c *converter) mapping(node *yaml.Node, path []string, t reflect.Type) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	if err := c.fill(fields, node, path, t); err != nil || t == nil || t.Kind() != reflect.Struct {
		return fields, err
	}
	for _, f := range fieldsOf(t) {
		if value := fields[f.key]; f.required && (value == nil || value == "") {
			if err := enums[f.of].missing(); err != nil {
				return nil, c.fieldError(node, append(path, f.key), err)
			}
		}
	}
	return fields, nil
}

// fill adds the keys that fields lacks from a map, and then from those that it merges.
func (c *converter) fill(fields map[string]any, node *yaml.Node, path []string, t reflect.Type) error {
	if err := c.charge(node, path); err != nil {
		return err
	}
	if node.Kind == yaml.AliasNode {
		c.aliases++
		defer func() { c.aliases-- }()
		return c.fill(fields, node.Alias, path, t)
	}
	if node.Kind != yaml.MappingNode {
		return c.errorOn(node.Line, errors.New(yamltext.MergeOfNoMap))
	}
	var merged []*yaml.Node
	lines := make(map[string]int, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value, line := resolved(pair[0]), pair[1], pair[0].Line
		err := c.charge(key, path)
		switch _, given := fields[key.Value]; {
		case err != nil:
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case key.Kind != yaml.ScalarNode:
			err = c.errorOn(line, errors.New("a key must be plain text; if this is a template, fill it in or put the value in quotes"))
		case key.Style == 0 && strings.HasPrefix(key.Value, "\u00a0"):
			err = c.errorOn(line, errors.New(yamltext.NoBreakIndent))
		case lines[key.Value] > 0:
			err = repeatedKey(key.Value, c.inFile(lines[key.Value]))
			if len(path) == 0 && !c.isItem {
				err = fmt.Errorf("%w, or if these are several outputs in one file, put a line of --- between them", err)
			}
			err = c.errorOn(line, err)
		case !given:
			fields[key.Value], err = c.value(value, append(path, key.Value), typeAt(t, key.Value))
		}
		lines[key.Value] = line
		if err != nil {
			return err
		}
	}
	for _, source := range merged {
		if err := c.fill(fields, source, path, t); err != nil {
			return err
		}
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// fieldError starts err, unless that is nil, with the name of its field.
func (c *converter) fieldError(node *yaml.Node, path []string, err error) error {
	if err == nil {
		return nil
	}
	var name strings.Builder
	for _, key := range path {
		if key == "" {
			name.WriteString("[]")
		} else {
			name.WriteString("." + key)
		}
	}
	return c.errorOn(node.Line, fmt.Errorf("%s %w", strings.TrimPrefix(name.String(), "."), err))
}
