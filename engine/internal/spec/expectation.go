package spec

import (
	"regexp"

	"gopkg.in/yaml.v3"
)

// An Expectation is a field that holds a bare expression, or else one number or a list of them.
type Expectation struct {
	Expr
	Numbers []int64
}

// statusClass matches how other tools spell a class of HTTP statuses.
var statusClass = regexp.MustCompile(`^[1-5][xX*]{2}$`)

func (d decoder) expectation(node *yaml.Node, dst *Expectation, what string) outcome {
	switch {
	case node.Kind == yaml.SequenceNode && len(node.Content) == 0:
		return d.failf(node, "%s is an empty list, so nothing would pass; fill it in or remove it", what)
	case node.Kind == yaml.SequenceNode, node.ShortTag() == "!!int":
		return d.decode(node, &dst.Numbers, what)
	case statusClass.MatchString(node.Value):
		class := int(node.Value[0]-'0') * 100
		return d.failf(node, "%s takes no pattern such as %s; write status in %d..%d, or list the statuses. Without it, any 2xx passes", what, node.Value, class, class+99)
	}
	return d.condition(node, &dst.Expr, what)
}
