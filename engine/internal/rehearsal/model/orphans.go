package model

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// wards are the resources whose objects a controller owns, and adopts if they have no owner.
var wards = map[cluster.Resource][]cluster.Resource{
	cluster.Deployments:  {cluster.ReplicaSets},
	cluster.StatefulSets: {cluster.Pods, cluster.Revisions},
	cluster.DaemonSets:   {cluster.Pods, cluster.Revisions},
	cluster.ReplicaSets:  {cluster.Pods},
}

// orphan frees what a deleted controller owned, as the garbage collector does.
func (w *World) orphan(ctx context.Context, c Commit, was metav1.Object) {
	if c.Replaced {
		w.Doubts.SuspectMore(c.Ref.Namespace, fmt.Sprintf("%s is meant to be created again after step %s", c.Ref, w.Report.Step))
	}
	// The pods stay of this template, whatever that of their next owner is.
	g := w.groups.get(c.Ref)
	g.original = cmp.Or(g.original, templateOf(was))
	if set, is := was.(*appsv1.StatefulSet); is {
		g.revision = cmp.Or(g.revision, set.Status.UpdateRevision)
	}
	isOwner := func(owner metav1.OwnerReference) bool { return owner.UID == was.GetUID() }
	for resource, ward := range w.wardsOf(ctx, c.Ref) {
		if owners := ward.GetOwnerReferences(); slices.ContainsFunc(owners, isOwner) {
			w.setOwners(resource, ward, slices.DeleteFunc(slices.Clone(owners), isOwner))
		}
	}
}

// adopt gives a new workload the objects that its selector picks, and that have no controller.
func (w *World) adopt(ctx context.Context, c Change) {
	if c.Was != nil {
		return
	}
	selector, err := metav1.LabelSelectorAsSelector(selectorOf(c.Is))
	if err != nil {
		return // the server refuses such a workload
	}
	owner := metav1.NewControllerRef(c.Is, c.Ref.GVK())
	for resource, ward := range w.wardsOf(ctx, c.Ref) {
		pod, isPod := ward.(*corev1.Pod)
		stranger := isPod && c.Ref.Resource == cluster.StatefulSets && pod.Name != c.Ref.Name+"-"+strconv.Itoa(workload.Ordinal(pod))
		if metav1.GetControllerOfNoCopy(ward) == nil && selector.Matches(labels.Set(ward.GetLabels())) && !stranger {
			w.setOwners(resource, ward, append(slices.Clone(ward.GetOwnerReferences()), *owner))
		}
	}
}

// wardsOf yields all that a controller could own in its namespace.
func (w *World) wardsOf(ctx context.Context, controller cluster.Ref) iter.Seq2[cluster.Resource, metav1.Object] {
	return func(yield func(cluster.Resource, metav1.Object) bool) {
		for _, resource := range wards[controller.Resource] {
			_ = w.Store.Load(ctx, resource, controller.Namespace) // the controller's model says if they cannot be read
			for _, ward := range slices.Collect(store.In[metav1.Object](w.Store, resource, controller.Namespace)) {
				if !yield(resource, ward) {
					return
				}
			}
		}
	}
}

func (w *World) setOwners(resource cluster.Resource, object metav1.Object, owners []metav1.OwnerReference) {
	copied := object.(runtime.Object).DeepCopyObject().(metav1.Object)
	copied.SetOwnerReferences(owners)
	w.Store.Put(resource.Ref(copied), copied)
}

func selectorOf(object metav1.Object) *metav1.LabelSelector {
	switch object := object.(type) {
	case *appsv1.Deployment:
		return object.Spec.Selector
	case *appsv1.StatefulSet:
		return object.Spec.Selector
	case *appsv1.DaemonSet:
		return object.Spec.Selector
	}
	return nil
}
