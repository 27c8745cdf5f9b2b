package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Selects reports whether the node meets the spec's nodeSelector and required
// node affinity.
func Selects(spec *corev1.PodSpec, node *corev1.Node) bool {
	// A malformed term matches nothing, for the scheduler as here.
	ok, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node)
	return ok
}

// placement holds the rules that look at the Node alone: labels, taints and the
// cordon. Pods that agree on them share one, which remembers each node's verdict.
type placement struct {
	nodeSelector map[string]string
	affinity     *corev1.NodeSelector
	required     nodeaffinity.RequiredNodeAffinity
	tolerations  []corev1.Toleration
	verdicts     []rememberedVerdict // by host id
}

type verdict uint8

const (
	unselected verdict = 1 << iota
	tainted
	cordoned
	admitted verdict = 0
)

type rememberedVerdict struct {
	revision uint32
	verdict  verdict
}

// maxPlacements bounds the cache: every DaemonSet pod has a placement of its own.
const maxPlacements = 512

func (s *State) placement(spec *corev1.PodSpec) *placement {
	rules := &corev1.PodSpec{NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations}
	var affinity *corev1.NodeSelector
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		affinity = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		rules.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	key := fingerprint(rules)
	if p := s.placements[key]; p != nil {
		return p
	}
	if len(s.placements) >= maxPlacements {
		clear(s.placements)
	}
	rules = rules.DeepCopy() // the cache outlives this pod, which its owner is free to edit
	p := &placement{
		nodeSelector: rules.NodeSelector,
		affinity:     affinity.DeepCopy(),
		required:     nodeaffinity.NewRequiredNodeAffinity(rules.NodeSelector, rules.Affinity),
		tolerations:  rules.Tolerations,
	}
	s.placements[key] = p
	return p
}

// fingerprint is the same for equal API values: their protobuf form sorts map
// keys, and encoding it into memory cannot fail.
func fingerprint(value interface{ Marshal() ([]byte, error) }) string {
	data, _ := value.Marshal()
	return string(data)
}

func (p *placement) verdict(h *host) verdict {
	if h.id == foreign {
		return p.judge(h.node)
	}
	if missing := h.id + 1 - len(p.verdicts); missing > 0 {
		p.verdicts = append(p.verdicts, make([]rememberedVerdict, missing)...)
	}
	known := &p.verdicts[h.id]
	if known.revision != h.revision {
		*known = rememberedVerdict{h.revision, p.judge(h.node)}
	}
	return known.verdict
}

func (p *placement) judge(node *corev1.Node) verdict {
	v := admitted
	if ok, _ := p.required.Match(node); !ok {
		v |= unselected
	}
	if len(Untolerated(p.tolerations, node.Spec.Taints)) > 0 {
		v |= tainted
	}
	if node.Spec.Unschedulable && !Tolerates(p.tolerations, cordonTaint) {
		v |= cordoned
	}
	return v
}

func (p *placement) refusals(h *host) []refusal {
	var refusals []refusal
	v := p.verdict(h)
	if v&unselected != 0 {
		refusals = append(p.selectorRefusals(h.node), p.affinityRefusals(h.node)...)
	}
	if v&cordoned != 0 {
		refusals = append(refusals, refuse(RuleCordon, "", "cordoned", "uncordon the node"))
	}
	for _, taint := range Untolerated(p.tolerations, h.node.Spec.Taints) {
		if v&cordoned != 0 && taint.MatchTaint(&cordonTaint) {
			continue // it only mirrors the cordon
		}
		refusals = append(refusals, refuse(RuleTaint, taint.ToString(),
			"taint "+taint.ToString()+" is not tolerated", taintRemedy(taint)))
	}
	return refusals
}

func (p *placement) selectorRefusals(node *corev1.Node) []refusal {
	var refusals []refusal
	for _, key := range slices.Sorted(maps.Keys(p.nodeSelector)) {
		want := p.nodeSelector[key]
		got, ok := node.Labels[key]
		if ok && got == want {
			continue
		}
		text := "no label " + label(key, want)
		if ok {
			text = fmt.Sprintf("label %s is %q, not %q", key, got, want)
		}
		refusals = append(refusals, refuse(RuleNodeSelector, key, text,
			fmt.Sprintf("label the node %s=%s, or take %s out of the nodeSelector", key, want, key)))
	}
	return refusals
}

func (p *placement) affinityRefusals(node *corev1.Node) []refusal {
	if p.affinity == nil || meets(node, p.affinity.NodeSelectorTerms...) {
		return nil
	}
	var refusals []refusal
	for _, need := range nearestTerm(p.affinity, node) {
		remedy := "relax that rule of the node affinity"
		if need.fix != "" {
			remedy = need.fix + ", or " + remedy
		}
		refusals = append(refusals, refuse(RuleNodeAffinity, need.rule, "node affinity needs "+need.rule+need.found, remedy))
	}
	return refusals
}

// unmet is a requirement of a node selector term that a node fails.
type unmet struct {
	rule  string
	found string // what the node has instead, as a trailing clause
	fix   string // the change to the node that meets it, if there is one
}

// nearestTerm returns what the node lacks for the term that it comes closest to.
func nearestTerm(selector *corev1.NodeSelector, node *corev1.Node) []unmet {
	var nearest []unmet
	for _, term := range selector.NodeSelectorTerms {
		var lacks []unmet
		for _, req := range term.MatchExpressions {
			if !meets(node, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{req}}) {
				lacks = append(lacks, unmetLabel(req, node))
			}
		}
		for _, req := range term.MatchFields {
			if !meets(node, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{req}}) {
				lacks = append(lacks, unmet{rule: spellRequirement(req)})
			}
		}
		if len(lacks) > 0 && (nearest == nil || len(lacks) < len(nearest)) {
			nearest = lacks
		}
	}
	if nearest == nil {
		return []unmet{{rule: "a term that is not empty"}}
	}
	return nearest
}

func meets(node *corev1.Node, terms ...corev1.NodeSelectorTerm) bool {
	ok, _ := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: terms}).Match(node)
	return ok
}

func unmetLabel(req corev1.NodeSelectorRequirement, node *corev1.Node) unmet {
	need := unmet{rule: spellRequirement(req), found: ", and the node has no such label"}
	if got, ok := node.Labels[req.Key]; ok {
		need.found = fmt.Sprintf(", and the node has %q", got)
	}
	switch op := req.Operator; {
	case op == corev1.NodeSelectorOpIn && len(req.Values) > 0:
		need.fix = "label the node " + req.Key + "=" + req.Values[0]
	case op == corev1.NodeSelectorOpExists:
		need.fix = "label the node " + req.Key + "="
	case op == corev1.NodeSelectorOpNotIn, op == corev1.NodeSelectorOpDoesNotExist:
		need.fix = "remove the node's label " + req.Key
	}
	return need
}

func spellRequirement(req corev1.NodeSelectorRequirement) string {
	values := strings.Join(req.Values, ", ")
	switch req.Operator {
	case corev1.NodeSelectorOpIn:
		return req.Key + " in (" + values + ")"
	case corev1.NodeSelectorOpNotIn:
		return req.Key + " not in (" + values + ")"
	case corev1.NodeSelectorOpExists:
		return "label " + req.Key
	case corev1.NodeSelectorOpDoesNotExist:
		return "no label " + req.Key
	case corev1.NodeSelectorOpGt:
		return req.Key + " > " + values
	case corev1.NodeSelectorOpLt:
		return req.Key + " < " + values
	}
	return fmt.Sprintf("%s %s (%s)", req.Key, req.Operator, values)
}

func label(key, value string) string {
	if value == "" {
		return key
	}
	return key + "=" + value
}
