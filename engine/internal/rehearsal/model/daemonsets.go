package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
			reconcile(ctx, w, append(daemonSetsConcerned(ctx, w, changed.Of(cluster.Nodes)), changed.Of(cluster.DaemonSets)...))
		},
		Review: reviewDaemonSets,
	}
}

// daemonSetsConcerned returns those that see one of the nodes differently now.
func daemonSetsConcerned(ctx context.Context, w *World, nodes Changes) (concerned Changes) {
	if len(nodes) == 0 || !w.Scheduler.start(ctx) {
		return nil
	}
	sets, err := cluster.List[*appsv1.DaemonSet](ctx, w.Store, cluster.Query{Resource: cluster.DaemonSets})
	w.Report.tolerate(err, "DaemonSets")
	for _, d := range sets {
		differs := func(c Change) bool {
			was, is := c.nodes()
			if was == nil || is == nil {
				return true
			}
			ran, stayed := schedule.DaemonOn(&d.Spec.Template.Spec, was)
			runs, stays := schedule.DaemonOn(&d.Spec.Template.Spec, is)
			return ran != runs || stayed != stays
		}
		if slices.ContainsFunc(nodes, differs) {
			ref := cluster.DaemonSets.Ref(d)
			w.groups.concern(w.groups.get(ref))
			concerned = append(concerned, Change{Ref: ref})
		}
	}
	return concerned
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
	for _, node := range p.world.Scheduler.state.Nodes() {
		if workload.Down(node) {
			continue
		}
		shouldRun, mayStay := schedule.DaemonOn(&d.Spec.Template.Spec, node)
		pod := onNode[node.Name]
		if pod != nil && (!mayStay || !current(pod) && d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType) {
			p.world.Pods.end(p.group, pod, Retired)
			pod = nil
		}
		if shouldRun {
			desired++
		}
		if pod != nil {
			p.pods = append(p.pods, pod)
		} else if shouldRun {
			pod = p.draft(&d.Spec.Template, d, cluster.DaemonSets)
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

// reviewDaemonSets finds those that lose nodes, and pods that lose their CSI plugin so.
func reviewDaemonSets(ctx context.Context, w *World, changed Changes) {
	if !w.Scheduler.started() {
		return
	}
	before := map[string]*corev1.Node{}
	for _, c := range changed.Of(cluster.Nodes) {
		before[c.Ref.Name], _ = c.nodes()
	}
	for _, g := range w.groups.concerned() {
		d := store.Get[*appsv1.DaemonSet](w.Store, g.ref.Resource, g.ref.Namespace, g.ref.Name)
		if d != nil && !g.created {
			reviewLostNodes(ctx, w, g, d, before)
		}
	}
}

func reviewLostNodes(ctx context.Context, w *World, g *group, d *appsv1.DaemonSet, before map[string]*corev1.Node) {
	var lost []string
	cause, remedy := "its placement no longer selects them", "check that nothing on those nodes needs it"
	effect := "its pods there would not be replaced"
	for _, node := range w.Scheduler.state.Nodes() {
		ran, _ := schedule.DaemonOn(&cmp.Or(g.atBegin, &d.Spec.Template).Spec, cmp.Or(before[node.Name], node))
		runs, _ := schedule.DaemonOn(&d.Spec.Template.Spec, node)
		if runs || !ran {
			continue
		}
		lost = append(lost, node.Name)
		if !slices.ContainsFunc(w.Store.PodsOn(node.Name), func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, d) }) {
			effect = "its pods there would be deleted"
		}
		if taints := schedule.Untolerated(schedule.DaemonTolerations(&d.Spec.Template.Spec), node.Spec.Taints); len(taints) > 0 {
			cause, remedy = fmt.Sprintf("it does not tolerate %s", taints[0].ToString()), fmt.Sprintf("give it a toleration of %s first", taints[0].ToString())
		}
	}
	if lost != nil {
		w.Report.Find(journal.Stranded, g.ref, fmt.Sprintf("it would lose %s: %s, so %s", text.Fold(lost, ", "), cause, effect), remedy, lost...)
		reviewNodePlugin(ctx, w, d, lost)
	}
}

// reviewNodePlugin counts a plugin that still runs as lost too: its next update ends it.
func reviewNodePlugin(ctx context.Context, w *World, d *appsv1.DaemonSet, lost []string) {
	var users, nodes []string
	for _, node := range lost {
		for _, pod := range w.Store.PodsOn(node) {
			if slices.ContainsFunc(driversOf(ctx, w, pod), func(driver string) bool { return servesDriver(d, driver) }) {
				users, nodes = append(users, pod.Namespace+"/"+pod.Name+" on "+node), append(nodes, node)
			}
		}
	}
	if users != nil {
		cause := fmt.Sprintf("%s would be left without this CSI node plugin, and could not mount or unmount: %s", text.Count(len(users), "pod"), text.Fold(users, ", "))
		w.Report.Find(journal.Volumes, cluster.DaemonSets.Ref(d), cause, "keep the plugin on those nodes, or move the pods off them first", slices.Compact(nodes)...)
	}
}

func driversOf(ctx context.Context, w *World, pod *corev1.Pod) (drivers []string) {
	for _, volume := range w.Pods.volumes(ctx, pod) {
		if volume.Spec.CSI != nil {
			drivers = append(drivers, volume.Spec.CSI.Driver)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.CSI != nil {
			drivers = append(drivers, volume.CSI.Driver)
		}
	}
	return drivers
}

// servesDriver recognises a node plugin by the kubelet's folder for the driver,
// where it must put its socket.
func servesDriver(d *appsv1.DaemonSet, driver string) bool {
	isFolder := func(path string) bool { return strings.Contains(path+"/", "plugins/"+driver+"/") }
	return slices.ContainsFunc(d.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil && isFolder(v.HostPath.Path) }) ||
		slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return slices.ContainsFunc(c.Args, isFolder) })
}
