package model

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

var pools = cluster.Resource{Group: "machineconfiguration.openshift.io", Plural: "machineconfigpools"}

// machineConfigPools finds the nodes that new labels move to another of OpenShift's pools.
func machineConfigPools() Model {
	return Model{Reads: []cluster.Resource{pools}, Review: reviewPools}
}

func reviewPools(ctx context.Context, w *World, changed Changes) {
	selectors := sync.OnceValue(func() map[string]labels.Selector { return poolSelectors(ctx, w) })
	for _, c := range changed.Of(cluster.Nodes) {
		was, is := c.nodes()
		if was == nil || is == nil || maps.Equal(was.Labels, is.Labels) {
			continue
		}
		if from, to := poolOf(selectors(), was), poolOf(selectors(), is); from != to {
			w.Report.Find(journal.Reboot, c.Ref, fmt.Sprintf("its labels would move it from MachineConfigPool %s to %s, which may drain and reboot it", from, to),
				"pause the pools for the window, or accept the reboot")
		}
	}
}

func poolSelectors(ctx context.Context, w *World) map[string]labels.Selector {
	selectors := map[string]labels.Selector{}
	for _, pool := range w.custom(ctx, pools, "MachineConfigPools") {
		var selector metav1.LabelSelector
		fields, _ := change.Keys("spec", "nodeSelector").Get(pool.Object).(map[string]any)
		if len(fields) == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil {
			continue // an empty selector picks no node here
		}
		if parsed, err := metav1.LabelSelectorAsSelector(&selector); err == nil {
			selectors[pool.GetName()] = parsed
		}
	}
	return selectors
}

// poolOf chooses as the machine config operator does: master, else a custom
// pool, else worker.
func poolOf(selectors map[string]labels.Selector, node *corev1.Node) string {
	var matching []string
	for _, pool := range slices.Sorted(maps.Keys(selectors)) {
		if selectors[pool].Matches(labels.Set(node.Labels)) {
			matching = append(matching, pool)
		}
	}
	switch {
	case slices.Contains(matching, "master"):
		return "master"
	case len(matching) == 0:
		return "none"
	case len(matching) > 1:
		matching = slices.DeleteFunc(matching, func(pool string) bool { return pool == "worker" })
	}
	return strings.Join(matching, " and ")
}
