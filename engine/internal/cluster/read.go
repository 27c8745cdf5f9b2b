package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// Get returns the object of that name, or nil.
func Get(ctx context.Context, s Source, ref Ref) (*Object, error) {
	objects, err := s.Objects(ctx, ref.Query())
	if err != nil || len(objects) == 0 {
		return nil, err
	}
	return objects[0], nil
}

// A Detail says how much of an object a reader needs.
type Detail int

// The levels of detail.
const (
	WithStatus   Detail = iota
	NoStatus            // the answer may leave the status out
	WithManagers        // the same, and it has the managedFields
)

// GetAll returns the objects of those names, with nil for one that is missing.
// Many objects of one resource cost a list, not a request each.
func GetAll(ctx context.Context, s Source, refs []Ref, detail Detail) ([]*Object, error) {
	const worthAList = 20
	type scope struct {
		resource  Resource
		namespace string
	}
	wanted := map[scope]int{}
	for _, ref := range refs {
		wanted[scope{ref.Resource, ref.Namespace}]++
	}
	queryFor := func(ref Ref) Query {
		if wanted[scope{ref.Resource, ref.Namespace}] < worthAList {
			return ref.Query()
		}
		return Query{Resource: ref.Resource, Namespace: ref.Namespace, NoStatus: detail != WithStatus, Managers: detail == WithManagers}
	}
	if len(refs) > 1 {
		ctx = Together(ctx, func() (queries []Query) {
			for _, ref := range refs {
				queries = append(queries, queryFor(ref))
			}
			return queries
		})
	}
	listed := map[scope]map[string]*Object{}
	objects := make([]*Object, len(refs))
	for i, ref := range refs {
		var err error
		in := scope{ref.Resource, ref.Namespace}
		if wanted[in] < worthAList {
			objects[i], err = Get(ctx, s, ref)
			if err != nil {
				return nil, err
			}
			continue
		}
		if listed[in] == nil {
			all, err := s.Objects(ctx, queryFor(ref))
			if err != nil {
				return nil, err
			}
			listed[in] = make(map[string]*Object, len(all))
			for _, object := range all {
				listed[in][object.GetName()] = object
			}
		}
		objects[i] = listed[in][ref.Name]
	}
	return objects, nil
}

// CatalogOf returns all that a source serves. Only a live cluster, or a copy of one, knows that.
func CatalogOf(ctx context.Context, s Source) (Catalog, error) {
	server, knows := s.(interface {
		Catalog(context.Context) (Catalog, error)
	})
	if !knows {
		return nil, fmt.Errorf("what the cluster serves is %w", ErrUnknowable)
	}
	return server.Catalog(ctx)
}

// Indexes reports whether a source finds a namespace's objects by their controller at no cost.
// It is then best asked for each controller, and any other source once for them all.
func Indexes(ctx context.Context, s Source, namespace string) bool {
	index, has := s.(interface {
		Indexes(ctx context.Context, namespace string) bool
	})
	return has && index.Indexes(ctx, namespace)
}

// ControllerOf returns the UID of an object's controller, or "".
func ControllerOf(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return ""
}

// List is Source.Typed for a caller that knows the type.
func List[T metav1.Object](ctx context.Context, s Source, q Query) ([]T, error) {
	objects, err := s.Typed(ctx, q)
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed, err
}

// Sort puts objects in the order of a Source's answers.
func Sort[T metav1.Object](objects []T) {
	inOrder := func(a, b T) int {
		return cmp.Or(strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
	}
	if slices.IsSortedFunc(objects, inOrder) {
		return
	}
	// Reading a whole object's name takes two map lookups, so it is read once.
	type named struct {
		namespace, name string
		object          T
	}
	list := make([]named, len(objects))
	for i, object := range objects {
		list[i] = named{object.GetNamespace(), object.GetName(), object}
	}
	slices.SortFunc(list, func(a, b named) int {
		return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name))
	})
	for i := range list {
		objects[i] = list[i].object
	}
}

// NodeOf returns the node that a pod is bound to, and "" for any other object.
func NodeOf(object metav1.Object) string {
	switch object := object.(type) {
	case *corev1.Pod:
		return object.Spec.NodeName
	case *Object:
		spec, _ := object.Object["spec"].(map[string]any)
		node, _ := spec["nodeName"].(string)
		return node
	}
	return ""
}

// ToTyped converts a built-in object to its Go type.
func ToTyped(object *Object) (metav1.Object, error) {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return typed.(metav1.Object), nil
}

// FromTyped converts a built-in object from its Go type.
func FromTyped(resource Resource, typed metav1.Object) (*Object, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", resource.Ref(typed), err)
	}
	fields["apiVersion"], fields["kind"] = resource.APIVersion(), resource.Kind
	return &Object{Object: fields}, nil
}

// BareNode converts a node without its status, which is most of it.
func BareNode(node *corev1.Node) (*Object, error) {
	return FromTyped(Nodes, &struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              corev1.NodeSpec `json:"spec"`
	}{node.ObjectMeta, node.Spec})
}

// Trim drops, in place, what neither admission, placement nor readiness depends on. It is
// what lets a large cluster fit in memory.
func Trim(object metav1.Object) {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch object := object.(type) {
	case *corev1.Pod:
		trimPod(object)
	case *corev1.Node:
		object.Status.Images = nil
	case *appsv1.ControllerRevision:
		object.Data = runtime.RawExtension{}
	case *appsv1.ReplicaSet:
		if object.Spec.Replicas != nil && *object.Spec.Replicas == 0 {
			object.Spec.Template = corev1.PodTemplateSpec{}
		}
	}
}

func trimPod(pod *corev1.Pod) {
	mirror, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	pod.Annotations = nil
	if isMirror {
		pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: mirror}
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{
				Name:          c.Name,
				Resources:     corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits},
				RestartPolicy: c.RestartPolicy,
				Ports:         kept(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 || pod.Spec.HostNetwork }),
			}
		}
	}
	pod.Spec.Volumes = kept(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.EmptyDir != nil || v.CSI != nil
	})
	pod.Spec.SecurityContext, pod.Spec.ImagePullSecrets, pod.Spec.EphemeralContainers = nil, nil, nil
	pod.Status = corev1.PodStatus{
		Phase:   pod.Status.Phase,
		Reason:  pod.Status.Reason,
		Message: pod.Status.Message,
		Conditions: kept(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady || c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue
		}),
		ContainerStatuses: kept(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
			func(s corev1.ContainerStatus) bool { return s.State.Waiting != nil }),
	}
}

// kept copies the elements that pass, so that the original can be freed.
func kept[T any](all []T, keep func(T) bool) []T {
	var some []T
	for _, element := range all {
		if keep(element) {
			some = append(some, element)
		}
	}
	return some
}

// Unbind removes, in place, all that ties an object to one life in one cluster.
func Unbind(object *Object) {
	delete(object.Object, "status")
	metadata, _ := object.Object["metadata"].(map[string]any)
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, key)
	}
}
