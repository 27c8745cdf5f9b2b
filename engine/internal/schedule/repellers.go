package schedule

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// repeller is an anti-affinity term and the bound pods that carry it. Replicas
// share one, so a new pod is matched once for each workload and not for each pod.
type repeller struct {
	*term
	id       string
	carriers map[*resident]struct{}
}

// repellers holds them by what they aim at, and then by id.
type repellers map[aim]map[string]*repeller

// aim is a namespace and a label that every pod matched by a term has. Either is
// empty if the term does not insist on one.
type aim struct{ namespace, key, value string }

func aimOf(t *corev1.PodAffinityTerm) aim {
	var a aim
	if t.NamespaceSelector == nil && len(t.Namespaces) == 1 {
		a.namespace = t.Namespaces[0]
	}
	if t.LabelSelector == nil {
		return a
	}
	if set := t.LabelSelector.MatchLabels; len(set) > 0 {
		a.key = slices.Min(slices.Collect(maps.Keys(set)))
		a.value = set[a.key]
		return a
	}
	for _, req := range t.LabelSelector.MatchExpressions {
		if req.Operator == metav1.LabelSelectorOpIn && len(req.Values) == 1 {
			a.key, a.value = req.Key, req.Values[0]
			break
		}
	}
	return a
}

func (all repellers) add(r *resident) {
	for _, raw := range antiAffinityTerms(r.pod) {
		resolved := resolve(raw, r.pod)
		a, id := aimOf(resolved), fingerprint(resolved)
		if all[a] == nil {
			all[a] = map[string]*repeller{}
		}
		if all[a][id] == nil {
			t, _ := compileTerm(resolved) // a faulty term repels nobody
			all[a][id] = &repeller{t, id, map[*resident]struct{}{}}
		}
		all[a][id].carriers[r] = struct{}{}
	}
}

func (all repellers) remove(r *resident) {
	for _, raw := range antiAffinityTerms(r.pod) {
		resolved := resolve(raw, r.pod)
		a, id := aimOf(resolved), fingerprint(resolved)
		if rp := all[a][id]; rp != nil {
			delete(rp.carriers, r)
			if len(rp.carriers) == 0 {
				delete(all[a], id)
			}
		}
	}
}

// against returns the repellers that match the pod, in a steady order.
func (all repellers) against(pod *corev1.Pod, ns *namespace) []*repeller {
	var matched []*repeller
	collect := func(a aim) {
		for _, rp := range all[a] {
			if rp.matches(pod, ns) {
				matched = append(matched, rp)
			}
		}
	}
	for _, name := range [...]string{ns.name, ""} {
		collect(aim{namespace: name})
		for key, value := range pod.Labels {
			collect(aim{name, key, value})
		}
	}
	slices.SortFunc(matched, func(a, b *repeller) int { return strings.Compare(a.id, b.id) })
	return slices.Compact(matched) // a pod without a namespace finds each twice
}
