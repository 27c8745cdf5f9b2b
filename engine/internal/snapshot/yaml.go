package snapshot

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"gopkg.in/yaml.v3"
)

// A converter turns one piece's YAML into JSON.
type converter struct {
	// start is the line of the file on which the piece starts.
	start int
	// expanded counts the bytes that the whole file's aliases have stood for.
	expanded *atomic.Int64
	aliases  int // that are being followed
}

func (c *converter) toJSON(node *yaml.Node) ([]byte, error) {
	value, err := c.value(node, make([]string, 0, 16))
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// value converts the node at path, in which "" is an element of a list.
func (c *converter) value(node *yaml.Node, path []string) (any, error) {
	const nodeSize = 64
	if len(path) > maxDepth || c.aliases > maxDepth {
		return nil, c.errorAt(node, "values nest more than %d deep, which no Kubernetes object does; remove them", maxDepth)
	}
	if c.aliases > 0 && c.expanded.Add(int64(nodeSize+len(node.Value))) > maxExpansion {
		return nil, c.errorAt(node, "the file's aliases expand to more than %d MiB; write the values out", maxExpansion>>20)
	}
	switch node.Kind {
	case yaml.DocumentNode:
		return c.value(node.Content[0], path)
	case yaml.AliasNode:
		c.aliases++
		defer func() { c.aliases-- }()
		return c.value(node.Alias, path)
	case yaml.MappingNode:
		return c.mapping(node, path)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, element := range node.Content {
			var err error
			if list[i], err = c.value(element, append(path, "")); err != nil {
				return nil, err
			}
		}
		return list, nil
	case yaml.ScalarNode:
		return scalar(node, path), nil
	}
	return nil, nil
}

func (c *converter) mapping(node *yaml.Node, path []string) (any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		var err error
		switch _, repeated := fields[key.Value]; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case repeated:
			err = c.errorAt(key, "%q is given twice; if these are several outputs in one file, put a line of --- between them", key.Value)
		default:
			fields[key.Value], err = c.value(value, append(path, key.Value))
		}
		if err != nil {
			return nil, err
		}
	}
	for _, source := range merged {
		value, err := c.value(source, path)
		if err != nil {
			return nil, err
		}
		defaults, _ := value.(map[string]any)
		for key, value := range defaults {
			if _, given := fields[key]; !given {
				fields[key] = value
			}
		}
	}
	return fields, nil
}

func (c *converter) errorAt(node *yaml.Node, format string, args ...any) error {
	if c.start == 0 {
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("line %d: %s", c.start+node.Line-1, fmt.Sprintf(format, args...))
}

func scalar(node *yaml.Node, path []string) any {
	tag := node.ShortTag()
	if tag == "!!str" || holdsText(path) {
		return node.Value
	}
	var value any
	if !slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, tag) || node.Decode(&value) != nil {
		return node.Value
	}
	if number, ok := value.(float64); ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
		return node.Value
	}
	return value
}

// holdsText reports whether Kubernetes has a string at path, where people write
// such things as true or 1.10 and mean exactly that.
func holdsText(path []string) bool {
	up := func(n int) string {
		if n >= len(path) {
			return ""
		}
		return path[len(path)-1-n]
	}
	switch up(1) {
	case "labels", "annotations", "matchLabels", "nodeSelector":
		return true
	case "data":
		return len(path) == 2 || up(3) == "items"
	case "metadata":
		return slices.Contains([]string{"name", "namespace", "uid", "resourceVersion"}, up(0))
	case "values":
		return up(3) == "matchExpressions" || up(3) == "matchFields"
	}
	return up(0) == "nodeName" || up(0) == "value" && slices.Contains([]string{"taints", "tolerations", "env"}, up(2))
}
