package rehearsal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// keepers are the marks, as label or annotation, of tools that put back what
// they have made.
var keepers = []struct{ mark, keeper, place string }{
	{"argocd.argoproj.io/tracking-id", "Argo CD", "its Git source"},
	{"argocd.argoproj.io/instance", "Argo CD", "its Git source"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux", "its Git source"},
	{"helm.toolkit.fluxcd.io/name", "Flux", "its HelmRelease"},
	{"meta.helm.sh/release-name", "Helm", "the release's values, with a helm step"},
	{"machine.openshift.io/machine", "a Machine", "the Machine and its MachineSet"},
	{"cluster.x-k8s.io/machine", "a Machine", "the Machine and its template"},
}

// reviewWrite finds who may revert an edit, and what a deletion destroys for good.
func (c *Cluster) reviewWrite(w cluster.Write, stored *cluster.Object) {
	if w.Before == nil {
		return
	}
	if stored == nil && !Imagined(w.Ref.UID) && slices.Contains(cluster.Holders, w.Ref.Resource) {
		c.find(journal.Data, w.Ref, "what it holds goes with it, and no rollback can bring that back", "take a backup first")
	}
	own, annotations := w.Before.GetLabels(), w.Before.GetAnnotations()
	for _, k := range keepers {
		if value := own[k.mark] + annotations[k.mark]; value != "" {
			c.find(journal.Drift, w.Ref, fmt.Sprintf("it is managed by %s (%s), which may revert the edit", k.keeper, value), "make the same change in "+k.place)
			return
		}
	}
	if slices.ContainsFunc(w.Before.GetManagedFields(), func(m metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(m.Manager, "argocd-") && w.Ref.Group != "argoproj.io"
	}) {
		c.find(journal.Drift, w.Ref, "it is managed by Argo CD, which may revert the edit", "make the same change in its Git source")
	} else if owner := metav1.GetControllerOf(w.Before); owner != nil && (stored != nil || w.Ref.Resource != cluster.Pods) {
		c.find(journal.Drift, w.Ref, fmt.Sprintf("it is controlled by %s %s, which may revert the edit", owner.Kind, owner.Name), "make the change there, if it has a field for it")
	}
}

// reviewPools finds the nodes that new labels move to another MachineConfigPool.
func (c *Cluster) reviewPools(ctx context.Context, before map[string]*corev1.Node) {
	var selectors map[string]labels.Selector
	for _, name := range slices.Sorted(maps.Keys(before)) {
		was, is := before[name], get[*corev1.Node](&c.store, cluster.Nodes, "", name)
		if was == nil || is == nil || maps.Equal(was.Labels, is.Labels) {
			continue
		}
		if selectors == nil {
			selectors = c.poolSelectors(ctx)
		}
		if from, to := poolOf(selectors, was), poolOf(selectors, is); from != to {
			c.find(journal.Reboot, cluster.Nodes.Ref(is), fmt.Sprintf("its labels would move it from MachineConfigPool %s to %s, which may drain and reboot it", from, to),
				"pause the pools for the window, or accept the reboot")
		}
	}
}

func (c *Cluster) poolSelectors(ctx context.Context) map[string]labels.Selector {
	selectors := map[string]labels.Selector{}
	for _, pool := range c.custom(ctx, pools, "MachineConfigPools") {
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
