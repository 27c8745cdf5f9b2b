// Package schedule answers whether a pod fits a node, and if not, why not.
//
// It models kube-scheduler's filters on objects that it is handed, and never
// reads a cluster. Scoring is left out, so the answer for a pod is the set of
// nodes where it may land. Admission, and what controllers do, are the caller's.
package schedule

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// State is what the scheduler knows of a cluster. It keeps the pointers that it
// is given: to change an object, hand in a new one. Reads fill caches, so neither
// a State nor its Fits may be used concurrently.
type State struct {
	hosts      map[string]*host
	sorted     []*host // those that have a Node; nil when out of date
	pods       map[*corev1.Pod]*resident
	namespaces map[string]*namespace
	claims     map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes    map[string]*corev1.PersistentVolume
	priorities map[int32]int // how many pods have each
	repellers  repellers
	topologies map[string]*topology
	placements map[string]*placement
	// requests holds those of plain pods, by the containers that a controller's pods share.
	requests map[containerList]resources
}

// host is a node and the pods bound to it. The pods may be known before the
// Node, and outlast it.
type host struct {
	id          int // dense, for slices indexed by host; foreign for a node outside the state
	name        string
	node        *corev1.Node
	revision    uint32 // counts the versions of node
	allocatable resources
	requested   resources
	residents   []*resident
	ports       []heldPort
}

const foreign = -1

// resident is a pod that is bound to a host.
type resident struct {
	pod      *corev1.Pod
	host     *host
	requests resources
	slot     int // its index in namespace.residents
}

// NewState returns a cluster without nodes or pods.
func NewState() *State {
	return &State{
		hosts:      map[string]*host{},
		pods:       map[*corev1.Pod]*resident{},
		namespaces: map[string]*namespace{},
		claims:     map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
		volumes:    map[string]*corev1.PersistentVolume{},
		priorities: map[int32]int{},
		repellers:  repellers{},
		topologies: map[string]*topology{},
		placements: map[string]*placement{},
		requests:   map[containerList]resources{},
	}
}

// SetNode adds the node, or replaces the one of its name.
func (s *State) SetNode(node *corev1.Node) {
	h := s.host(node.Name)
	if h.node == nil {
		s.sorted = nil
	}
	h.node = node
	h.revision++
	h.allocatable = resourcesOf(node.Status.Allocatable)
	for _, t := range s.topologies {
		t.set(h)
	}
}

// RemoveNode forgets a node. Pods still bound to it count nowhere.
func (s *State) RemoveNode(name string) {
	if h := s.hosts[name]; h != nil {
		h.node, s.sorted = nil, nil
	}
}

// Node returns the node of that name, or nil.
func (s *State) Node(name string) *corev1.Node {
	if h := s.hosts[name]; h != nil {
		return h.node
	}
	return nil
}

// Nodes returns every node, sorted by name.
func (s *State) Nodes() []*corev1.Node {
	hosts := s.sortedHosts()
	nodes := make([]*corev1.Node, len(hosts))
	for i, h := range hosts {
		nodes[i] = h.node
	}
	return nodes
}

// Sparse reports whether a node has fewer pods than the average.
func (s *State) Sparse(name string) bool {
	h := s.hosts[name]
	return h != nil && len(h.residents)*len(s.hosts) < len(s.pods)
}

// AddPod counts the pod against the node in its spec.nodeName. It ignores a pod
// that is unbound, finished or already there.
func (s *State) AddPod(pod *corev1.Pod) {
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if finished || pod.Spec.NodeName == "" || s.pods[pod] != nil {
		return
	}
	h := s.host(pod.Spec.NodeName)
	r := &resident{pod: pod, host: h, requests: s.requestsOf(pod)}
	s.pods[pod] = r
	h.residents = append(h.residents, r)
	h.requested.add(r.requests, 1)
	for _, port := range hostPorts(&pod.Spec) {
		h.ports = append(h.ports, heldPort{port, r})
	}
	s.namespace(pod.Namespace).add(r)
	s.repellers.add(r)
	s.priorities[corev1helpers.PodPriority(pod)]++
}

// RemovePod undoes AddPod of the same pointer, and ignores any other.
func (s *State) RemovePod(pod *corev1.Pod) {
	r := s.pods[pod]
	if r == nil {
		return
	}
	delete(s.pods, pod)
	h := r.host
	h.residents = slices.DeleteFunc(h.residents, func(other *resident) bool { return other == r })
	h.requested.add(r.requests, -1)
	h.ports = slices.DeleteFunc(h.ports, func(p heldPort) bool { return p.holder == r })
	s.namespace(pod.Namespace).remove(r)
	s.repellers.remove(r)
	s.priorities[corev1helpers.PodPriority(pod)]--
}

// SetNamespace records a namespace's labels, which namespaceSelectors match.
func (s *State) SetNamespace(ns *corev1.Namespace) {
	s.namespace(ns.Name).setLabels(ns.Labels)
}

// SetClaim adds or replaces a claim that pods may mount.
func (s *State) SetClaim(claim *corev1.PersistentVolumeClaim) {
	s.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
}

// SetVolume adds or replaces a volume that claims may be bound to.
func (s *State) SetVolume(volume *corev1.PersistentVolume) {
	s.volumes[volume.Name] = volume
}

func (s *State) host(name string) *host {
	h := s.hosts[name]
	if h == nil {
		h = &host{id: len(s.hosts), name: name}
		s.hosts[name] = h
	}
	return h
}

// hostFor also serves a node that is not the state's own, such as an edited
// copy: that one is judged as it is, with the pods bound to its name.
func (s *State) hostFor(node *corev1.Node) *host {
	known := s.hosts[node.Name]
	if known != nil && known.node == node {
		return known
	}
	h := &host{id: foreign, name: node.Name, node: node, allocatable: resourcesOf(node.Status.Allocatable)}
	if known != nil {
		h.requested, h.residents, h.ports = known.requested, known.residents, known.ports
	}
	return h
}

func (s *State) sortedHosts() []*host {
	if s.sorted == nil {
		for _, h := range s.hosts {
			if h.node != nil {
				s.sorted = append(s.sorted, h)
			}
		}
		slices.SortFunc(s.sorted, func(a, b *host) int { return strings.Compare(a.name, b.name) })
	}
	return s.sorted
}

func (r *resident) String() string { return r.pod.Namespace + "/" + r.pod.Name }
