package model

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A Change is a write to an object, or the end of a pod. Was is nil for a new
// object, and Is for one that has gone. With neither, it only asks the object's
// controller to look again. A resource that some model Reads has its Go type here,
// and any other is a *cluster.Object.
type Change struct {
	Ref     cluster.Ref
	Was, Is metav1.Object
	// End says what ended a pod.
	End End
}

// An End completes the sentence "the pod would be ...".
type End string

// The ends of a pod.
const (
	Retired        End = "retired" // by its own controller, or with its owner
	Deleted        End = "deleted" // by a step
	Evicted        End = "evicted"
	DeletedByTaint End = "deleted by the taint"
)

// Changes are in the order in which they happened.
type Changes []Change

// Of returns one change for each object of a resource, from its first state to its
// last, sorted by name.
func (changes Changes) Of(resource cluster.Resource) (net Changes) {
	at := map[cluster.Key]int{}
	for _, c := range changes {
		if c.Ref.Resource != resource {
			continue
		}
		switch i, seen := at[c.Ref.Key()]; {
		case !seen:
			at[c.Ref.Key()] = len(net)
			net = append(net, c)
		case !net[i].isWrite():
			net[i] = c
		case c.isWrite():
			net[i].Ref, net[i].Is = c.Ref, c.Is
		}
	}
	slices.SortFunc(net, func(a, b Change) int { return compareRefs(a.Ref, b.Ref) })
	return net
}

func (c Change) isWrite() bool { return c.Was != nil || c.Is != nil }

// Has reports whether any object of these resources has changed.
func (changes Changes) Has(resources ...cluster.Resource) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return slices.Contains(resources, c.Ref.Resource) })
}

// Lost yields the pods that were taken from their controllers, and how.
func (changes Changes) Lost(yield func(*corev1.Pod, End) bool) {
	for _, c := range changes {
		if c.End != "" && c.End != Retired && !yield(c.Was.(*corev1.Pod), c.End) {
			return
		}
	}
}

// nodes returns both sides of a change to a node. Either may be nil.
func (c Change) nodes() (was, is *corev1.Node) {
	was, _ = c.Was.(*corev1.Node)
	is, _ = c.Is.(*corev1.Node)
	return was, is
}

func compareRefs(a, b cluster.Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}
