package yamltext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const byteOrderMark = "\uFEFF"

// maxValues bounds a document with its aliases expanded, and so also ends a cycle of them.
const maxValues = 200_000

// Settings reads a text that holds one map of settings, as JSON would decode it. A text
// without any gives an empty map. An error starts with the line of the fault.
func Settings(text string) (map[string]any, error) {
	root, err := settingsRoot(text)
	if err != nil || root == nil {
		return map[string]any{}, err
	}
	return valueOf(root).(map[string]any), nil
}

// settingsRoot returns the map that a text holds, or nil. Any node in it can be given to valueOf.
func settingsRoot(text string) (*yaml.Node, error) {
	roots, fault := Parse(strings.TrimPrefix(text, byteOrderMark))
	switch {
	case fault != nil:
		return nil, fmt.Errorf("line %d: %s", fault.Line, fault.Message)
	case len(roots) == 0:
		return nil, nil
	case len(roots) > 1:
		return nil, fmt.Errorf("line %d: a second document begins; keep one", roots[1].Line)
	case roots[0].Kind != yaml.MappingNode:
		return nil, fmt.Errorf("line %d: this is not a map of settings; write each as key: value", roots[0].Line)
	}
	room := maxValues
	return roots[0], checkNode(roots[0], &room)
}

func checkNode(node *yaml.Node, room *int) error {
	*room--
	if *room < 0 {
		return fmt.Errorf("line %d: with its aliases expanded, the document has more than %d values; use fewer", node.Line, maxValues)
	}
	for _, inner := range resolved(node).Content {
		if err := checkNode(inner, room); err != nil {
			return err
		}
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		switch {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: this key is not plain text; write it out", key.Line)
		case seen[key.Value] != 0:
			return fmt.Errorf("line %d: the key %q is already on line %d; keep one", key.Line, key.Value, seen[key.Value])
		}
		seen[key.Value] = key.Line
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isMerge(key *yaml.Node) bool { return key.ShortTag() == "!!merge" }

func valueOf(node *yaml.Node) any {
	node = resolved(node)
	switch node.Kind {
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = valueOf(item)
		}
		return list
	case yaml.MappingNode:
		fields := mergedInto(node)
		for pair := range slices.Chunk(node.Content, 2) {
			if !isMerge(pair[0]) {
				fields[pair[0].Value] = valueOf(pair[1])
			}
		}
		return fields
	}
	return scalarOf(node)
}

// mergedInto returns what a map takes from others through its merge key.
func mergedInto(mapping *yaml.Node) map[string]any {
	fields := map[string]any{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if !isMerge(pair[0]) {
			continue
		}
		value := valueOf(pair[1])
		sources, isList := value.([]any)
		if !isList {
			sources = []any{value}
		}
		for _, source := range slices.Backward(sources) {
			taken, _ := source.(map[string]any)
			maps.Copy(fields, taken)
		}
	}
	return fields
}

// scalarOf reads yes, no, on and off as Kubernetes does. What JSON has no type for stays text.
func scalarOf(node *yaml.Node) any {
	if truth, isWord := oldBooleans[node.Value]; isWord && node.Style == 0 {
		return truth
	}
	var value any
	if node.Decode(&value) != nil {
		return node.Value
	}
	switch value := value.(type) {
	case nil, bool:
		return value
	case int:
		return int64(value)
	case float64:
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			return value
		}
	}
	return node.Value
}

var oldBooleans = map[string]bool{
	"yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// same compares two values as JSON, in which 1 and 1.0 are one.
func same(a, b any) bool {
	first, _ := json.Marshal(a) // both are plain data
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}
