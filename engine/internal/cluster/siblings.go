package cluster

import (
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Siblings lets the pods of one controller share the parts that they have in
// common, which is about half of a trimmed pod.
type Siblings struct{ first sync.Map }

// Share makes a pod that nobody else holds yet use the first of its siblings' parts.
// It is safe for concurrent use.
func (s *Siblings) Share(object metav1.Object) {
	pod, ok := object.(*corev1.Pod)
	if !ok || len(pod.OwnerReferences) == 0 {
		return
	}
	stored, found := s.first.LoadOrStore([2]string{pod.Namespace, pod.OwnerReferences[0].Name}, pod)
	if found {
		first := stored.(*corev1.Pod)
		shareEqual(&pod.Labels, first.Labels)
		shareEqual(&pod.OwnerReferences, first.OwnerReferences)
		shareEqual(&pod.Spec.Containers, first.Spec.Containers)
		shareEqual(&pod.Spec.InitContainers, first.Spec.InitContainers)
		shareEqual(&pod.Spec.Volumes, first.Spec.Volumes)
		shareEqual(&pod.Spec.Tolerations, first.Spec.Tolerations)
		shareEqual(&pod.Spec.NodeSelector, first.Spec.NodeSelector)
		shareEqual(&pod.Spec.Affinity, first.Spec.Affinity)
		shareEqual(&pod.Spec.TopologySpreadConstraints, first.Spec.TopologySpreadConstraints)
	}
}

func shareEqual[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}
