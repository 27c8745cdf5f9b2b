package spec

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// A Command is a program with its arguments. Unlike in other lists, each entry gives
// exactly one value, since one more or less would shift the rest.
type Command []string

func (d decoder) command(node *yaml.Node, dst *Command, what string) outcome {
	if d.isTemplate(node) {
		value, result := d.evaluate(node, what, eval.List)
		if result == absent {
			return d.failf(node, "%s came out nil; give it a list that starts with the program", what)
		}
		if result != known {
			return result
		}
		node, d.data = d.nodeFor(value, node, what), true
	}
	switch {
	case node.Tag == faultyTag:
		return unknown
	case isNull(node):
		return absent
	case node.Kind != yaml.SequenceNode:
		return d.failf(node, "%s must be a list of the program and its arguments, such as [ls, -l]; for a line of shell, write [sh, -c, LINE]", what)
	case len(node.Content) == 0:
		return d.failf(node, "%s is empty; give the program and its arguments", what)
	}
	result := known
	*dst = make(Command, len(node.Content))
	for i, entry := range node.Content {
		result = max(result, d.argument(entry, &(*dst)[i], "an entry of "+what))
	}
	if result == known && (*dst)[0] == "" {
		return d.failf(node, "the first entry of %s is empty; name the program", what)
	}
	return result
}

func (d decoder) argument(node *yaml.Node, dst *string, what string) outcome {
	if d.isTemplate(node) {
		value, result := d.evaluate(node, what, eval.String, eval.Int, eval.Bool)
		if result == unknown {
			return result
		}
		node = d.nodeFor(value, node, what)
	}
	switch {
	case node.Tag == faultyTag:
		return unknown
	case isNull(node):
		return d.failf(node, `%s has no value, and without it the later arguments would shift; give it one, or "" for an empty argument`, what)
	case node.Kind != yaml.ScalarNode:
		return d.failf(node, "%s must be one argument, not %s; put text in quotes, or give the whole list as one expression", what, describe(node))
	case strings.ContainsRune(node.Value, 0):
		return d.failf(node, "%s holds a NUL character, which no argument can; remove it", what)
	}
	*dst = node.Value
	return known
}
