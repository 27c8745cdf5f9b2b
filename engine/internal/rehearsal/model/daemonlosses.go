package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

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
			scoped, scope := daemonScopes(ctx, w, d, changed)
			reviewLostNodes(ctx, w, d, before, scoped, scope)
		}
	}
}

func reviewLostNodes(ctx context.Context, w *World, d *appsv1.DaemonSet, before map[string]*corev1.Node, scoped, scope workload.Scope) {
	g := w.groups.get(cluster.DaemonSets.Ref(d))
	var lost []string
	cause, remedy := "its placement no longer selects them", "check that nothing on those nodes needs it"
	effect := "its pods there would not be replaced"
	for _, node := range w.Scheduler.state.Nodes() {
		ran, _ := scoped.DaemonOn(&cmp.Or(g.atBegin, &d.Spec.Template).Spec, cmp.Or(before[node.Name], node))
		runs, _ := scope.DaemonOn(&d.Spec.Template.Spec, node)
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
