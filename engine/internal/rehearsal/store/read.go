package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

var _ cluster.Source = (*Store)(nil)

// Resolve implements cluster.Source.
func (s *Store) Resolve(ctx context.Context, name string) (cluster.Resource, error) {
	resource, err := s.source.Resolve(ctx, name)
	if err == nil {
		return resource, nil
	}
	if defined, unknown := s.defined.Resolve(name); unknown == nil {
		return defined, nil
	}
	return resource, err
}

// Schema implements cluster.Source.
func (s *Store) Schema(ctx context.Context, resource cluster.Resource) (*cluster.Schema, error) {
	if schema, defined := s.schemas[resource]; defined {
		return schema, nil
	}
	return s.source.Schema(ctx, resource)
}

// Indexes is for cluster.Indexes.
func (s *Store) Indexes(context.Context, string) bool { return true }

// Typed implements cluster.Source.
func (s *Store) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	if err := s.Load(ctx, q.Resource, q.Namespace); err != nil {
		return nil, err
	}
	var found []metav1.Object
	switch t := s.table(q.Resource); {
	case q.Nodes != nil:
		for _, node := range q.Nodes {
			for _, pod := range s.onNode[node] {
				if q.Matches(pod, node) {
					found = append(found, pod)
				}
			}
		}
		cluster.Sort(found)
	case q.Namespace != "":
		found = t.byNamespace[q.Namespace].find(q)
	default:
		for _, namespace := range slices.Sorted(maps.Keys(t.byNamespace)) {
			found = append(found, t.byNamespace[namespace].find(q)...)
		}
	}
	return found, nil
}

// Objects implements cluster.Source.
func (s *Store) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	overlay := s.overlay[kindOf(q.Resource)]
	if n := (name{Namespace: q.Namespace, Name: q.Name}); q.Name != "" && overlay[n] != nil {
		overlay = map[name]*record{n: overlay[n]}
	} else if q.Name != "" {
		overlay = nil
	}
	var found []*cluster.Object
	if q.Name == "" || overlay == nil {
		answer, err := s.ask(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, object := range answer {
			if overlay[nameOf(object)] == nil && !s.namespaceDeleted(object.GetNamespace()) {
				found = append(found, object)
			}
		}
	}
	for n, rec := range overlay {
		if rec.deleted || q.Namespace != "" && q.Namespace != n.Namespace || s.namespaceDeleted(n.Namespace) {
			continue
		}
		if pod := Get[*corev1.Pod](s, cluster.Pods, n.Namespace, n.Name); q.Resource == cluster.Pods && pod != nil && !q.Matches(pod, pod.Spec.NodeName) {
			continue
		}
		object, err := s.whole(ctx, q, n, rec)
		if err != nil {
			return nil, err
		}
		if object != nil && q.Matches(object, cluster.NodeOf(object)) {
			found = append(found, object)
		}
	}
	cluster.Sort(found)
	return found, nil
}

func (s *Store) namespaceDeleted(namespace string) bool {
	rec := s.overlay[kindOf(cluster.Namespaces)][name{Name: namespace}]
	return rec != nil && rec.deleted
}

// ask puts a query to the source, once.
func (s *Store) ask(ctx context.Context, q cluster.Query) (answer []*cluster.Object, err error) {
	if _, onlyHere := s.schemas[q.Resource]; onlyHere {
		return nil, nil
	}
	// Nodes that are about to be edited are needed by the models anyway.
	if q.Resource == cluster.Nodes && q.NoStatus && q.Name == "" && s.Load(ctx, cluster.Nodes, "") == nil {
		return s.bareNodes(q)
	}
	key := fmt.Sprint(q)
	if answer, asked := s.answers[key]; asked {
		return answer, nil
	}
	if answer, err = s.source.Objects(ctx, q); err == nil {
		s.answers[key] = answer
	}
	return answer, err
}

// bareNodes converts the nodes that no step has written.
func (s *Store) bareNodes(q cluster.Query) (nodes []*cluster.Object, err error) {
	written := s.overlay[kindOf(cluster.Nodes)]
	for node := range In[*corev1.Node](s, cluster.Nodes, "") {
		if written[nameOf(node)] == nil && q.Matches(node, "") {
			bare, err := cluster.BareNode(node)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, bare)
		}
	}
	return nodes, nil
}

// whole returns an object of the overlay with what the models have made of it.
func (s *Store) whole(ctx context.Context, q cluster.Query, n name, rec *record) (object *cluster.Object, err error) {
	resource := q.Resource
	pod := Get[*corev1.Pod](s, cluster.Pods, n.Namespace, n.Name)
	if resource != cluster.Pods {
		pod = nil
	}
	switch object = rec.written; {
	case object != nil:
	case pod != nil && Imagined(pod.UID):
		return cluster.FromTyped(resource, pod)
	default:
		answer, err := s.ask(ctx, cluster.Query{Resource: resource, Namespace: n.Namespace, Name: n.Name})
		if err != nil || len(answer) == 0 {
			return nil, err
		}
		object = answer[0]
	}
	switch {
	case pod != nil && (Imagined(pod.UID) || pod.Spec.NodeName != cluster.NodeOf(object)):
		modelled, err := cluster.FromTyped(resource, pod)
		object = object.DeepCopy()
		if pod.Spec.NodeName != "" {
			object.Object["spec"].(map[string]any)["nodeName"] = pod.Spec.NodeName
		}
		return withStatus(object, fieldsOf(modelled)["status"]), err
	case rec.status != nil:
		return withStatus(object, rec.status), nil
	case resource == cluster.Nodes && !q.NoStatus && object.Object["status"] == nil:
		return s.withNodeStatus(object)
	}
	return object, nil
}

// withNodeStatus gives a node that was edited without its status that status back.
func (s *Store) withNodeStatus(object *cluster.Object) (*cluster.Object, error) {
	node := Get[*corev1.Node](s, cluster.Nodes, "", object.GetName())
	if node == nil {
		return object, nil
	}
	whole, err := cluster.FromTyped(cluster.Nodes, node)
	return withStatus(object, fieldsOf(whole)["status"]), err
}

func withStatus(object *cluster.Object, status any) *cluster.Object {
	fields := maps.Clone(object.Object)
	fields["status"] = status
	return &cluster.Object{Object: fields}
}

func fieldsOf(object *cluster.Object) map[string]any {
	if object == nil {
		return nil
	}
	return object.Object
}
