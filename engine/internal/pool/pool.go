// Package pool is pure: it says whether a pod spec selects a pool of nodes, and points it at
// another. A pool is a label selector. Whether a pod then fits a node is for package schedule.
package pool

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/runbook/runbook/engine/internal/placement"
)

type (
	rule = corev1.NodeSelectorRequirement
	term = corev1.NodeSelectorTerm
)

// A Pool is the nodes that meet all of some rules.
type Pool struct{ rules []rule }

var operators = map[selection.Operator]corev1.NodeSelectorOperator{
	selection.Equals: corev1.NodeSelectorOpIn, selection.DoubleEquals: corev1.NodeSelectorOpIn, selection.In: corev1.NodeSelectorOpIn,
	selection.NotEquals: corev1.NodeSelectorOpNotIn, selection.NotIn: corev1.NodeSelectorOpNotIn,
	selection.Exists: corev1.NodeSelectorOpExists, selection.DoesNotExist: corev1.NodeSelectorOpDoesNotExist,
	selection.GreaterThan: corev1.NodeSelectorOpGt, selection.LessThan: corev1.NodeSelectorOpLt,
}

// Of returns the pool that a selector picks.
func Of(selector labels.Selector) (p Pool) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		p.rules = append(p.rules, rule{Key: r.Key(), Operator: operators[r.Operator()], Values: r.ValuesUnsorted()})
	}
	return p
}

// SelectedBy reports whether a placement asks for the pool, in its nodeSelector or its required
// node affinity. It must ask for each label that the pool has. To merely allow the pool is not enough.
func (p Pool) SelectedBy(placed placement.Placement) bool {
	return slices.ContainsFunc(p.require(placed).terms, p.isAskedForBy)
}

func (p Pool) isAskedForBy(t term) bool {
	marks := p.marks()
	for _, mark := range marks {
		if !slices.ContainsFunc(t.MatchExpressions, func(r rule) bool { return asksFor(r, mark) }) {
			return false
		}
	}
	both := slices.Concat(p.rules, t.MatchExpressions)
	return len(marks) > 0 && !slices.ContainsFunc(p.rules, func(r rule) bool { return !canHold(both, r.Key) })
}

// marks returns the rules that demand a label. The others only keep nodes out of the pool.
func (p Pool) marks() []rule {
	return slices.DeleteFunc(slices.Clone(p.rules), func(r rule) bool { return !demandsLabel(r) })
}

func demandsLabel(r rule) bool {
	return r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists
}

// asksFor reports whether a rule is as specific about a label as a pool's mark is.
func asksFor(r, mark rule) bool {
	return r.Key == mark.Key && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == mark.Operator)
}

// canHold reports whether some node could meet all the rules about one key. Comparisons
// of numbers are taken to hold.
func canHold(rules []rule, key string) bool {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.Key != key })
	nodes := []labels.Set{{}, {key: "a value that no rule can name"}}
	for _, r := range rules {
		for _, value := range r.Values {
			nodes = append(nodes, labels.Set{key: value})
		}
	}
	return slices.ContainsFunc(nodes, func(node labels.Set) bool {
		return !slices.ContainsFunc(rules, func(r rule) bool { return !admits(r, node) })
	})
}

func admits(r rule, node labels.Set) bool {
	value, has := node[r.Key]
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return has && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !has || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpDoesNotExist:
		return !has
	default:
		return has
	}
}
