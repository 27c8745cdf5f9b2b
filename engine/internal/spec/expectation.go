package spec

import (
	"gopkg.in/yaml.v3"
)

// An Expectation is a field that holds a bare expression, or else one number or a list of them.
type Expectation struct {
	Expr
	Numbers []int64
}

func (d decoder) expectation(node *yaml.Node, dst *Expectation, what string) outcome {
	switch {
	case node.Kind == yaml.SequenceNode && len(node.Content) == 0:
		return d.failf(node, "%s is an empty list, so nothing would pass; fill it in or remove it", what)
	case node.Kind == yaml.SequenceNode, node.ShortTag() == "!!int":
		return d.decode(node, &dst.Numbers, what)
	}
	return d.condition(node, &dst.Expr, what)
}
