package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// resources holds amounts in the scheduler's units: millicores of CPU, and
// whole units of all else. A pod asks for one of pods.
type resources struct {
	pods, cpu, memory int64
	other             map[corev1.ResourceName]int64
}

func resourcesOf(list corev1.ResourceList) resources {
	var r resources
	for name, quantity := range list {
		switch name {
		case corev1.ResourcePods:
			r.pods = quantity.Value()
		case corev1.ResourceCPU:
			r.cpu = quantity.MilliValue()
		case corev1.ResourceMemory:
			r.memory = quantity.Value()
		default:
			r.addOther(name, quantity.Value())
		}
	}
	return r
}

func (r *resources) add(more resources, sign int64) {
	r.pods += sign * more.pods
	r.cpu += sign * more.cpu
	r.memory += sign * more.memory
	for name, amount := range more.other {
		r.addOther(name, sign*amount)
	}
}

func (r *resources) addOther(name corev1.ResourceName, amount int64) {
	if r.other == nil {
		r.other = map[corev1.ResourceName]int64{}
	}
	r.other[name] += amount
}

func (r *resources) get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourcePods:
		return r.pods
	case corev1.ResourceCPU:
		return r.cpu
	case corev1.ResourceMemory:
		return r.memory
	}
	return r.other[name]
}

// requestsOf returns what the pod takes of a node. One that is being resized
// holds the greater of what it has and what it wants.
func requestsOf(pod *corev1.Pod) resources {
	options := resourcehelper.PodResourcesOptions{UseStatusResources: len(pod.Status.ContainerStatuses) > 0}
	r := resourcesOf(resourcehelper.PodRequests(withDefaultRequests(pod), options))
	r.pods = 1
	return r
}

// A containerList identifies a slice.
type containerList struct {
	first  *corev1.Container
	length int
}

// requestsOf remembers the latest few answers, which must not be edited.
func (s *State) requestsOf(pod *corev1.Pod) resources {
	const most = 1000
	spec := &pod.Spec
	if len(spec.Containers) == 0 || len(spec.InitContainers)+len(spec.Overhead)+len(pod.Status.ContainerStatuses) > 0 || spec.Resources != nil {
		return requestsOf(pod)
	}
	list := containerList{&spec.Containers[0], len(spec.Containers)}
	if _, known := s.requests[list]; !known {
		if len(s.requests) >= most {
			clear(s.requests)
		}
		s.requests[list] = requestsOf(pod)
	}
	return s.requests[list]
}

// withDefaultRequests lets a limit stand for a missing request. The API server
// does that to pods but not to templates.
func withDefaultRequests(pod *corev1.Pod) *corev1.Pod {
	bare := func(c corev1.Container) bool { return hasBareLimit(c.Resources) }
	if !slices.ContainsFunc(pod.Spec.Containers, bare) && !slices.ContainsFunc(pod.Spec.InitContainers, bare) &&
		(pod.Spec.Resources == nil || !hasBareLimit(*pod.Spec.Resources)) {
		return pod
	}
	pod = pod.DeepCopy()
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			r := &containers[i].Resources
			r.Requests = overlay(r.Limits, r.Requests)
		}
	}
	if r := pod.Spec.Resources; r != nil {
		// At the level of the pod, its containers' sum comes before its limit.
		sum := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		maps.DeleteFunc(sum, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory
		})
		r.Requests = overlay(r.Limits, sum, r.Requests)
	}
	return pod
}

func hasBareLimit(r corev1.ResourceRequirements) bool {
	for name := range r.Limits {
		if _, ok := r.Requests[name]; !ok {
			return true
		}
	}
	return false
}

func overlay(lists ...corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	for _, list := range lists {
		maps.Copy(merged, list)
	}
	return merged
}

// resourceFilter wants room for the pod's requests.
type resourceFilter struct {
	wants      resources
	otherNames []corev1.ResourceName
	freed      []*resident
}

func (f *Fit) prepareResources() {
	wants := requestsOf(f.pod)
	f.filters = append(f.filters, &resourceFilter{wants, slices.Sorted(maps.Keys(wants.other)), f.absent})
}

func (rf *resourceFilter) admits(h *host) bool {
	// A request of zero fits even a node that is overcommitted.
	has, used, wants := &h.allocatable, &h.requested, &rf.wants
	if has.pods-used.pods < wants.pods && rf.short(h, corev1.ResourcePods) ||
		has.cpu-used.cpu < wants.cpu && rf.short(h, corev1.ResourceCPU) ||
		has.memory-used.memory < wants.memory && rf.short(h, corev1.ResourceMemory) {
		return false
	}
	for _, name := range rf.otherNames {
		if rf.short(h, name) {
			return false
		}
	}
	return true
}

func (rf *resourceFilter) short(h *host, name corev1.ResourceName) bool {
	want := rf.wants.get(name)
	return want > 0 && want > rf.free(h, name)
}

func (rf *resourceFilter) free(h *host, name corev1.ResourceName) int64 {
	free := h.allocatable.get(name) - h.requested.get(name)
	for _, r := range rf.freed {
		if r.host.name == h.name {
			free += r.requests.get(name)
		}
	}
	return free
}

func (rf *resourceFilter) refusals(h *host) []refusal {
	var refusals []refusal
	if rf.short(h, corev1.ResourcePods) {
		refusals = append(refusals, refuse(RulePodCount, "",
			fmt.Sprintf("full: it takes at most %s", count(int(h.allocatable.pods), "pod")),
			fmt.Sprintf("move %s off the node, or raise its kubelet's maxPods", count(int(1-rf.free(h, corev1.ResourcePods)), "pod"))))
	}
	for _, name := range append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, rf.otherNames...) {
		if !rf.short(h, name) {
			continue
		}
		want, free, total := rf.wants.get(name), rf.free(h, name), h.allocatable.get(name)
		text := fmt.Sprintf("not enough %s: the pod requests %s, and %s of %s is free",
			name, amount(name, want), amount(name, max(free, 0)), amount(name, total))
		var remedies []string
		if want <= total {
			remedies = append(remedies, fmt.Sprintf("free %s of %s on the node", amount(name, want-free), name))
		}
		if free > 0 {
			remedies = append(remedies, fmt.Sprintf("request at most %s of %s", amount(name, free), name))
		}
		if want > total {
			remedies = append(remedies, fmt.Sprintf("use a node with at least %s of %s", amount(name, want), name))
		}
		refusals = append(refusals, refuse(RuleResources, string(name), text, strings.Join(remedies, ", or ")))
	}
	return refusals
}

func amount(name corev1.ResourceName, value int64) string {
	bytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(value, resource.DecimalSI).String()
	case bytes && value%1024 == 0:
		return resource.NewQuantity(value, resource.BinarySI).String()
	}
	return resource.NewQuantity(value, resource.DecimalSI).String()
}
