package spec

import (
	"cmp"
	"reflect"
)

func docOf(owner reflect.Type, f field) string {
	return cmp.Or(f.Tag.Get("doc"), kubernetesDocs[owner.Name()][f.key])
}

const (
	hardRules = "requiredDuringSchedulingIgnoredDuringExecution"
	softRules = "preferredDuringSchedulingIgnoredDuringExecution"
)

// kubernetesDocs describes the fields of Kubernetes' types, which have no doc tags.
var kubernetesDocs = map[string]map[string]string{
	"Affinity": {
		"nodeAffinity":    "Which nodes the pod may or should run on.",
		"podAffinity":     "Which pods it must or should run near.",
		"podAntiAffinity": "Which pods it must or should keep away from.",
	},
	"LabelSelector": {
		"matchExpressions": "Tests of labels, which must all hold.",
		"matchLabels":      "Labels that must all be there, with these values.",
	},
	"LabelSelectorRequirement": {
		"key":      "The label to test.",
		"operator": "In, NotIn, Exists or DoesNotExist.",
		"values":   "The values for In and NotIn.",
	},
	"NodeAffinity": {
		softRules: "Nodes to favour, by weight.",
		hardRules: "The only nodes that a new pod may go to.",
	},
	"NodeSelector": {"nodeSelectorTerms": "Alternatives, of which a node must match one."},
	"NodeSelectorRequirement": {
		"key":      "The node's label or field to test.",
		"operator": "In, NotIn, Exists, DoesNotExist, Gt or Lt.",
		"values":   "The values for In and NotIn, or one whole number for Gt and Lt.",
	},
	"NodeSelectorTerm": {
		"matchExpressions": "Tests of the node's labels, which must all hold.",
		"matchFields":      "Tests of the node's metadata.name, which must all hold.",
	},
	"PodAffinity": {
		softRules: "Pods to run near if possible, by weight.",
		hardRules: "Pods that a new pod must run near; every term must hold.",
	},
	"PodAffinityTerm": {
		"labelSelector":     "The other pods, by their labels.",
		"matchLabelKeys":    "Labels whose values the other pods must share with this one.",
		"mismatchLabelKeys": "Labels whose values the other pods must not share with this one.",
		"namespaceSelector": "More namespaces to look in, by their labels; {} is all.",
		"namespaces":        "Namespaces to look in. Without these or namespaceSelector, the pod's own.",
		"topologyKey":       "The node label whose value two pods share if they are near each other.",
	},
	"PodAntiAffinity": {
		softRules: "Pods to keep away from if possible, by weight.",
		hardRules: "Pods that a new pod must keep away from; every term must hold.",
	},
	"PreferredSchedulingTerm": {
		"preference": "The nodes to favour.",
		"weight":     "How much this counts, from 1 to 100.",
	},
	"Toleration": {
		"effect":            "NoSchedule, PreferNoSchedule or NoExecute; none stands for all.",
		"key":               "The taint's key; none, with Exists, stands for all.",
		"operator":          "How to compare the taint's value: Equal (the default), Exists, Gt or Lt.",
		"tolerationSeconds": "How long the pod may stay after a NoExecute taint is added; without it, for ever.",
		"value":             "The value to compare the taint's with; none for Exists.",
	},
	"TopologySpreadConstraint": {
		"labelSelector":      "The pods to count, by their labels.",
		"matchLabelKeys":     "Labels whose values the counted pods must share with this one.",
		"maxSkew":            "How many more pods a domain may have than the emptiest.",
		"minDomains":         "With fewer domains than this, the emptiest counts as having no pods.",
		"nodeAffinityPolicy": "Honor (the default) counts only nodes that the pod selects; Ignore counts all.",
		"nodeTaintsPolicy":   "Honor counts only nodes whose taints the pod tolerates; Ignore (the default) counts all.",
		"topologyKey":        "The node label whose values are the domains to spread over.",
		"whenUnsatisfiable":  "DoNotSchedule leaves a pod pending rather than pass maxSkew; ScheduleAnyway places it.",
	},
	"WeightedPodAffinityTerm": {
		"podAffinityTerm": "The other pods, and what counts as near them.",
		"weight":          "How much this counts, from 1 to 100.",
	},
}
