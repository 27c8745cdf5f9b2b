package pool

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/placement"
)

// A Move points placements that select one pool at another.
type Move struct {
	Old, New Pool
	// Both has them select the old pool as well.
	Both bool
}

// Apply returns the placement after the move, which keeps its other rules and, where that can
// say it, its form: a nodeSelector stays one, also by way of Both. Applying it again changes nothing.
func (m Move) Apply(placed placement.Placement) (placement.Placement, error) {
	d := m.Old.require(placed)
	if !slices.ContainsFunc(d.terms, m.Old.isAskedForBy) {
		return placed, nil
	}
	var terms []term
	for _, t := range d.terms {
		if !m.Old.isAskedForBy(t) {
			terms = with(terms, t)
			continue
		}
		moved := m.moved(t)
		if key := m.conflict(d, moved); key != "" {
			return placed, fmt.Errorf("what it demands of the label %s rules the new pool out; change that first, or make that label part of the old pool's selector", key)
		}
		terms = with(terms, m.inPlaceOf(t, moved, d)...)
	}
	merged := len(terms) < len(d.terms)
	d.terms = terms
	d.raise(d.lowered)
	if len(d.lowered) > 0 || merged {
		d.raise(m.New.rules)
	}
	return d.in(placed), nil
}

// moved returns the term with the new pool's rules in place of those that ask for the old pool.
func (m Move) moved(t term) term {
	marks := m.Old.marks()
	others := slices.DeleteFunc(slices.Clone(t.MatchExpressions), func(r rule) bool {
		return slices.ContainsFunc(marks, func(mark rule) bool { return asksFor(r, mark) })
	})
	t.MatchExpressions = with(others, m.New.rules...)
	return t
}

// conflict returns a key of the new pool for which no node could meet the term, or "".
func (m Move) conflict(d demand, moved term) string {
	for _, r := range m.New.rules {
		rules := moved.MatchExpressions
		if value, has := d.labels[r.Key]; has {
			rules = with(rules, rule{Key: r.Key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
		}
		if !canHold(rules, r.Key) {
			return r.Key
		}
	}
	return ""
}

// inPlaceOf returns the terms that take the place of one that asks for the old pool.
func (m Move) inPlaceOf(t, moved term, d demand) []term {
	switch {
	case m.Both && has(d.terms, moved):
		return []term{t}
	case m.isOneList(t) && len(d.lowered) == 0:
		return []term{m.relisted(t)}
	case m.Both:
		return []term{t, moved}
	}
	return append(m.remainders(t), moved)
}

// isOneList reports whether the pools are values of one label, which the term has one list of.
func (m Move) isOneList(t term) bool {
	if len(m.Old.rules) != 1 || len(m.New.rules) != 1 {
		return false
	}
	rules := slices.Concat(m.Old.rules, m.New.rules, t.MatchExpressions)
	lists := slices.DeleteFunc(rules, func(r rule) bool { return r.Key != m.Old.rules[0].Key || r.Operator != corev1.NodeSelectorOpIn })
	return len(lists) == 3 && equal(lists[:2], slices.Concat(m.Old.rules, m.New.rules))
}

// relisted returns the term with the new pool's values in its list.
func (m Move) relisted(t term) term {
	old, t := m.Old.rules[0], *t.DeepCopy()
	list := &t.MatchExpressions[slices.IndexFunc(t.MatchExpressions, func(r rule) bool { return asksFor(r, old) })]
	if !m.Both {
		list.Values = without(list.Values, old.Values)
	}
	list.Values = with(list.Values, m.New.rules[0].Values...)
	return t
}

// remainders returns terms for the other pools that the term lists beside the old one.
func (m Move) remainders(t term) (terms []term) {
	for _, mark := range m.Old.marks() {
		for i, r := range t.MatchExpressions {
			rest := without(r.Values, mark.Values)
			if mark.Operator == corev1.NodeSelectorOpIn && asksFor(r, mark) && len(rest) > 0 {
				remainder := t.DeepCopy()
				remainder.MatchExpressions[i].Values = rest
				terms = append(terms, *remainder)
			}
		}
	}
	return terms
}

func without(values, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return slices.Contains(unwanted, value) })
}
