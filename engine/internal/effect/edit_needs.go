package effect

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/needs"
)

// need notes what an edit takes, and what its undo would.
func (e Edit) need(n *needs.Needs) {
	ref, name := e.Ref, e.roleName()
	n.Read(ref.Query())
	if ref.Resource != cluster.Namespaces { // a team's manifests often hold its namespace, as it is
		n.Disturbs(journal.ClaimOf(ref.Namespace))
	}
	if e.Verb != Remove {
		n.Require(ref.Access("patch", ref.Namespace, name))
	}
	if e.Verb != Update {
		n.Watch(ref.Query())
		n.Require(ref.Access("create", ref.Namespace, ""), ref.Access("delete", ref.Namespace, name))
	}
	n.Recovery(e.Steers...)
	switch {
	case ref.IsWorkload():
		n.Recovery(ref)
	case e.Reactions != nil && e.Read != nil:
		n.Recovery(reacting(e.Reactions(e.Read.Object, e.Read.Object))...)
	case ref.Resource == cluster.Nodes || ref.Resource == cluster.Pods || ref.Resource == cluster.Namespaces:
		n.Models = true
	}
	if ref.Resource == cluster.Nodes && e.Mutate != nil && e.Read != nil {
		e.needTaints(n)
	}
}

// roleName returns the name to which a role can be held, or "".
func (e Edit) roleName() string {
	if e.Named {
		return e.Ref.Name
	}
	return ""
}

// needTaints finds out what an edit puts on a node by trying it on a bare one.
func (e Edit) needTaints(n *needs.Needs) {
	bare := map[string]any{"apiVersion": "v1", "kind": "Node"}
	_ = e.Mutate(bare) // a patch that needs more of a node shows its taints in the changes
	for _, taint := range cluster.Taints(bare) {
		n.Taints[taint] = true
		if taint.Effect == corev1.TaintEffectNoExecute {
			n.MayLook("")
		}
	}
	if change.Keys("spec", "unschedulable").Get(bare) == true {
		n.Taints[corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}] = true
	}
}

// needToGrant notes what it takes to write a role or a binding, in these states, for
// somebody who does not hold all that it grants.
func needToGrant(n *needs.Needs, ref cluster.Ref, states ...*cluster.Object) {
	if ref.Group != rbacv1.GroupName {
		return
	}
	if !strings.HasSuffix(ref.Kind, "Binding") {
		n.Offer(ref.Access("escalate", ref.Namespace, "")) // a request to create has no name
		return
	}
	for _, binding := range states {
		kind, _ := change.Keys("roleRef", "kind").Get(fieldsOf(binding)).(string)
		name, _ := change.Keys("roleRef", "name").Get(fieldsOf(binding)).(string)
		if name != "" {
			n.Offer(cluster.Access{Verb: "bind", Group: ref.Group, Resource: strings.ToLower(kind) + "s", Namespace: ref.Namespace, Name: name})
		}
	}
}
