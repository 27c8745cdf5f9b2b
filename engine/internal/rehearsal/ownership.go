package rehearsal

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// reviewLoss finds what a deletion destroys for good.
func (c *Cluster) reviewLoss(w cluster.Write, stored *cluster.Object) {
	// What a volume holds cannot be seen, so only these can be known to be empty.
	empty := w.Reversible && (w.Ref.Resource == cluster.Namespaces || w.Ref.Resource == cluster.Definitions)
	if stored == nil && !empty && !Imagined(w.Ref.UID) && slices.Contains(cluster.Holders, w.Ref.Resource) {
		c.world.Report.Find(journal.Data, w.Ref, "what it holds goes with it, and no rollback can bring that back", "take a backup first")
	}
}

// reviewOwners finds who may revert an edit. A deletion that is meant to be replaced counts on that.
func (c *Cluster) reviewOwners(w cluster.Write) {
	if w.Before == nil || w.Replaced {
		return
	}

	own, annotations := w.Before.GetLabels(), w.Before.GetAnnotations()
	for _, k := range keepers {
		if value := own[k.mark] + annotations[k.mark]; value != "" {
			c.world.Report.Find(journal.Drift, w.Ref, fmt.Sprintf("it is managed by %s (%s), which may revert the edit", k.keeper, value), "make the same change in "+k.place)
			return
		}
	}
	if slices.ContainsFunc(w.Before.GetManagedFields(), func(m metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(m.Manager, "argocd-") && w.Ref.Group != "argoproj.io"
	}) {
		c.world.Report.Find(journal.Drift, w.Ref, "it is managed by Argo CD, which may revert the edit", "make the same change in its Git source")
	} else if owner := metav1.GetControllerOf(w.Before); owner != nil && (w.After != nil || w.Ref.Resource != cluster.Pods) {
		c.world.Report.Find(journal.Drift, w.Ref, fmt.Sprintf("it is controlled by %s %s, which may revert the edit", owner.Kind, owner.Name), "make the change there, if it has a field for it")
	} else if owners := w.Before.GetOwnerReferences(); len(owners) > 0 && w.Ref.IsWorkload() {
		// OLM and Strimzi put their workloads back without calling themselves the controller.
		c.world.Report.Find(journal.Drift, w.Ref, fmt.Sprintf("it belongs to %s %s, whose operator may revert the edit", owners[0].Kind, owners[0].Name), "make the change there, if it has a field for it")
	}
}
