package schedule

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// Fit judges one pod against nodes. It is valid until its State changes.
type Fit struct {
	state *State
	pod   *corev1.Pod
	// absent pods are taken to have left: the pod itself, and a preemption's victims.
	absent     []*resident
	placement  *placement
	filters    []filter // only those that could refuse this pod
	unmodelled []string
}

// filter is one of the scheduler's rules, prepared for one pod.
type filter interface {
	// admits is the hot path, and does not allocate.
	admits(h *host) bool
	// refusals is asked only about a host that the filter does not admit.
	refusals(h *host) []refusal
}

// Fit prepares to judge the pod, which may be a stored one or made from a
// template. Its spec.nodeName is ignored, and if the state holds this very
// pointer the pod does not count against itself: the question is then where it
// could be placed again.
func (s *State) Fit(pod *corev1.Pod) *Fit {
	return s.fitWithout(pod, nil)
}

func (s *State) fitWithout(pod *corev1.Pod, absent []*resident) *Fit {
	if self := s.pods[pod]; self != nil {
		absent = append(absent, self)
	}
	f := &Fit{state: s, pod: pod, absent: absent, placement: s.placement(&pod.Spec)}
	f.noteUnmodelledFields()
	f.prepareResources()
	f.preparePorts()
	f.prepareVolumes()
	f.prepareAffinity()
	f.prepareAntiAffinity()
	f.prepareSpread()
	return f
}

// Fits reports whether the scheduler could put the pod on the node.
func (f *Fit) Fits(node *corev1.Node) bool {
	return f.admits(f.state.hostFor(node))
}

// Nodes returns the names of all the nodes that the pod fits, sorted.
func (f *Fit) Nodes() []string {
	hosts := f.state.sortedHosts()
	fits, total := make([]bool, len(hosts)), 0
	for i, h := range hosts {
		fits[i] = f.admits(h)
		if fits[i] {
			total++
		}
	}
	names := slices.Grow([]string(nil), total) // callers keep many of these, so it is sized to fit
	for i, h := range hosts {
		if fits[i] {
			names = append(names, h.name)
		}
	}
	return names
}

// On returns everything that keeps the pod off the node, or nil if it fits.
func (f *Fit) On(node *corev1.Node) []Reason {
	return reasonsOf(f.refusals(f.state.hostFor(node)))
}

// Unmodelled says why the answers for this pod cannot be trusted, or is nil.
func (f *Fit) Unmodelled() []string { return f.unmodelled }

// MayPreempt reports whether the pod fits nowhere, but would fit some node if
// that node's pods of lower priority left. It reads spec.priority, which
// admission fills in from the priority class.
func (f *Fit) MayPreempt() bool {
	if policy := f.pod.Spec.PreemptionPolicy; policy != nil && *policy == corev1.PreemptNever {
		return false
	}
	priority, hosts := corev1helpers.PodPriority(f.pod), f.state.sortedHosts()
	if !f.state.hasPodBelow(priority) || slices.ContainsFunc(hosts, f.admits) {
		return false
	}
	for _, h := range hosts {
		if f.placement.verdict(h) != admitted {
			continue
		}
		var victims []*resident
		for _, r := range h.residents {
			if corev1helpers.PodPriority(r.pod) < priority {
				victims = append(victims, r)
			}
		}
		if len(victims) > 0 && f.state.fitWithout(f.pod, victims).admits(h) {
			return true
		}
	}
	return false
}

func (s *State) hasPodBelow(priority int32) bool {
	for p, pods := range s.priorities {
		if p < priority && pods > 0 {
			return true
		}
	}
	return false
}

func (f *Fit) admits(h *host) bool {
	if f.placement.verdict(h) != admitted {
		return false
	}
	for _, filter := range f.filters {
		if !filter.admits(h) {
			return false
		}
	}
	return true
}

func (f *Fit) refusals(h *host) []refusal {
	refusals := f.placement.refusals(h)
	for _, filter := range f.filters {
		if !filter.admits(h) {
			refusals = append(refusals, filter.refusals(h)...)
		}
	}
	return refusals
}

// sees reports whether a pod counts as a neighbour.
func (f *Fit) sees(r *resident) bool {
	return r.host.node != nil && !slices.Contains(f.absent, r)
}

func (f *Fit) doubt(format string, args ...any) {
	f.unmodelled = append(f.unmodelled, fmt.Sprintf(format, args...))
}

func (f *Fit) noteUnmodelledFields() {
	spec := &f.pod.Spec
	if name := spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
		f.doubt("it is placed by the scheduler %s", name)
	}
	for _, gate := range spec.SchedulingGates {
		f.doubt("it waits for the scheduling gate %s", gate.Name)
	}
	for _, claim := range spec.ResourceClaims {
		f.doubt("it needs devices for the resource claim %s", claim.Name)
	}
	if spec.SchedulingGroup != nil {
		f.doubt("it is scheduled as part of a group")
	}
}
