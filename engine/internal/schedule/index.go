package schedule

import (
	"iter"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// namespace finds a namespace's pods by label.
type namespace struct {
	name      string
	labels    labels.Set
	residents []*resident
	byLabel   map[string]labelIndex // only the keys that a selector has asked for
}

// labelIndex holds pods by the value of one label.
type labelIndex map[string]map[*resident]struct{}

func (s *State) namespace(name string) *namespace {
	ns := s.namespaces[name]
	if ns == nil {
		ns = &namespace{name: name, byLabel: map[string]labelIndex{}}
		ns.setLabels(nil)
		s.namespaces[name] = ns
	}
	return ns
}

func (ns *namespace) setLabels(set map[string]string) {
	ns.labels = labels.Set{corev1.LabelMetadataName: ns.name} // the API server gives this to every namespace
	maps.Copy(ns.labels, set)
}

func (ns *namespace) add(r *resident) {
	r.slot = len(ns.residents)
	ns.residents = append(ns.residents, r)
	for key, index := range ns.byLabel {
		index.add(key, r)
	}
}

func (ns *namespace) remove(r *resident) {
	end := len(ns.residents) - 1
	last := ns.residents[end]
	ns.residents[r.slot], last.slot = last, r.slot
	ns.residents[end] = nil
	ns.residents = ns.residents[:end]
	for key, index := range ns.byLabel {
		delete(index[r.pod.Labels[key]], r)
	}
}

func (index labelIndex) add(key string, r *resident) {
	value, ok := r.pod.Labels[key]
	if !ok {
		return
	}
	if index[value] == nil {
		index[value] = map[*resident]struct{}{}
	}
	index[value][r] = struct{}{}
}

func (ns *namespace) index(key string) labelIndex {
	index := ns.byLabel[key]
	if index == nil {
		index = labelIndex{}
		for _, r := range ns.residents {
			index.add(key, r)
		}
		ns.byLabel[key] = index
	}
	return index
}

// matching yields the pods that the selector picks, in no order. It looks only
// at those under the selector's rarest label, if it requires one.
func (ns *namespace) matching(selector labels.Selector) iter.Seq[*resident] {
	return func(yield func(*resident) bool) {
		requirements, selectable := selector.Requirements()
		if !selectable {
			return
		}
		offer := func(r *resident) bool { return !selector.Matches(labels.Set(r.pod.Labels)) || yield(r) }
		index, values := ns.narrowest(requirements)
		if index == nil {
			for _, r := range ns.residents {
				if !offer(r) {
					return
				}
			}
		}
		for _, value := range values {
			for r := range index[value] {
				if !offer(r) {
					return
				}
			}
		}
	}
}

func (ns *namespace) narrowest(requirements labels.Requirements) (best labelIndex, bestValues []string) {
	fewest := len(ns.residents) + 1
	for _, req := range requirements {
		if op := req.Operator(); op != selection.In && op != selection.Equals {
			continue
		}
		index, values, size := ns.index(req.Key()), req.Values().UnsortedList(), 0
		for _, value := range values {
			size += len(index[value])
		}
		if size < fewest {
			best, bestValues, fewest = index, values, size
		}
	}
	return best, bestValues
}

// topology numbers the values of one node label, so that a pass over all nodes
// can count by slice index and hash no strings.
type topology struct {
	key     string
	domains map[string]int
	byHost  []int
}

const (
	unlabelled = -1 // the node lacks the label
	unseen     = -2 // a foreign node has a value that no node of the state has
)

func (s *State) topology(key string) *topology {
	t := s.topologies[key]
	if t == nil {
		t = &topology{key: key, domains: map[string]int{}}
		for _, h := range s.sortedHosts() {
			t.set(h)
		}
		s.topologies[key] = t
	}
	return t
}

func (t *topology) set(h *host) {
	for len(t.byHost) <= h.id {
		t.byHost = append(t.byHost, unlabelled)
	}
	domain := t.lookUp(h.node)
	if domain == unseen {
		domain = len(t.domains)
		t.domains[h.node.Labels[t.key]] = domain
	}
	t.byHost[h.id] = domain
}

// of returns the domain of a host that has a Node.
func (t *topology) of(h *host) int {
	if h.id == foreign {
		return t.lookUp(h.node)
	}
	return t.byHost[h.id]
}

func (t *topology) lookUp(node *corev1.Node) int {
	value, ok := node.Labels[t.key]
	if !ok {
		return unlabelled
	}
	if domain, ok := t.domains[value]; ok {
		return domain
	}
	return unseen
}

// where names the host's domain, to end a sentence.
func (t *topology) where(h *host) string {
	if t.key == corev1.LabelHostname {
		return "on this node"
	}
	return "in " + label(t.key, h.node.Labels[t.key])
}
