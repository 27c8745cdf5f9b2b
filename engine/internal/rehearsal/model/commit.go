package model

import (
	"context"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A Commit is a write that the API server has accepted.
type Commit struct {
	cluster.Write
	// Admitted is set if the result is the server's own, with all that admission adds.
	Admitted bool
}

// Commit stores a write, tells the models of it, and returns the object as stored.
func (w *World) Commit(ctx context.Context, c Commit) (*cluster.Object, error) {
	history := w.Store.History(c.Write)
	c.Write = w.Store.Stamp(c.Write)
	if !slices.Contains(w.reads, c.Ref.Resource) {
		w.log = append(w.log, Change{Ref: c.Ref, Was: objectOrNil(c.Before), Is: objectOrNil(c.After)})
	} else if err := w.commitTyped(ctx, c); err != nil {
		return nil, err
	}
	w.Store.Save(c.Write, history)
	return c.After, nil
}

func objectOrNil(object *cluster.Object) metav1.Object {
	if object == nil {
		return nil
	}
	return object
}

// Rewrite changes an object, if it exists, as some other program would.
func (w *World) Rewrite(ctx context.Context, ref cluster.Ref, edit func(object map[string]any)) error {
	before, err := cluster.Get(ctx, w.Store, ref)
	if err != nil || before == nil {
		return err
	}
	after := before.DeepCopy()
	edit(after.Object)
	if change.Equal(before.Object, after.Object) {
		return nil
	}
	_, err = w.Commit(ctx, Commit{Write: cluster.Write{Ref: ref, Before: before, After: after}})
	return err
}

func (w *World) commitTyped(ctx context.Context, c Commit) error {
	was, is, err := w.Store.Convert(ctx, c.Write)
	if err != nil {
		return err
	}
	changed := Change{Ref: c.Ref, Was: was, Is: is}
	switch {
	case c.Ref.Resource == cluster.Pods:
		return w.Pods.commit(ctx, c, changed)
	case is == nil && c.Orphan:
		w.orphan(ctx, c, was)
	case is == nil:
		w.collectGarbage(ctx, c.Ref)
	case c.Ref.IsWorkload():
		w.groups.noteEdit(changed)
		w.adopt(ctx, changed)
	}
	w.Store.Put(c.Ref, is)
	if concernsControllers(changed) {
		w.log = append(w.log, changed)
	}
	return nil
}

// concernsControllers is false for most edits of a node's or a workload's metadata.
func concernsControllers(c Change) bool {
	switch {
	case c.Was == nil || c.Is == nil:
		return true
	case c.Ref.Resource == cluster.Nodes:
		was, is := c.nodes()
		return !maps.Equal(was.Labels, is.Labels) || !reflect.DeepEqual(was.Spec, is.Spec)
	case c.Ref.IsWorkload():
		return c.Was.GetGeneration() != c.Is.GetGeneration()
	}
	return true
}

// collectGarbage removes the pods of a namespace or a workload that is being deleted.
func (w *World) collectGarbage(ctx context.Context, ref cluster.Ref) {
	switch {
	case ref.Resource == cluster.Namespaces && w.Store.Load(ctx, cluster.Pods, ref.Name) == nil:
		for pod := range store.In[*corev1.Pod](w.Store, cluster.Pods, ref.Name) {
			w.Pods.remove(pod, Retired)
		}
	case ref.IsWorkload():
		g := w.groups.get(ref)
		w.groups.concern(g)
		found, err := workload.Survey(ctx, w.Store, []cluster.Ref{ref})
		if !w.Report.tolerate(err, "which pods go with a deleted workload") {
			return
		}
		for _, pod := range found[0].Pods {
			w.Pods.end(g, pod, Retired)
		}
	}
}
