// Package txntest is a cluster in memory, for testing our own logic: the write loop, the
// undo and takeovers. It stores objects and journals, turns down stale writes, and can
// fail or kill a process at any request that stores. It has no controller, so whatever
// Kubernetes decides is tested on the lab instead.
package txntest

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A Cluster is what its processes share. It is safe for concurrent use.
type Cluster struct {
	// Web must be set before any process connects.
	Web Web

	mu      sync.Mutex
	objects map[cluster.Key]*cluster.Object
	secrets map[string]*corev1.Secret
	leases  map[string]*coordinationv1.Lease
	version int
	// changed is closed, and replaced, at each change of an object.
	changed chan struct{}
}

// Catalog is what a Cluster serves.
var Catalog = func() (served cluster.Catalog) {
	for _, r := range []cluster.Resource{cluster.ConfigMaps, cluster.Namespaces, cluster.Nodes, cluster.Pods, cluster.Secrets, cluster.StatefulSets} {
		served = append(served, cluster.Served{Resource: r})
	}
	return served
}()

// New returns a cluster with the objects of some YAML documents.
func New(documents ...string) *Cluster {
	c := &Cluster{
		objects: map[cluster.Key]*cluster.Object{}, secrets: map[string]*corev1.Secret{}, leases: map[string]*coordinationv1.Lease{},
		changed: make(chan struct{}),
	}
	for _, document := range documents {
		object := &cluster.Object{}
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			panic(err)
		}
		c.put(keyOf(object), object)
	}
	return c
}

func keyOf(object *cluster.Object) cluster.Key {
	return cluster.Key{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// put stores an object, or with nil deletes it.
func (c *Cluster) put(key cluster.Key, object *cluster.Object) {
	c.version++
	close(c.changed)
	c.changed = make(chan struct{})
	if object == nil {
		delete(c.objects, key)
		return
	}
	object.SetResourceVersion(strconv.Itoa(c.version))
	object.SetUID(cmp.Or(object.GetUID(), types.UID("uid-"+object.GetResourceVersion())))
	c.objects[key] = object
}

// Edit changes an object as somebody else would. It does nothing if there is none.
func (c *Cluster) Edit(ref cluster.Ref, edit func(*cluster.Object)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stored := c.objects[ref.Key()]; stored != nil {
		edited := stored.DeepCopy()
		edit(edited)
		c.put(ref.Key(), edited)
	}
}

// State returns every object by name, without what differs between two of its lives.
func (c *Cluster) State() map[string]any {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := map[string]any{}
	for key, stored := range c.objects {
		object := stored.DeepCopy()
		cluster.Unbind(object)
		state[strings.ToLower(key.Kind)+"/"+key.Name] = object.Object
	}
	return state
}

func (c *Cluster) list(q cluster.Query) (objects []*cluster.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, object := range c.objects {
		if key.Kind == q.Resource.Kind && q.Matches(object, cluster.NodeOf(object)) {
			objects = append(objects, object)
		}
	}
	cluster.Sort(objects)
	return objects
}

func (c *Cluster) write(w cluster.Write) (*cluster.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stored, resource := c.objects[w.Ref.Key()], w.Ref.GVR().GroupResource()
	switch {
	case w.Before == nil && stored != nil:
		return nil, apierrors.NewAlreadyExists(resource, w.Ref.Name)
	case w.Before != nil && stored == nil:
		return nil, apierrors.NewNotFound(resource, w.Ref.Name)
	case w.Before != nil && w.Before.GetResourceVersion() != stored.GetResourceVersion():
		return nil, apierrors.NewConflict(resource, w.Ref.Name, errors.New("the object has been modified"))
	}
	after := w.After.DeepCopy()
	c.put(w.Ref.Key(), after)
	return after, nil
}

func (c *Cluster) evict(pod *corev1.Pod) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := cluster.Pods.Ref(pod).Key()
	if stored := c.objects[key]; stored == nil || stored.GetUID() != pod.UID {
		return cluster.ErrGone
	}
	c.put(key, nil)
	return nil
}

func (c *Cluster) nextChange() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}
