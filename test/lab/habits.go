package lab

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A PodFilter picks pods. It is called concurrently and must not change the pod.
type PodFilter func(*corev1.Pod) bool

// OnNodes picks the pods that are bound to one of the nodes.
func OnNodes(names ...string) PodFilter {
	return func(pod *corev1.Pod) bool { return slices.Contains(names, pod.Spec.NodeName) }
}

// Labelled picks the pods that have the label.
func Labelled(key, value string) PodFilter {
	return func(pod *corev1.Pod) bool {
		has, found := pod.Labels[key]
		return found && has == value
	}
}

// WithImage picks the pods that run the image.
func WithImage(image string) PodFilter {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Image == image })
	}
}

// Replacements picks the pods that do not exist yet.
func (f Life) Replacements() PodFilter {
	f.t.Helper()
	pods, err := f.lab.own.metadata.Resource(podResource).List(f.t.Context(), metav1.ListOptions{})
	must(f.t, err)
	present := map[types.UID]bool{}
	for _, pod := range pods.Items {
		present[pod.UID] = true
	}
	return func(pod *corev1.Pod) bool { return !present[pod.UID] }
}

// Give lends a behaviour to the pods that pass every filter, until lift is
// called. The fields that it sets win over the rule and over earlier calls.
func (k *Kubelet) Give(behaviour Behaviour, filters ...PodFilter) (lift func()) {
	given := &habit{behaviour, filters}
	k.change(func() { k.habits = append(k.habits, given) })
	return func() {
		k.change(func() {
			// The workers may still be reading the old slice.
			k.habits = slices.DeleteFunc(slices.Clone(k.habits), func(h *habit) bool { return h == given })
		})
	}
}

// A habit is a behaviour that some pods have.
type habit struct {
	Behaviour
	filters []PodFilter
}

func (h *habit) apply(pod *corev1.Pod, to Behaviour) Behaviour {
	if slices.ContainsFunc(h.filters, func(picks PodFilter) bool { return !picks(pod) }) {
		return to
	}
	return Behaviour{
		ReadyAfter:  cmp.Or(h.ReadyAfter, to.ReadyAfter),
		EndAfter:    cmp.Or(h.EndAfter, to.EndAfter),
		Unready:     h.Unready || to.Unready,
		FinishAfter: cmp.Or(h.FinishAfter, to.FinishAfter),
		ExitCode:    cmp.Or(h.ExitCode, to.ExitCode),
	}
}
