// Package needs collects what a run takes: its permissions, its claim, and what a Job that
// carries it out must tolerate. It goes by what steps ask for, not by what happens to change
// today, so that a role made from it still serves tomorrow.
package needs

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/release"
)

// Needs are those of one run. They are not safe for concurrent use.
type Needs struct {
	// Taints are those that the run may put on a node.
	Taints map[corev1.Taint]bool
	// MayFree holds, by workload, the step that would evict its pods to end a deadlock.
	MayFree map[cluster.Key]string
	// Charts holds the local charts, by the name that the runbook gives.
	Charts map[string]*release.Chart
	// Models is set if rehearsing the run takes the models of the controllers.
	Models bool
	// Run is set if an expression reads the run's id or time.
	Run bool
	// Answers is set if a step waits for a person.
	Answers bool
	// Claim is what the run writes to or disturbs.
	Claim journal.Claim

	// access is true for what the run cannot do without, and false for what it
	// uses if it has it.
	access map[cluster.Access]bool
}

// New returns the needs of a run that has done nothing.
func New() *Needs {
	return &Needs{
		Taints: map[corev1.Taint]bool{}, MayFree: map[cluster.Key]string{}, Charts: map[string]*release.Chart{},
		access: map[cluster.Access]bool{},
	}
}

// Add takes in what undoing the run needs.
func (n *Needs) Add(undo *Needs) {
	for access, required := range undo.access {
		n.access[access] = n.access[access] || required
	}
	maps.Copy(n.Taints, undo.Taints)
	n.Models, n.Answers = n.Models || undo.Models, n.Answers || undo.Answers
	n.Disturbs(undo.Claim)
}

// Disturbs widens the claim.
func (n *Needs) Disturbs(claim journal.Claim) { n.Claim = n.Claim.With(claim) }

// Require adds permissions that the run cannot do without.
func (n *Needs) Require(all ...cluster.Access) {
	for _, access := range all {
		n.access[access] = true
	}
}

// Offer adds permissions that the run uses if it has them.
func (n *Needs) Offer(all ...cluster.Access) {
	for _, access := range all {
		if !n.access[access] {
			n.access[access] = false
		}
	}
}

// Want offers verbs on all of a resource's objects in a namespace, or everywhere.
func (n *Needs) Want(resource cluster.Resource, namespace string, verbs ...string) {
	for _, verb := range verbs {
		n.Offer(resource.Access(verb, namespace, ""))
	}
}

// Read adds what it takes to answer a query once.
func (n *Needs) Read(q cluster.Query) {
	if q.Name != "" {
		n.read(q, "get")
	} else {
		n.read(q, "list")
	}
}

// Watch adds what it takes to keep a query's answer current.
func (n *Needs) Watch(q cluster.Query) {
	n.Read(q)
	n.read(q, "list", "watch")
}

func (n *Needs) read(q cluster.Query, verbs ...string) {
	name := q.Name
	if q.Resource == cluster.Pods {
		name = "" // a pod's name is only today's
	}
	for _, verb := range verbs {
		if !q.Optional {
			n.Require(q.Resource.Access(verb, q.Namespace, name))
		}
	}
	if q.Resource != cluster.Secrets {
		// Which objects are read, and whether by name, depends on the day.
		n.Want(q.Resource, q.Namespace, verbs...)
		n.Want(q.Resource, q.Namespace, "get", "list")
	}
}

// MayLook wants what it takes to follow the workloads of a namespace, or of all.
func (n *Needs) MayLook(namespace string) {
	for _, resource := range append([]cluster.Resource{cluster.Pods, cluster.ReplicaSets, cluster.Revisions}, cluster.Workloads...) {
		n.Want(resource, namespace, "get", "list", "watch")
	}
	// These say where a DaemonSet's pods belong.
	for _, resource := range []cluster.Resource{cluster.Nodes, cluster.Namespaces, cluster.Schedulers} {
		n.Want(resource, "", "get", "list", "watch")
	}
}

// Recovery wants what an undo may take to bring the workloads back.
func (n *Needs) Recovery(workloads ...cluster.Ref) {
	for _, ref := range workloads {
		n.MayLook(ref.Namespace)
		n.Want(evictions, ref.Namespace, "create")
		if ref.Resource == cluster.StatefulSets {
			n.Want(cluster.Pods, ref.Namespace, "delete")
		}
		n.Want(cluster.Pods, "", "list", "watch") // to see what else keeps a pod off a node
		n.Models = true
	}
}

var evictions = cluster.Resource{Version: "v1", Plural: "pods/eviction", Namespaced: true}

// Evictions requires the right to evict the workloads' pods or, given none, any pod.
func (n *Needs) Evictions(workloads ...cluster.Ref) {
	n.Recovery(workloads...)
	for _, ref := range workloads {
		n.Require(evictions.Access("create", ref.Namespace, ""))
	}
	if len(workloads) == 0 {
		n.Require(evictions.Access("create", "", ""))
		n.MayLook("")
		n.Models = true
	}
}

// Removal requires the right to remove one pod.
func (n *Needs) Removal(m cluster.Removal) {
	if m.Cause == cluster.ByStuck {
		n.Require(cluster.Pods.Access("delete", m.Pod.Namespace, ""))
	} else {
		n.Require(evictions.Access("create", m.Pod.Namespace, ""))
	}
}

// All returns every permission, sorted, less those that a wider one covers.
func (n *Needs) All() []cluster.Access { return narrowest(n.access) }

// Required is All for the permissions that the run cannot do without.
func (n *Needs) Required() []cluster.Access {
	required := maps.Clone(n.access)
	maps.DeleteFunc(required, func(_ cluster.Access, is bool) bool { return !is })
	return narrowest(required)
}

func narrowest(access map[cluster.Access]bool) []cluster.Access {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(access), cluster.Access.Compare), func(a cluster.Access) bool {
		anyName, anywhere := a, a
		anyName.Name = ""
		anywhere.Name, anywhere.Namespace = "", ""
		_, hasAnyName := access[anyName]
		_, hasAnywhere := access[anywhere]
		return a != anyName && hasAnyName || a != anywhere && hasAnywhere
	})
}
