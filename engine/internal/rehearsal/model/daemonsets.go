package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// daemonSets keeps a DaemonSet's pod on each of its nodes, and finds the nodes that
// it loses.
func daemonSets() Model {
	reconcile := reconcileEach(cluster.DaemonSets, controlDaemonSet)
	return Model{
		Reconcile: func(ctx context.Context, w *World, changed Changes) {
			reconcile(ctx, w, slices.Concat(daemonSetsConcerned(ctx, w, changed), changed.Of(cluster.DaemonSets)))
		},
		Review: reviewDaemonSets,
	}
}

// daemonSetsConcerned returns those that see one of the nodes differently now.
func daemonSetsConcerned(ctx context.Context, w *World, changed Changes) (concerned Changes) {
	if !changed.Has(cluster.Nodes, cluster.Namespaces) || !w.Scheduler.start(ctx) {
		return nil
	}
	sets, err := cluster.List[*appsv1.DaemonSet](ctx, w.Store, cluster.Query{Resource: cluster.DaemonSets})
	w.Report.tolerate(err, "DaemonSets")
	nodes := changed.Of(cluster.Nodes)
	for _, d := range sets {
		scoped, scope := daemonScopes(ctx, w, d, changed)
		differs := func(c Change) bool {
			was, is := c.nodes()
			if was == nil || is == nil {
				return true
			}
			ran, stayed := scope.DaemonOn(&d.Spec.Template.Spec, was)
			runs, stays := scope.DaemonOn(&d.Spec.Template.Spec, is)
			return ran != runs || stayed != stays
		}
		if !maps.Equal(scoped, scope) || slices.ContainsFunc(nodes, differs) {
			ref := cluster.DaemonSets.Ref(d)
			w.groups.concern(w.groups.get(ref))
			concerned = append(concerned, Change{Ref: ref})
		}
	}
	return concerned
}

// daemonScopes returns a DaemonSet's scope before the changes, and after them.
func daemonScopes(ctx context.Context, w *World, d *appsv1.DaemonSet, changed Changes) (was, is workload.Scope) {
	is, err := workload.ScopeOf(ctx, w.Store, w.namespaceAnnotations(ctx, d.Namespace))
	w.Report.tolerate(err, "OpenShift's default node selector")
	for _, c := range changed {
		if c.Ref.Resource == cluster.Namespaces && c.Ref.Name == d.Namespace && c.Was != nil {
			was, _ = workload.ScopeOf(ctx, w.Store, c.Was.GetAnnotations()) // it fails as the other does
			return was, is
		}
	}
	return is, is
}

func controlDaemonSet(ctx context.Context, p *pass, d *appsv1.DaemonSet) (*appsv1.DaemonSet, map[string]any) {
	revision := daemonRevision(p, d)
	current := func(pod *corev1.Pod) bool { return pod.Labels[revisionLabel] == revision }
	onNode := map[string]*corev1.Pod{}
	for _, pod := range p.pods {
		onNode[workload.DaemonNode(pod)] = pod
	}
	p.pods = nil
	desired, tolerations := 0, schedule.DaemonTolerations(&d.Spec.Template.Spec)
	_, scope := daemonScopes(ctx, p.world, d, nil)
	stall := sync.OnceValue(func() *Obstacle { return stallOf(p, d, scope) })
	for _, node := range p.world.Scheduler.state.Nodes() {
		if workload.Down(node) {
			continue
		}
		shouldRun, mayStay := scope.DaemonOn(&d.Spec.Template.Spec, node)
		pod := onNode[node.Name]
		updates := pod != nil && !current(pod) && d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
		if updates && mayStay && workload.Ready(pod) && stall() != nil {
			p.obstacle, updates = stall(), false
		}
		if pod != nil && !mayStay || updates {
			p.world.Pods.end(p.group, pod, Retired)
			pod = nil
		}
		if shouldRun {
			desired++
		}
		if pod != nil {
			p.pods = append(p.pods, pod)
		} else if shouldRun {
			pod = p.draft(ctx, &d.Spec.Template, d, cluster.DaemonSets)
			pod.Labels[revisionLabel], pod.Spec.Tolerations = revision, tolerations
			pin(pod, node.Name)
			p.add(ctx, pod)
		}
	}

	seen, ready := *d, int64(p.count(workload.Ready))
	seen.Status.ObservedGeneration = d.Generation
	return &seen, map[string]any{
		"desiredNumberScheduled": int64(desired), "currentNumberScheduled": int64(len(p.pods)),
		"updatedNumberScheduled": int64(p.count(current)), "numberReady": ready, "numberAvailable": ready,
	}
}

// stallOf returns the obstacle of a rollout whose whole allowance goes to nodes that are
// down. Without a surge, a pod that was left on such a node counts too.
func stallOf(p *pass, d *appsv1.DaemonSet, scope workload.Scope) *Obstacle {
	var wanted, down, littered []string
	for _, node := range p.world.Scheduler.state.Nodes() {
		shouldRun, _ := scope.DaemonOn(&d.Spec.Template.Spec, node)
		if shouldRun {
			wanted = append(wanted, node.Name)
		}
		switch {
		case !workload.Down(node):
		case shouldRun:
			down = append(down, node.Name)
		case hasPodOn(p.world, d, node.Name):
			littered = append(littered, node.Name)
		}
	}
	rolling := ptr.Deref(d.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
	field, amount := "maxSurge", rolling.MaxSurge
	if amount == nil || amount.String() == "0" || amount.String() == "0%" {
		field, amount = "maxUnavailable", intstr.ValueOrDefault(rolling.MaxUnavailable, intstr.FromInt32(1))
		down = append(down, littered...)
	}
	allowance, _ := intstr.GetScaledValueFromIntOrPercent(amount, len(wanted), roundUp) // the server has checked it
	if len(down) < max(allowance, 1) {
		return nil
	}
	return &Obstacle{
		Kind:   journal.Pending,
		Cause:  fmt.Sprintf("its rollout would stall: its %s of %s is used up by what is down: %s", field, amount, text.Fold(down, ", ")),
		Remedy: "bring those nodes back or delete them, or raise " + field,
	}
}

// hasPodOn reports whether a DaemonSet has a pod on a node, even one that is terminating.
func hasPodOn(w *World, d *appsv1.DaemonSet, node string) bool {
	pods := slices.AppendSeq(w.Store.PodsOn(node), w.Store.Ending())
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node && metav1.IsControlledBy(pod, d) })
}

// daemonRevision returns the DaemonSet's latest revision, which it makes if the
// template is new.
func daemonRevision(p *pass, d *appsv1.DaemonSet) string {
	latest := &appsv1.ControllerRevision{}
	for revision := range store.In[*appsv1.ControllerRevision](p.world.Store, cluster.Revisions, d.Namespace) {
		if metav1.IsControlledBy(revision, d) && revision.Revision >= latest.Revision {
			latest = revision
		}
	}
	if !store.Imagined(latest.UID) {
		p.group.revision = cmp.Or(p.group.revision, latest.Labels[revisionLabel])
	}
	hash := p.group.revisionOf(&d.Spec.Template)
	if hash != latest.Labels[revisionLabel] {
		uid := p.world.Store.NewUID()
		next := &appsv1.ControllerRevision{Revision: latest.Revision + 1, ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: string(uid), UID: uid, Labels: maps.Clone(d.Spec.Template.Labels),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, cluster.DaemonSets.GVK())},
		}}
		metav1.SetMetaDataLabel(&next.ObjectMeta, revisionLabel, hash)
		p.world.Store.Put(cluster.Revisions.Ref(next), next)
	}
	return hash
}

// pin ties a DaemonSet's pod to its node, as the controller does.
func pin(pod *corev1.Pod, node string) {
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}},
	}}
	pod.Spec.Affinity = &affinity
}
