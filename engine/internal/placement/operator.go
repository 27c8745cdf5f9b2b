package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// An Operator says what an operator does with its own defaults when it hands a placement on to a template.
type Operator struct {
	NodeSelector Handling `json:"nodeSelector" enum:"merge,replace" doc:"Whether the selector is merged into the operator's own, which is the default, or replaces it."`
	Tolerations  Handling `json:"tolerations" enum:"replace,merge" doc:"Whether the tolerations replace the operator's own, which is the default, or are added to them."`
	Spread       Handling `json:"topologySpreadConstraints" enum:"replace,drop" doc:"With drop, any nodeSelector ends the operator's own spread constraints. By default only other constraints replace them."`
}

// A Handling is what becomes of an operator's own value for one field.
type Handling string

// The handlings.
const (
	Merge   Handling = "merge"
	Replace Handling = "replace"
	Drop    Handling = "drop"
)

// Assumption says, for a plan, what Govern takes for granted.
func (o Operator) Assumption() string {
	if o != (Operator{}) {
		return "An operator hands a placement on as the step's field `operator` says."
	}
	return "An operator gives its workloads the resulting tolerations and node affinity whole, and merges the nodeSelector."
}

// Govern returns a template's placement as the operator is assumed to make it when its
// object goes from was to is. Each kind of affinity replaces its counterpart.
func (o Operator) Govern(template, was, is Placement) Placement {
	next := template.Without(was)
	if len(is.NodeSelector) > 0 {
		if o.NodeSelector == Replace {
			next.NodeSelector = nil
		}
		if o.Spread == Drop {
			next.Spread = nil
		}
		next.NodeSelector = maps.Collect(maps.All(next.NodeSelector))
		maps.Copy(next.NodeSelector, is.NodeSelector)
	}
	if o.Tolerations == Merge {
		next.Tolerations = slices.Concat(next.Without(is).Tolerations, is.Tolerations)
	} else if is.Tolerations != nil {
		next.Tolerations = is.Tolerations
	}
	if is.Spread != nil {
		next.Spread = is.Spread
	}
	if given := is.Affinity; given != nil {
		kept := cmp.Or(next.Affinity, &corev1.Affinity{})
		next.Affinity = &corev1.Affinity{
			NodeAffinity:    cmp.Or(given.NodeAffinity, kept.NodeAffinity),
			PodAffinity:     cmp.Or(given.PodAffinity, kept.PodAffinity),
			PodAntiAffinity: cmp.Or(given.PodAntiAffinity, kept.PodAntiAffinity),
		}
	}
	return next
}
