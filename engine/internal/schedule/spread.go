package schedule

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// spreadFilter keeps to one topology spread constraint that is DoNotSchedule.
type spreadFilter struct {
	*topology
	selector   labels.Selector
	maxSkew    int
	minDomains int
	excluding  verdict // nodes with any of these are left out of the count
	self       int     // 1 if the selector picks the pod itself
	counts     []int32 // matching pods by domain
	eligible   int     // how many domains have a node that counts
	fewest     int
}

func (f *Fit) prepareSpread() {
	var filters []*spreadFilter
	for i := range f.pod.Spec.TopologySpreadConstraints {
		if c := &f.pod.Spec.TopologySpreadConstraints[i]; c.WhenUnsatisfiable == corev1.DoNotSchedule {
			filters = append(filters, f.newSpreadFilter(c))
		}
	}
	for _, sf := range filters {
		sf.count(f, filters)
		f.filters = append(f.filters, sf)
	}
}

func (f *Fit) newSpreadFilter(c *corev1.TopologySpreadConstraint) *spreadFilter {
	selector, err := compileSelector(withLabelKeys(c.LabelSelector, f.pod, c.MatchLabelKeys, metav1.LabelSelectorOpIn))
	if err != nil {
		f.doubt("its topology spread over %s is not valid: %v", c.TopologyKey, err)
	}
	sf := &spreadFilter{topology: f.state.topology(c.TopologyKey), selector: selector, maxSkew: int(c.MaxSkew), minDomains: 1}
	if c.MinDomains != nil {
		sf.minDomains = int(*c.MinDomains)
	}
	if c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor {
		sf.excluding |= unselected
	}
	if c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor {
		sf.excluding |= tainted
	}
	if selector.Matches(labels.Set(f.pod.Labels)) {
		sf.self = 1
	}
	return sf
}

// count fills in the tallies. A node counts only if it has the keys of all the
// pod's constraints, and a pod only until it starts to terminate.
func (sf *spreadFilter) count(f *Fit, all []*spreadFilter) {
	counted := func(h *host) bool {
		return f.placement.verdict(h)&sf.excluding == 0 &&
			!slices.ContainsFunc(all, func(other *spreadFilter) bool { return other.of(h) == unlabelled })
	}
	sf.counts = make([]int32, len(sf.domains))
	if !sf.selector.Empty() { // to the scheduler, an empty selector counts no pod
		for r := range f.state.namespace(f.pod.Namespace).matching(sf.selector) {
			if r.pod.DeletionTimestamp == nil && f.sees(r) && counted(r.host) {
				sf.counts[sf.of(r.host)]++
			}
		}
	}
	seen := make([]bool, len(sf.domains))
	for _, h := range f.state.sortedHosts() {
		domain := sf.of(h)
		if domain == unlabelled || seen[domain] || !counted(h) {
			continue
		}
		seen[domain] = true
		sf.eligible++
		if sf.eligible == 1 || int(sf.counts[domain]) < sf.fewest {
			sf.fewest = int(sf.counts[domain])
		}
	}
}

func (sf *spreadFilter) podsIn(domain int) int {
	if domain == unseen {
		return 0
	}
	return int(sf.counts[domain])
}

// skew is what the domain would have with the pod in it.
func (sf *spreadFilter) skew(domain int) int {
	if sf.eligible < sf.minDomains {
		return sf.podsIn(domain) + sf.self
	}
	return sf.podsIn(domain) + sf.self - sf.fewest
}

func (sf *spreadFilter) admits(h *host) bool {
	domain := sf.of(h)
	return domain != unlabelled && sf.skew(domain) <= sf.maxSkew
}

func (sf *spreadFilter) refusals(h *host) []refusal {
	domain := sf.of(h)
	if domain == unlabelled {
		return []refusal{refuseUnlabelled(RuleSpread, sf.key, "topology spread")}
	}
	against := fmt.Sprintf("against %d in the emptiest domain", sf.fewest)
	remedy := "make room in the emptiest domain"
	if sf.eligible < sf.minDomains {
		against = fmt.Sprintf("with only %d of minDomains %d", sf.eligible, sf.minDomains)
		remedy = "add a node with another " + sf.key
	}
	return []refusal{refuse(RuleSpread, sf.key,
		fmt.Sprintf("topology spread would exceed maxSkew %d: %s with %s %s, %s",
			sf.maxSkew, count(sf.podsIn(domain), "pod"), spellSelector(sf.selector), sf.where(h), against),
		fmt.Sprintf("%s, or raise maxSkew to %d", remedy, sf.skew(domain)))}
}
