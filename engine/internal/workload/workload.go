// Package workload reads Deployments, StatefulSets and DaemonSets with their
// pods, and judges them by those pods: whether a rollout is over, whether a
// workload is back at its baseline, and what would free one that is stuck. It
// only reads.
package workload

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// A Workload is a Deployment, StatefulSet or DaemonSet with its pods, or one
// pod standing for itself.
type Workload struct {
	Ref cluster.Ref
	// Object is nil if the workload does not exist.
	Object   metav1.Object
	Template *corev1.PodTemplateSpec
	Desired  int
	// Pods holds those that have not finished, the terminating ones included.
	Pods []*corev1.Pod

	// unseen is set until the controller has seen the latest spec.
	unseen  bool
	current func(*corev1.Pod) bool
	// held says why a pod will not be replaced by itself, or "".
	held     func(*corev1.Pod) string
	onDelete bool
	// trouble is the controller's own account of what is wrong.
	trouble string
	// vacant lists the nodes on which a DaemonSet lacks its pod, and evicted the
	// pods that it has on nodes where they may not stay.
	vacant  []string
	evicted map[types.UID]bool
}

// Placement returns the placement of the workload's template.
func (w *Workload) Placement() placement.Placement { return placement.Of(&w.Template.Spec) }

// IsCurrent reports whether a pod is of the workload's template.
func (w *Workload) IsCurrent(pod *corev1.Pod) bool { return w.current(pod) }

// Survey reads the workloads, in order. The requests that it makes grow with
// their namespaces, not with their number.
func Survey(ctx context.Context, s cluster.Source, refs []cluster.Ref) ([]*Workload, error) {
	workloads := make([]*Workload, len(refs))
	byNamespace := map[string][]*Workload{}
	var namespaces []string
	for i, ref := range refs {
		workloads[i] = &Workload{
			Ref: ref, Template: &corev1.PodTemplateSpec{},
			current: func(*corev1.Pod) bool { return true }, held: func(*corev1.Pod) string { return "" },
		}
		if byNamespace[ref.Namespace] == nil {
			namespaces = append(namespaces, ref.Namespace)
		}
		byNamespace[ref.Namespace] = append(byNamespace[ref.Namespace], workloads[i])
	}
	for _, namespace := range namespaces {
		in := &survey{ctx: ctx, source: s, namespace: namespace, alone: len(byNamespace[namespace]) == 1, read: map[cluster.Resource]*index{}}
		for _, w := range byNamespace[namespace] {
			in.fill(w)
			if in.err != nil {
				return nil, in.err
			}
		}
	}
	return workloads, nil
}

// A survey reads each resource of one namespace at most once, and keeps its
// first error.
type survey struct {
	ctx       context.Context
	source    cluster.Source
	namespace string
	// alone is set if there is one workload, whose selector can narrow the reads.
	alone    bool
	selector *metav1.LabelSelector
	read     map[cluster.Resource]*index
	err      error
}

type index struct {
	all     []metav1.Object
	byName  map[string]metav1.Object
	byOwner map[types.UID][]metav1.Object
}

func (in *survey) list(q cluster.Query) *index {
	if in.read[q.Resource] != nil {
		return in.read[q.Resource]
	}
	x := &index{byName: map[string]metav1.Object{}, byOwner: map[types.UID][]metav1.Object{}}
	in.read[q.Resource] = x
	if in.err == nil {
		x.all, in.err = in.source.Typed(in.ctx, q)
	}
	for _, object := range x.all {
		x.byName[object.GetName()] = object
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			x.byOwner[owner.UID] = append(x.byOwner[owner.UID], object)
		}
	}
	return x
}

func (in *survey) owned(resource cluster.Resource, owner metav1.Object) []metav1.Object {
	q := cluster.Query{Resource: resource, Namespace: in.namespace}
	if selector, err := metav1.LabelSelectorAsSelector(in.selector); in.alone && in.selector != nil && err == nil {
		q.Selector = selector
	}
	return in.list(q).byOwner[owner.GetUID()]
}

func (in *survey) pods(owner metav1.Object) (pods []*corev1.Pod) {
	for _, object := range in.owned(cluster.Pods, owner) {
		if pod := object.(*corev1.Pod); !Finished(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (in *survey) fill(w *Workload) {
	q := cluster.Query{Resource: w.Ref.Resource, Namespace: in.namespace}
	if in.alone {
		q.Name = w.Ref.Name
	}
	w.Object = in.list(q).byName[w.Ref.Name]
	switch object := w.Object.(type) {
	case *appsv1.Deployment:
		in.deployment(w, object)
	case *appsv1.StatefulSet:
		in.statefulSet(w, object)
	case *appsv1.DaemonSet:
		in.daemonSet(w, object)
	case *corev1.Pod:
		w.Template = &corev1.PodTemplateSpec{ObjectMeta: object.ObjectMeta, Spec: object.Spec}
		w.Desired = 1
		if !Finished(object) {
			w.Pods = []*corev1.Pod{object}
		}
	}
	if w.Object != nil {
		w.Ref.UID = w.Object.GetUID()
	}
	cluster.Sort(w.Pods)
}

func (in *survey) deployment(w *Workload, d *appsv1.Deployment) {
	in.selector = d.Spec.Selector
	w.Template, w.Desired, w.unseen = &d.Spec.Template, int(ptr.Deref(d.Spec.Replicas, 1)), d.Status.ObservedGeneration < d.Generation
	current := map[types.UID]func() bool{}
	for _, set := range in.owned(cluster.ReplicaSets, d) {
		w.Pods = append(w.Pods, in.pods(set)...)
		current[set.GetUID()] = sync.OnceValue(func() bool { return SameTemplate(&set.(*appsv1.ReplicaSet).Spec.Template, w.Template) })
	}
	in.owned(cluster.Pods, d) // so that a wait watches them before there is a ReplicaSet
	w.current = func(pod *corev1.Pod) bool {
		isCurrent := current[metav1.GetControllerOfNoCopy(pod).UID]
		return isCurrent != nil && isCurrent()
	}
	if d.Spec.Paused {
		w.held = func(*corev1.Pod) string { return "it is paused; resume it with `kubectl rollout resume`" }
	}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			w.trouble = c.Message
		}
	}
}

// SameTemplate compares templates as the Deployment controller does.
func SameTemplate(a, b *corev1.PodTemplateSpec) bool {
	a, b = new(*a), new(*b)
	a.Labels, b.Labels = maps.Clone(a.Labels), maps.Clone(b.Labels)
	delete(a.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(b.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return reflect.DeepEqual(a, b) || apiequality.Semantic.DeepEqual(a, b) // the first is much quicker
}

const onDeleteHold = "its update strategy is OnDelete; set evictStale: true, or add a restart step"

func (in *survey) statefulSet(w *Workload, s *appsv1.StatefulSet) {
	in.selector = s.Spec.Selector
	w.Template, w.Desired, w.unseen = &s.Spec.Template, int(ptr.Deref(s.Spec.Replicas, 1)), s.Status.ObservedGeneration < s.Generation
	w.Pods, w.onDelete = in.pods(s), s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	w.current = func(pod *corev1.Pod) bool {
		return s.Status.UpdateRevision == "" || pod.Labels[appsv1.ControllerRevisionHashLabelKey] == s.Status.UpdateRevision
	}
	w.held = func(pod *corev1.Pod) string {
		if w.onDelete {
			return onDeleteHold
		}
		if partition := Partition(s); Ordinal(pod) < partition {
			return fmt.Sprintf("its rollout is partitioned at %d; lower spec.updateStrategy.rollingUpdate.partition", partition)
		}
		return ""
	}
}

// Partition returns the ordinal below which a StatefulSet's pods are not updated.
func Partition(s *appsv1.StatefulSet) int {
	first := int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	return first + int(ptr.Deref(ptr.Deref(s.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0))
}

// Ordinal returns the number at the end of a StatefulSet pod's name.
func Ordinal(pod *corev1.Pod) int {
	n, _ := strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:]) // the controller wrote it
	return n
}

// daemonSet works the desired nodes out from the nodes themselves. The status
// lags behind a new label or taint, and does not show that it does.
func (in *survey) daemonSet(w *Workload, d *appsv1.DaemonSet) {
	in.selector = d.Spec.Selector
	w.Template, w.unseen = &d.Spec.Template, d.Status.ObservedGeneration < d.Generation
	latest := &appsv1.ControllerRevision{}
	for _, object := range in.owned(cluster.Revisions, d) {
		if revision := object.(*appsv1.ControllerRevision); revision.Revision >= latest.Revision {
			latest = revision
		}
	}
	const hash = appsv1.ControllerRevisionHashLabelKey
	w.current = func(pod *corev1.Pod) bool { return latest.Name == "" || pod.Labels[hash] == latest.Labels[hash] }
	w.onDelete = d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	if w.onDelete {
		w.held = func(*corev1.Pod) string { return onDeleteHold }
	}
	onNode := map[string][]*corev1.Pod{}
	for _, pod := range in.pods(d) {
		onNode[DaemonNode(pod)] = append(onNode[DaemonNode(pod)], pod)
	}
	w.evicted = map[types.UID]bool{}
	for _, object := range in.list(cluster.Query{Resource: cluster.Nodes}).all {
		node := object.(*corev1.Node)
		if Down(node) {
			continue // nothing starts or ends there
		}
		shouldRun, mayStay := schedule.DaemonOn(&w.Template.Spec, node)
		w.Pods = append(w.Pods, onNode[node.Name]...)
		for _, pod := range onNode[node.Name] {
			w.evicted[pod.UID] = !mayStay
		}
		if shouldRun || mayStay && len(onNode[node.Name]) > 0 {
			w.Desired++
		}
		if shouldRun && len(onNode[node.Name]) == 0 {
			w.vacant = append(w.vacant, node.Name)
		}
	}
}

// Down reports whether a node says that it is not Ready.
func Down(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}
