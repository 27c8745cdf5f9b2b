package rehearsal

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A store holds the copy twice over: typed and trimmed for the models, and whole
// for what steps have written.
type store struct {
	source cluster.Source
	tables map[cluster.Resource]*table
	// onNode indexes the pods' table; the pods without a node are under "".
	onNode map[string]map[types.UID]*corev1.Pod

	// overlay holds every object that differs from the source, by kind and name.
	overlay map[kind]map[name]*record
	// answers keeps what the source said, so that each query is asked once.
	answers map[string][]*cluster.Object
	// defined holds the custom resources that exist only here, with their schemas.
	defined cluster.Catalog
	schemas map[cluster.Resource]*cluster.Schema
}

type (
	kind struct{ group, kind string }
	name = types.NamespacedName
)

func kindOf(r cluster.Resource) kind { return kind{r.Group, r.Kind} }

func nameOf(object metav1.Object) name {
	return name{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// A record is one object of the overlay.
type record struct {
	// original is the object as the source has it, if a step has written over it.
	original *cluster.Object
	// written is the object as steps left it; nil if only a model has changed it.
	written *cluster.Object
	// status holds what a model says of a workload.
	status  map[string]any
	deleted bool
	// reborn is set if it was deleted here and created again.
	reborn bool
}

// A table holds one resource's typed objects. A nil entry is one that is gone.
type table struct {
	byNamespace map[string]map[string]metav1.Object
	// loaded holds the outcome of reading a namespace, or with "" all of them.
	loaded map[string]error
}

func newStore(source cluster.Source) store {
	return store{
		source: source, tables: map[cluster.Resource]*table{}, onNode: map[string]map[types.UID]*corev1.Pod{},
		overlay: map[kind]map[name]*record{}, answers: map[string][]*cluster.Object{}, schemas: map[cluster.Resource]*cluster.Schema{},
	}
}

func (s *store) table(resource cluster.Resource) *table {
	if s.tables[resource] == nil {
		s.tables[resource] = &table{byNamespace: map[string]map[string]metav1.Object{}, loaded: map[string]error{}}
	}
	return s.tables[resource]
}

func (s *store) record(ref cluster.Ref) *record {
	k, n := kindOf(ref.Resource), name{Namespace: ref.Namespace, Name: ref.Name}
	if s.overlay[k] == nil {
		s.overlay[k] = map[name]*record{}
	}
	if s.overlay[k][n] == nil {
		s.overlay[k][n] = &record{}
	}
	return s.overlay[k][n]
}

// load reads a resource of a namespace, or of all, once. What the copy already
// has wins, and a pod that is terminating is taken to have gone.
func (s *store) load(ctx context.Context, resource cluster.Resource, namespace string) error {
	t := s.table(resource)
	if err, tried := t.loaded[""]; tried && err == nil {
		return nil
	}
	if err, tried := t.loaded[namespace]; tried {
		return err
	}
	// Past a few namespaces, one list of all is cheaper than one of each.
	if namespace != "" && len(t.loaded) >= 8 && s.load(ctx, resource, "") == nil {
		return nil
	}
	objects, err := s.source.Typed(ctx, cluster.Query{Resource: resource, Namespace: namespace})
	t.loaded[namespace] = err
	for _, object := range objects {
		if _, known := t.byNamespace[object.GetNamespace()][object.GetName()]; known {
			continue
		}
		if pod, isPod := object.(*corev1.Pod); !isPod || !workload.Terminating(pod) {
			s.put(resource, nameOf(object), object)
		}
	}
	return err
}

// put stores a typed object, or with nil removes it, and returns the one before.
func (s *store) put(resource cluster.Resource, n name, object metav1.Object) metav1.Object {
	t := s.table(resource)
	if t.byNamespace[n.Namespace] == nil {
		t.byNamespace[n.Namespace] = map[string]metav1.Object{}
	}
	before := t.byNamespace[n.Namespace][n.Name]
	t.byNamespace[n.Namespace][n.Name] = object
	if pod, was := before.(*corev1.Pod); was {
		delete(s.onNode[pod.Spec.NodeName], pod.UID)
	}
	if pod, is := object.(*corev1.Pod); is {
		if s.onNode[pod.Spec.NodeName] == nil {
			s.onNode[pod.Spec.NodeName] = map[types.UID]*corev1.Pod{}
		}
		s.onNode[pod.Spec.NodeName][pod.UID] = pod
	}
	return before
}

// get returns a typed object that is loaded, or nil.
func get[T metav1.Object](s *store, resource cluster.Resource, namespace, name string) T {
	object, _ := s.table(resource).byNamespace[namespace][name].(T)
	return object
}

// podsOn returns the pods on a node, in order.
func (s *store) podsOn(node string) []*corev1.Pod {
	pods := make([]*corev1.Pod, 0, len(s.onNode[node]))
	for _, pod := range s.onNode[node] {
		if !workload.Finished(pod) {
			pods = append(pods, pod)
		}
	}
	cluster.Sort(pods)
	return pods
}
