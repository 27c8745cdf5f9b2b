package schedule

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// term is a required pod affinity or anti-affinity term, ready to match pods.
type term struct {
	selector          labels.Selector
	namespaces        []string
	namespaceSelector labels.Selector // nil if the term has none
	topologyKey       string
}

// resolve fills in what a term takes from the pod that carries it.
func resolve(t corev1.PodAffinityTerm, owner *corev1.Pod) *corev1.PodAffinityTerm {
	t.LabelSelector = withLabelKeys(t.LabelSelector, owner, t.MatchLabelKeys, metav1.LabelSelectorOpIn)
	t.LabelSelector = withLabelKeys(t.LabelSelector, owner, t.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	if len(t.Namespaces) == 0 && t.NamespaceSelector == nil {
		t.Namespaces = []string{owner.Namespace}
	}
	return &t
}

// withLabelKeys narrows a selector by the pod's own values for the keys, unless
// the API server has done so already. A nil selector still matches nothing.
func withLabelKeys(selector *metav1.LabelSelector, pod *corev1.Pod, keys []string, op metav1.LabelSelectorOperator) *metav1.LabelSelector {
	if selector == nil || len(keys) == 0 {
		return selector
	}
	selector = selector.DeepCopy()
	for _, key := range keys {
		value, ok := pod.Labels[key]
		merged := slices.ContainsFunc(selector.MatchExpressions, func(req metav1.LabelSelectorRequirement) bool {
			return req.Key == key && req.Operator == op && slices.Equal(req.Values, []string{value})
		})
		if ok && !merged {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
	return selector
}

// compileSelector gives a selector that matches nothing along with any error.
func compileSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing(), err
	}
	return compiled, nil
}

// compileTerm gives a usable term even with an error: the faulty selector matches nothing.
func compileTerm(resolved *corev1.PodAffinityTerm) (*term, error) {
	t := &term{namespaces: slices.Compact(slices.Sorted(slices.Values(resolved.Namespaces))), topologyKey: resolved.TopologyKey}
	var err error
	if t.selector, err = compileSelector(resolved.LabelSelector); err == nil && resolved.NamespaceSelector != nil {
		t.namespaceSelector, err = compileSelector(resolved.NamespaceSelector)
	}
	return t, err
}

func (f *Fit) compileTerms(terms []corev1.PodAffinityTerm) []*term {
	var compiled []*term
	for _, raw := range terms {
		t, err := compileTerm(resolve(raw, f.pod))
		if err != nil {
			f.doubt("one of its pod affinity rules is not valid: %v", err)
		}
		compiled = append(compiled, t)
	}
	return compiled
}

func (t *term) covers(ns *namespace) bool {
	return slices.Contains(t.namespaces, ns.name) || t.namespaceSelector != nil && t.namespaceSelector.Matches(ns.labels)
}

func (t *term) matches(pod *corev1.Pod, ns *namespace) bool {
	return t.selector.Matches(labels.Set(pod.Labels)) && t.covers(ns)
}

// neighbours yields the pods that a term matches, in no order.
func (f *Fit) neighbours(t *term) iter.Seq[*resident] {
	var covered []*namespace
	if t.namespaceSelector == nil {
		for _, name := range t.namespaces {
			covered = append(covered, f.state.namespace(name))
		}
	} else {
		for _, ns := range f.state.namespaces {
			if t.covers(ns) {
				covered = append(covered, ns)
			}
		}
	}
	return func(yield func(*resident) bool) {
		for _, ns := range covered {
			for r := range ns.matching(t.selector) {
				if f.sees(r) && !yield(r) {
					return
				}
			}
		}
	}
}

// String describes the pods that the term matches, to follow the word "pod".
func (t *term) String() string {
	scopes := slices.Clone(t.namespaces)
	switch {
	case t.namespaceSelector == nil:
	case t.namespaceSelector.Empty():
		scopes = []string{"any namespace"}
	default:
		scopes = append(scopes, "a namespace with "+t.namespaceSelector.String())
	}
	return "with " + spellSelector(t.selector) + " of " + strings.Join(scopes, " or ")
}

func spellSelector(selector labels.Selector) string {
	switch requirements, selectable := selector.Requirements(); {
	case !selectable:
		return "a labelSelector that matches nothing"
	case len(requirements) == 0:
		return "any labels"
	}
	return selector.String()
}
