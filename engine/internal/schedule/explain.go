package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Rule names one of the scheduler's rules.
type Rule string

// The rules that are modelled.
const (
	RuleNodeSelector    Rule = "nodeSelector"
	RuleNodeAffinity    Rule = "nodeAffinity"
	RuleCordon          Rule = "cordon"
	RuleTaint           Rule = "taint"
	RulePodCount        Rule = "podCount"
	RuleResources       Rule = "resources"
	RuleHostPort        Rule = "hostPort"
	RuleVolume          Rule = "volume"
	RulePodAffinity     Rule = "podAffinity"
	RulePodAntiAffinity Rule = "podAntiAffinity"
	// RuleNeighbourAntiAffinity is another pod's anti-affinity to this one.
	RuleNeighbourAntiAffinity Rule = "neighbourAntiAffinity"
	RuleSpread                Rule = "topologySpread"
)

// Reason is one thing that keeps a pod off a node.
type Reason struct {
	Rule Rule `json:"rule"`
	// Text names the taint, label, neighbour or shortage.
	Text string `json:"text"`
	// Remedy is the smallest change that removes this reason.
	Remedy string `json:"remedy"`
}

// Group is a set of nodes that refuse a pod alike. Without reasons, they fit it.
type Group struct {
	Nodes   []string `json:"nodes"`
	Reasons []Reason `json:"reasons,omitempty"`
}

// refusal is a Reason with its subject: what stays the same from node to node,
// such as the resource that is short, while the text gives each node's figures.
type refusal struct {
	Reason
	subject string
}

func refuse(rule Rule, subject, text, remedy string) refusal {
	return refusal{Reason{rule, text, remedy}, subject}
}

func refuseUnlabelled(rule Rule, key, user string) refusal {
	return refuse(rule, "no "+key, fmt.Sprintf("no label %s, which its %s needs", key, user), "give the node a label "+key)
}

func reasonsOf(refusals []refusal) []Reason {
	var reasons []Reason
	for _, r := range refusals {
		reasons = append(reasons, r.Reason)
	}
	return reasons
}

// How much is spelled out before a list is folded.
const (
	maxVariants = 5 // groups that differ only in their figures or neighbours
	maxGroups   = 3 // in a summary, as are the next two
	maxNames    = 3
	maxReasons  = 3
)

// Explain judges every node and groups those with the same reasons. Nodes that
// fit come first, then those that the pod selects, then the rest; within these,
// the control plane comes last, and otherwise those with the most reasons. Where many nodes
// differ only in a figure or a neighbour's name they form one group, whose text says which
// node it quotes.
func (f *Fit) Explain() []Group {
	families := map[string][]*Group{} // by the subjects of their reasons
	variants := map[string]*Group{}   // by those and the texts
	for _, h := range f.state.sortedHosts() {
		refusals := f.refusals(h)
		var family, texts string
		for _, r := range refusals {
			family += string(r.Rule) + " " + r.subject + "\n"
			texts += r.Text + "\n"
		}
		g := variants[family+texts]
		if g == nil {
			g = &Group{Reasons: reasonsOf(refusals)}
			variants[family+texts] = g
			families[family] = append(families[family], g)
		}
		g.Nodes = append(g.Nodes, h.name)
	}
	var groups []Group
	for _, family := range families {
		if len(family) > maxVariants {
			family = []*Group{merge(family)}
		}
		for _, g := range family {
			groups = append(groups, *g)
		}
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(
			a.labelsAmiss()-b.labelsAmiss(), a.controlPlaneTaints()-b.controlPlaneTaints(),
			len(a.Reasons)-len(b.Reasons), strings.Compare(a.Nodes[0], b.Nodes[0]),
		)
	})
	return groups
}

func merge(family []*Group) *Group {
	merged := &Group{Reasons: slices.Clone(family[0].Reasons)}
	for _, g := range family {
		merged.Nodes = append(merged.Nodes, g.Nodes...)
	}
	slices.Sort(merged.Nodes)
	for i, quoted := range merged.Reasons {
		if slices.ContainsFunc(family, func(g *Group) bool { return g.Reasons[i] != quoted }) {
			merged.Reasons[i].Text += fmt.Sprintf(" (on %s; the others are alike)", family[0].Nodes[0])
		}
	}
	return merged
}

// labelsAmiss counts the reasons that mean the pod was not meant for these nodes.
func (g Group) labelsAmiss() int {
	amiss := 0
	for _, r := range g.Reasons {
		if r.Rule == RuleNodeSelector || r.Rule == RuleNodeAffinity {
			amiss++
		}
	}
	return amiss
}

// controlPlaneTaints counts the reasons that no remedy should do away with, while there are other nodes.
func (g Group) controlPlaneTaints() (n int) {
	for _, r := range g.Reasons {
		if strings.HasPrefix(r.Text, "taint node-role.kubernetes.io/master") || strings.HasPrefix(r.Text, "taint node-role.kubernetes.io/control-plane") {
			n++
		}
	}
	return n
}

// Summary puts the groups from Explain on one line, folding long lists.
func Summary(groups []Group) string {
	if len(groups) == 0 {
		return "the cluster has no nodes"
	}
	shown := groups[:min(len(groups), maxGroups)]
	var parts []string
	for i, g := range shown {
		nodes := fold(g.Nodes, ", ", maxNames)
		if i > 0 && len(g.Nodes) > maxNames {
			nodes = count(len(g.Nodes), "other node")
		}
		var texts []string
		for _, r := range g.Reasons {
			texts = append(texts, r.Text)
		}
		parts = append(parts, nodes+": "+cmp.Or(fold(texts, ", and ", maxReasons), "the pod fits"))
	}
	rest := 0
	for _, g := range groups[len(shown):] {
		rest += len(g.Nodes)
	}
	if rest > 0 {
		parts = append(parts, count(rest, "more node")+": other reasons")
	}
	return strings.Join(parts, "; ")
}

func fold(items []string, separator string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], separator), len(items)-limit)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
