package pool

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/runbook/runbook/engine/internal/placement"
)

// A demand is what a pod requires of a node's labels: all the labels, and any one of the terms.
// An empty term admits every node.
type demand struct {
	labels placement.Labels
	terms  []term
	// lowered holds the rules that were entries of the nodeSelector, and are now in each term.
	lowered []rule
}

// require returns a placement's demand, with all that it says about the pool's keys in the terms.
func (p Pool) require(placed placement.Placement) demand {
	d := demand{labels: maps.Clone(placed.NodeSelector), terms: []term{{}}}
	if a := placed.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		// To Kubernetes an empty term admits no node.
		d.terms = slices.DeleteFunc(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.DeepCopy().NodeSelectorTerms, isEmpty)
	}
	for _, r := range p.rules {
		if value, has := d.labels[r.Key]; has {
			d.lowered = append(d.lowered, rule{Key: r.Key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
			delete(d.labels, r.Key)
		}
	}
	for i := range d.terms {
		d.terms[i].MatchExpressions = with(d.terms[i].MatchExpressions, d.lowered...)
	}
	return d
}

// raise moves to the nodeSelector each of the rules that it can express and every term has.
func (d *demand) raise(rules []rule) {
	for _, r := range rules {
		_, taken := d.labels[r.Key]
		lacking := slices.ContainsFunc(d.terms, func(t term) bool { return !has(t.MatchExpressions, r) })
		if taken || lacking || r.Operator != corev1.NodeSelectorOpIn || len(r.Values) != 1 {
			continue
		}
		d.labels = maps.Collect(maps.All(d.labels))
		d.labels[r.Key] = r.Values[0]
		for i := range d.terms {
			d.terms[i].MatchExpressions = slices.DeleteFunc(d.terms[i].MatchExpressions, func(other rule) bool { return equal(other, r) })
		}
	}
}

// in returns the placement with this demand in place of its own.
func (d *demand) in(placed placement.Placement) placement.Placement {
	var nodes corev1.NodeAffinity
	var affinity corev1.Affinity
	if placed.Affinity != nil {
		affinity = *placed.Affinity
	}
	if affinity.NodeAffinity != nil {
		nodes.PreferredDuringSchedulingIgnoredDuringExecution = affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	if !slices.ContainsFunc(d.terms, isEmpty) {
		nodes.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: d.terms}
	}
	affinity.NodeAffinity = unlessZero(nodes)
	placed.NodeSelector, placed.Affinity = d.labels, unlessZero(affinity)
	return placed
}

func unlessZero[T any](value T) *T {
	if equal(value, *new(T)) {
		return nil
	}
	return &value
}

func isEmpty(t term) bool { return len(t.MatchExpressions)+len(t.MatchFields) == 0 }

func equal[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }

func has[T any](list []T, entry T) bool {
	return slices.ContainsFunc(list, func(other T) bool { return equal(other, entry) })
}

// with returns a copy of the list with those of the entries that it lacks.
func with[T any](list []T, entries ...T) []T {
	list = slices.Clone(list)
	for _, entry := range entries {
		if !has(list, entry) {
			list = append(list, entry)
		}
	}
	return list
}
