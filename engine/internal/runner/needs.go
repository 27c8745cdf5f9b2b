package runner

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/step"
)

// needs collects, while a run is rehearsed, the permissions that it will take. It
// goes by what steps ask for, not by what happens to change today, so that a role
// made from it still serves tomorrow. A nil needs collects nothing.
type needs struct {
	// access is true for what the run cannot do without, and false for what it
	// uses if it has it.
	access map[cluster.Access]bool
	taints map[corev1.Taint]bool
	// rehearsed is set once the rehearsal's own reads are among them.
	rehearsed bool
}

func (s *session) needs() *needs {
	if s.watcher == nil {
		return nil
	}
	return s.watcher.needs
}

func (n *needs) require(all ...cluster.Access) {
	if n != nil {
		for _, access := range all {
			n.access[access] = true
		}
	}
}

func (n *needs) want(resource cluster.Resource, namespace string, verbs ...string) {
	if n != nil {
		for _, verb := range verbs {
			n.offer(resource.Access(verb, namespace, ""))
		}
	}
}

func (n *needs) offer(access cluster.Access) {
	if !n.access[access] {
		n.access[access] = false
	}
}

func (n *needs) read(q cluster.Query, watching bool) {
	verbs := []string{"list"}
	if q.Name != "" {
		verbs = []string{"get"}
	}
	if watching {
		verbs = append(verbs, "list", "watch")
	}
	name := q.Name
	if q.Resource == cluster.Pods {
		name = "" // a pod's name is only today's
	}
	for _, verb := range verbs {
		n.require(q.Resource.Access(verb, q.Namespace, name))
	}
	if q.Resource != cluster.Secrets {
		// Which objects are read, and whether by name, depends on the day.
		n.want(q.Resource, q.Namespace, append(verbs, "get", "list")...)
	}
}

func (n *needs) edit(e step.Edit) {
	if n == nil {
		return
	}
	ref, name := e.Ref, ""
	if e.Named {
		name = ref.Name
	}
	if ref.Resource == cluster.Nodes && e.Mutate != nil && e.Read != nil {
		n.noteTaints(e)
	}
	n.read(ref.Query(), e.Verb != step.Update)
	switch e.Verb {
	case step.Update:
		n.require(ref.Access("patch", ref.Namespace, name))
	case step.Ensure:
		n.require(ref.Access("patch", ref.Namespace, name))
		fallthrough
	case step.Remove:
		n.require(ref.Access("create", ref.Namespace, ""), ref.Access("delete", ref.Namespace, name))
	}
	if ref.IsWorkload() {
		n.recovery([]cluster.Ref{ref})
	} else if e.Reactions != nil && e.Read != nil {
		n.recovery(refsOf(e.Reactions(e.Read.Object, e.Read.Object), func(e cluster.Reaction) cluster.Ref { return e.Workload }))
	} else if ref.Resource == cluster.Nodes || ref.Resource == cluster.Pods || ref.Resource == cluster.Namespaces {
		n.rehearsal()
	}
}

// noteTaints finds out what an edit puts on a node by trying it on a bare one.
func (n *needs) noteTaints(e step.Edit) {
	bare := map[string]any{"apiVersion": "v1", "kind": "Node"}
	_ = e.Mutate(bare) // a patch that needs more of a node shows its taints in the changes
	for _, taint := range step.Taints(bare) {
		if n.taints[taint] = true; taint.Effect == corev1.TaintEffectNoExecute {
			n.want(cluster.Pods, "", "get", "list", "watch")
			n.mayLook("")
		}
	}
	if spec, _ := bare["spec"].(map[string]any); spec["unschedulable"] == true {
		n.taints[corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}] = true
	}
}

// mayLook wants what it takes to follow the workloads of a namespace, or of all.
func (n *needs) mayLook(namespace string) {
	for _, resource := range append([]cluster.Resource{cluster.Pods, cluster.ReplicaSets, cluster.Revisions}, cluster.Workloads...) {
		n.want(resource, namespace, "get", "list", "watch")
	}
	n.want(cluster.Nodes, "", "get", "list", "watch")
}

// recovery wants what a rollback may take to bring the workloads back.
func (n *needs) recovery(workloads []cluster.Ref) {
	for _, ref := range workloads {
		n.mayLook(ref.Namespace)
		n.want(evictions, ref.Namespace, "create")
		if ref.Resource == cluster.StatefulSets {
			n.want(cluster.Pods, ref.Namespace, "delete")
		}
	}
	if len(workloads) > 0 {
		n.want(cluster.Pods, "", "list", "watch") // to see what else keeps a pod off a node
		n.rehearsal()
	}
}

// rehearsal wants what the run's own rehearsal reads.
func (n *needs) rehearsal() {
	if n == nil || n.rehearsed {
		return
	}
	n.rehearsed = true
	for _, access := range rehearsal.Reads {
		n.offer(access)
	}
}

var evictions = cluster.Resource{Version: "v1", Plural: "pods/eviction", Namespaced: true}

func (n *needs) evictions(workloads []cluster.Ref) {
	if n.recovery(workloads); len(workloads) == 0 {
		n.require(evictions.Access("create", "", ""))
		n.mayLook("")
		n.rehearsal()
	}
	for _, ref := range workloads {
		n.require(evictions.Access("create", ref.Namespace, ""))
	}
}

func (n *needs) removal(m cluster.Removal) {
	if m.Cause == cluster.ByStuck {
		n.require(cluster.Pods.Access("delete", m.Pod.Namespace, ""))
	} else {
		n.require(evictions.Access("create", m.Pod.Namespace, ""))
	}
}

func (n *needs) upgrade(up step.Upgrade) {
	if n == nil {
		return
	}
	for _, rule := range up.Access() {
		for _, verb := range rule.Verbs {
			n.require(cluster.Access{Verb: verb, Group: rule.Group, Resource: rule.Resource, Namespace: rule.Namespace, Name: rule.Name})
		}
	}
	n.recovery(up.Workloads)
}

// state requires what the journal and the lock take.
func (n *needs) state(namespace string) {
	n.require(
		cluster.Secrets.Access("create", namespace, ""), cluster.Secrets.Access("get", namespace, ""), cluster.Secrets.Access("list", namespace, ""),
		cluster.Leases.Access("create", namespace, ""), cluster.Leases.Access("get", namespace, live.LockName), cluster.Leases.Access("update", namespace, live.LockName),
	)
	n.want(cluster.Events, namespace, "create")
	n.offer(cluster.Namespaces.Access("get", "", "kube-system"))
	n.offer(cluster.Namespaces.Access("get", "", namespace))
}

// list returns the permissions, sorted, less those that a wider one covers.
func (n *needs) list(onlyRequired bool) []cluster.Access {
	has := func(a cluster.Access) bool {
		required, listed := n.access[a]
		return listed && (required || !onlyRequired)
	}
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(n.access), cluster.Access.Compare), func(a cluster.Access) bool {
		anyName, anywhere := a, a
		anyName.Name, anywhere.Name, anywhere.Namespace = "", "", ""
		return !has(a) || a != anyName && has(anyName) || a != anywhere && has(anywhere)
	})
}
