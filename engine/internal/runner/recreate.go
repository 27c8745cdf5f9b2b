package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/step"
)

// revertWhole undoes a creation, a deletion or an upgrade.
func (b *rollback) revertWhole(ctx context.Context, r *stepRun, c journal.Change) error {
	switch {
	case c.Op == journal.Upgrade:
		return r.undoUpgrade(ctx, c)
	case c.Op == journal.Create:
		return b.uncreate(ctx, r, c)
	case c.Generated != "":
		return nil // its controller has replaced the pod
	}
	if err := r.Await(ctx, step.Gone([]cluster.Ref{c.Object})); err != nil {
		return err
	}
	ref := c.Object
	ref.UID = ""
	return unwrapped(r.edit(ctx, []step.Edit{{Verb: step.Ensure, Ref: ref, Named: true, Loose: true, Mutate: func(object map[string]any) error {
		if len(object) > 0 {
			return errors.New("somebody else has created an object of that name since")
		}
		change.Undo(object, c.Fields)
		b.reattach(&cluster.Object{Object: object})
		return nil
	}}}))
}

// reattach points an object at those of its owners that the rollback has created
// again, since the garbage collector goes by their UIDs.
func (b *rollback) reattach(object *cluster.Object) {
	owners := object.GetOwnerReferences()
	for i, owner := range owners {
		for _, t := range b.trails {
			if t.writes[0].Object.UID == owner.UID {
				owners[i].UID = t.ref.UID
				object.SetOwnerReferences(owners)
			}
		}
	}
}

// unwrapped returns the one error of an edit of one object.
func unwrapped(attempts []*attempt, err error) error {
	if err != nil {
		return err
	}
	return attempts[0].err
}

// uncreate deletes what the run created, unless that would lose somebody's work.
func (b *rollback) uncreate(ctx context.Context, r *stepRun, c journal.Change) error {
	ref := b.current(c)
	if ref.Resource == cluster.Namespaces || ref.Resource == cluster.Definitions {
		if err := b.checkEmpty(ctx, r, ref); err != nil {
			return err
		}
	}
	err := unwrapped(r.edit(ctx, []step.Edit{{Verb: step.Remove, Ref: ref, Named: true, Mutate: func(object map[string]any) error {
		created := map[string]any{}
		for _, f := range c.Fields {
			f.Path.Set(created, f.After)
		}
		live := &cluster.Object{Object: object}
		for _, f := range change.Diff(created, object) {
			// Every run has the same field manager, so only the journal says which writes are this one's.
			ours := slices.ContainsFunc(b.byName[ref.Key()].writes, func(w journal.Change) bool { return w.Op == journal.Update && hasPath(w.Fields, f.Path) })
			foreign := slices.ContainsFunc(change.Managers(live, f.Path), func(m string) bool { return !isSystem(m) && (m != cluster.FieldManager || !ours) })
			if foreign && (f.Before != nil || f.Path[0].Name != "metadata") {
				return fmt.Errorf("it was kept, because %s has changed %s since", change.Culprit(live, f.Path, ""), f.Path)
			}
		}
		return nil
	}}}))
	if err != nil {
		return err
	}
	return r.Await(ctx, step.Gone([]cluster.Ref{ref}))
}

// isSystem reports whether a field manager is the control plane.
func isSystem(manager string) bool {
	return slices.ContainsFunc([]string{"kube-", "kubelet", "openshift", "cluster-policy-controller"},
		func(prefix string) bool { return strings.HasPrefix(manager, prefix) })
}

// checkEmpty fails if deleting a namespace or a CRD would take others' objects along.
func (b *rollback) checkEmpty(ctx context.Context, r *stepRun, ref cluster.Ref) error {
	q, resources := cluster.Query{Namespace: ref.Name}, contents
	if ref.Resource == cluster.Definitions {
		defined, err := r.Resolve(ctx, ref.Name)
		if notServed := (*cluster.NotServedError)(nil); errors.As(err, &notServed) {
			return nil
		} else if err != nil {
			return err
		}
		q.Namespace, resources = "", []cluster.Resource{defined}
	}
	for _, q.Resource = range resources {
		// A Job's role is not widened to Secrets for this.
		if q.Resource == cluster.Secrets && (b.watcher != nil || !b.may(ctx, cluster.Secrets.Access("list", q.Namespace, ""))) {
			continue
		}
		objects, err := r.Objects(ctx, q)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if b.isSomebodys(object) {
				return fmt.Errorf("it was kept, because %s would go with it", q.Resource.Ref(object))
			}
		}
	}
	return nil
}

// contents are the resources that show a namespace to be in use.
var contents = append([]cluster.Resource{
	cluster.Pods, cluster.Claims, cluster.ConfigMaps, cluster.Secrets,
	{Version: "v1", Plural: "services", Kind: "Service", Namespaced: true},
	{Group: "batch", Version: "v1", Plural: "cronjobs", Kind: "CronJob", Namespaced: true},
}, cluster.Workloads...)

// isSomebodys reports whether an object is neither the control plane's, nor on its
// way out with something that the run created. A pod is judged by its workload.
func (b *rollback) isSomebodys(object *cluster.Object) bool {
	annotations := object.GetAnnotations()
	injected := strings.HasSuffix(object.GetName(), "-ca.crt") ||
		annotations["kubernetes.io/service-account.name"]+annotations["openshift.io/internal-registry-auth-token.service-account"] != ""
	accountedFor := slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return strings.HasPrefix(owner.APIVersion, "apps/") || slices.ContainsFunc(b.trails, func(t *trail) bool { return t.ref.UID == owner.UID })
	})
	return !injected && !accountedFor && object.GetDeletionTimestamp() == nil
}
