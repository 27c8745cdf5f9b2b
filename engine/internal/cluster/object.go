package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Gone waits until the objects no longer exist. Another object of the same name
// does not count.
func Gone(refs ...Ref) Condition {
	return func(ctx context.Context, r Reader) (Progress, error) {
		p := Progress{Total: len(refs)}
		objects, err := GetAll(ctx, r, refs, NoStatus)
		for i, object := range objects {
			switch {
			case object == nil || object.GetUID() != refs[i].UID:
				p.Ready++
			case len(object.GetFinalizers()) > 0:
				p.Wait("", "%s is still there, held by the finalizers %v", refs[i], object.GetFinalizers())
			default:
				p.Wait("", "%s is still terminating", refs[i])
			}
		}
		return p, err
	}
}

// Taints returns a node's taints, without their times.
func Taints(node map[string]any) []corev1.Taint {
	spec, _ := node["spec"].(map[string]any)
	list, _ := spec["taints"].([]any)
	taints := make([]corev1.Taint, len(list))
	for i, entry := range list {
		fields, _ := entry.(map[string]any)
		key, _ := fields["key"].(string)
		value, _ := fields["value"].(string)
		effect, _ := fields["effect"].(string)
		taints[i] = corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	}
	return taints
}

// WorkloadRef returns a rendered object's reference, if it is a workload.
func WorkloadRef(object *Object) (Ref, bool) {
	i := slices.IndexFunc(Workloads, func(r Resource) bool { return r.GVK() == object.GroupVersionKind() })
	if i < 0 {
		return Ref{}, false
	}
	return Workloads[i].Ref(object), true
}

// GeneratedFrom returns the prefix of a controlled pod's name, and "" for any other object.
func GeneratedFrom(resource Resource, object *Object) string {
	if resource != Pods || metav1.GetControllerOf(object) == nil {
		return ""
	}
	return object.GetGenerateName()
}

// RefsOf returns the reference of each item.
func RefsOf[T any](items []T, ref func(T) Ref) []Ref {
	refs := make([]Ref, len(items))
	for i, item := range items {
		refs[i] = ref(item)
	}
	return refs
}
