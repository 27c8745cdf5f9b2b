package schedule

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// occupancy holds, for each domain of a topology, one of the pods found there.
type occupancy struct {
	*topology
	witnesses []*resident // nil until there is one
}

// add keeps the first pod by name, so that a reason reads the same each time.
func (o *occupancy) add(r *resident) {
	domain := o.of(r.host)
	if domain < 0 {
		return
	}
	if o.witnesses == nil {
		o.witnesses = make([]*resident, len(o.domains))
	}
	held := o.witnesses[domain]
	if held == nil || r.pod.Name < held.pod.Name || r.pod.Name == held.pod.Name && r.pod.Namespace < held.pod.Namespace {
		o.witnesses[domain] = r
	}
}

func (o *occupancy) witness(h *host) *resident {
	if domain := o.of(h); domain >= 0 && domain < len(o.witnesses) {
		return o.witnesses[domain]
	}
	return nil
}

// affinityFilter wants a companion in the node's domain of one topology.
type affinityFilter struct {
	occupancy
	terms []*term // a companion matches all of them, not only this topology's
	first bool    // the pod would be its own companion, and there is no other yet
}

func (f *Fit) prepareAffinity() {
	affinity := f.pod.Spec.Affinity
	if affinity == nil || affinity.PodAffinity == nil {
		return
	}
	terms := f.compileTerms(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	if len(terms) == 0 {
		return
	}
	var filters []*affinityFilter
	for _, t := range terms {
		if !slices.ContainsFunc(filters, func(af *affinityFilter) bool { return af.key == t.topologyKey }) {
			filters = append(filters, &affinityFilter{occupancy: occupancy{topology: f.state.topology(t.topologyKey)}, terms: terms})
		}
	}
	matchesAll := func(pod *corev1.Pod) bool {
		ns := f.state.namespace(pod.Namespace)
		return !slices.ContainsFunc(terms, func(t *term) bool { return !t.matches(pod, ns) })
	}
	for r := range f.neighbours(terms[0]) {
		if matchesAll(r.pod) {
			for _, af := range filters {
				af.add(r)
			}
		}
	}
	found := slices.ContainsFunc(filters, func(af *affinityFilter) bool { return af.witnesses != nil })
	for _, af := range filters {
		af.first = !found && matchesAll(f.pod)
		f.filters = append(f.filters, af)
	}
}

func (af *affinityFilter) admits(h *host) bool {
	return af.witness(h) != nil || af.first && af.of(h) != unlabelled
}

func (af *affinityFilter) refusals(h *host) []refusal {
	if af.of(h) == unlabelled {
		return []refusal{refuseUnlabelled(RulePodAffinity, af.key, "pod affinity")}
	}
	var wanted []string
	for _, t := range af.terms {
		wanted = append(wanted, t.String())
	}
	return []refusal{refuse(RulePodAffinity, af.key,
		fmt.Sprintf("pod affinity finds no pod %s %s", strings.Join(slices.Compact(wanted), " and "), af.where(h)),
		"run such a pod there first, or make the pod affinity preferred")}
}

// antiAffinityFilter wants the node's domain free of the pods that this pod
// avoids, or of those that avoid it.
type antiAffinityFilter struct {
	occupancy
	term   *term
	theirs bool // the term is the neighbours'
}

func (f *Fit) prepareAntiAffinity() {
	own := f.compileTerms(antiAffinityTerms(f.pod))
	for _, t := range own {
		filter := &antiAffinityFilter{occupancy: occupancy{topology: f.state.topology(t.topologyKey)}, term: t}
		for r := range f.neighbours(t) {
			filter.add(r)
		}
		if filter.witnesses != nil {
			f.filters = append(f.filters, filter)
		}
	}
	for _, rp := range f.state.repellers.against(f.pod, f.state.namespace(f.pod.Namespace)) {
		filter := &antiAffinityFilter{occupancy: occupancy{topology: f.state.topology(rp.topologyKey)}, term: rp.term, theirs: true}
		for r := range rp.carriers {
			// Where two pods avoid each other, as replicas do, one reason is enough.
			mutual := slices.ContainsFunc(own, func(t *term) bool {
				return t.topologyKey == rp.topologyKey && t.matches(r.pod, f.state.namespace(r.pod.Namespace))
			})
			if f.sees(r) && !mutual {
				filter.add(r)
			}
		}
		if filter.witnesses != nil {
			f.filters = append(f.filters, filter)
		}
	}
}

func (af *antiAffinityFilter) admits(h *host) bool { return af.witness(h) == nil }

func (af *antiAffinityFilter) refusals(h *host) []refusal {
	neighbour, subject := af.witness(h), af.key+" "+af.term.String()
	if af.theirs {
		return []refusal{refuse(RuleNeighbourAntiAffinity, subject,
			fmt.Sprintf("pod %s %s has anti-affinity to pods with %s", neighbour, af.where(h), spellSelector(af.term.selector)),
			fmt.Sprintf("move pod %s, or make its anti-affinity preferred", neighbour))}
	}
	return []refusal{refuse(RulePodAntiAffinity, subject,
		fmt.Sprintf("anti-affinity to pod %s (%s) %s", neighbour, spellSelector(af.term.selector), af.where(h)),
		fmt.Sprintf("move pod %s, or make the anti-affinity preferred", neighbour))}
}

func antiAffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		return affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}
