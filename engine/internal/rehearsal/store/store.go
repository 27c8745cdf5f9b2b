// Package store is the rehearsal's copy of a cluster. It reads from its source
// whatever it is first asked for, and keeps every change to itself. It knows of no
// controller: what follows from a change is the business of package model.
package store

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A Store holds the copy twice over: typed and trimmed for the models, and whole
// for what steps have written. It is not safe for concurrent use.
type Store struct {
	source cluster.Source
	tables map[cluster.Resource]*table
	// onNode indexes the pods' table; the pods without a node are under "".
	onNode map[string]map[types.UID]*corev1.Pod
	// ending holds the real pods that are taken to have gone, but need their kubelet for that.
	ending   map[name]*corev1.Pod
	watchers []Watcher
	version  int

	// overlay holds every object that differs from the source, by kind and name.
	overlay map[kind]map[name]*record
	// answers keeps what the source said, so that each query is asked once.
	answers map[string][]*cluster.Object
	// defined holds the custom resources that exist only here, with their schemas.
	defined cluster.Catalog
	schemas map[cluster.Resource]*cluster.Schema
}

// A Watcher is told of each change to a typed object, so that it can keep an
// index. Was is nil for a new object, and is for one that has gone.
type Watcher func(was, is metav1.Object)

// New returns a copy of source.
func New(source cluster.Source) *Store {
	return &Store{
		source: source, tables: map[cluster.Resource]*table{}, onNode: map[string]map[types.UID]*corev1.Pod{},
		ending:  map[name]*corev1.Pod{},
		overlay: map[kind]map[name]*record{}, answers: map[string][]*cluster.Object{}, schemas: map[cluster.Resource]*cluster.Schema{},
	}
}

// ImaginedPrefix starts the UID of every object that exists only in a copy.
const ImaginedPrefix = "rehearsed-"

// Imagined reports whether an object exists only in a copy.
func Imagined(uid types.UID) bool { return strings.HasPrefix(string(uid), ImaginedPrefix) }

// NewUID returns the UID for an imagined object.
func (s *Store) NewUID() types.UID {
	s.version++
	return types.UID(fmt.Sprint(ImaginedPrefix, s.version))
}

// Version grows with every change, so that a caller can tell that there was none.
func (s *Store) Version() int { return s.version }

// Watch adds a watcher. Objects that are merely loaded are no change.
func (s *Store) Watch(watcher Watcher) { s.watchers = append(s.watchers, watcher) }

// Source returns the cluster as it really is.
func (s *Store) Source() cluster.Source { return s.source }

func (s *Store) table(resource cluster.Resource) *table {
	if s.tables[resource] == nil {
		s.tables[resource] = &table{byNamespace: map[string]*section{}, loaded: map[string]error{}}
	}
	return s.tables[resource]
}

// Load reads a resource of a namespace, or of all, once. What the copy already
// has wins, and a pod that is terminating is taken to have gone.
func (s *Store) Load(ctx context.Context, resource cluster.Resource, namespace string) error {
	t := s.table(resource)
	if err, tried := t.loaded[""]; tried && err == nil {
		return nil
	}
	if err, tried := t.loaded[namespace]; tried {
		return err
	}
	// Past a few namespaces, one list of all is cheaper than one of each. So it is if all the pods have been read.
	allPods, tried := s.table(cluster.Pods).loaded[""]
	many := len(t.loaded) >= 8 || (resource == cluster.ReplicaSets || resource.IsWorkload()) && tried && allPods == nil
	if namespace != "" && many && s.Load(ctx, resource, "") == nil {
		return nil
	}
	objects, err := s.source.Typed(ctx, cluster.Query{Resource: resource, Namespace: namespace})
	t.loaded[namespace] = err
	for _, object := range objects {
		if _, known := t.get(nameOf(object)); known {
			continue
		}
		if pod, isPod := object.(*corev1.Pod); isPod && workload.Terminating(pod) {
			s.ending[nameOf(pod)] = pod
		} else {
			s.index(t, nameOf(object), object)
		}
	}
	return err
}

// index stores a typed object, or with nil removes it, and returns the one before.
func (s *Store) index(t *table, n name, object metav1.Object) metav1.Object {
	before := t.put(n, object)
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

// Put stores a typed object, or with nil removes it. The store keeps the pointer:
// to change an object, put a new one.
func (s *Store) Put(ref cluster.Ref, object metav1.Object) {
	before := s.index(s.table(ref.Resource), nameIn(ref), object)
	s.version++
	for _, watcher := range s.watchers {
		watcher(before, object)
	}
}

// PutPod stores a pod, which readers of whole objects then see too.
func (s *Store) PutPod(pod *corev1.Pod) {
	ref := cluster.Pods.Ref(pod)
	if rec := s.record(ref); rec.deleted {
		*rec = record{}
	}
	s.Put(ref, pod)
}

// RemovePod is the opposite of PutPod.
func (s *Store) RemovePod(pod *corev1.Pod) {
	ref := cluster.Pods.Ref(pod)
	s.record(ref).deleted = true
	s.Put(ref, nil)
	if !Imagined(pod.UID) {
		s.ending[nameOf(pod)] = pod
	}
}

// Ending yields the real pods that are terminating or have been removed, in no order.
func (s *Store) Ending() iter.Seq[*corev1.Pod] { return maps.Values(s.ending) }

// Ended returns the one of those that has this name, or nil.
func (s *Store) Ended(namespace, pod string) *corev1.Pod {
	return s.ending[name{Namespace: namespace, Name: pod}]
}

// Get returns a typed object that is loaded, or nil.
func Get[T metav1.Object](s *Store, resource cluster.Resource, namespace, name string) T {
	object, _ := s.table(resource).get(types.NamespacedName{Namespace: namespace, Name: name})
	typed, _ := object.(T)
	return typed
}

// In yields the typed objects that are loaded of a namespace, or with "" of all,
// in no order.
func In[T metav1.Object](s *Store, resource cluster.Resource, namespace string) iter.Seq[T] {
	sections := s.table(resource).byNamespace
	if only := sections[namespace]; namespace != "" && only == nil {
		sections = nil
	} else if namespace != "" {
		sections = map[string]*section{namespace: only}
	}
	return func(yield func(T) bool) {
		for _, in := range sections {
			for _, object := range in.byName {
				if typed, exists := object.(T); exists && !yield(typed) {
					return
				}
			}
		}
	}
}

// PodOn returns a pod if it is on that node, or with "" on none.
func (s *Store) PodOn(node string, uid types.UID) *corev1.Pod { return s.onNode[node][uid] }

// PodsOn returns the pods on a node that have not finished, in order.
func (s *Store) PodsOn(node string) []*corev1.Pod {
	pods := make([]*corev1.Pod, 0, len(s.onNode[node]))
	for _, pod := range s.onNode[node] {
		if !workload.Finished(pod) {
			pods = append(pods, pod)
		}
	}
	cluster.Sort(pods)
	return pods
}

// AnyPodOn reports whether some pod on a node matches.
func (s *Store) AnyPodOn(node string, matches func(*corev1.Pod) bool) bool {
	for _, pod := range s.onNode[node] {
		if matches(pod) {
			return true
		}
	}
	return false
}
