package workload

import (
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/schedule"
)

func (in *survey) deployment(w *Workload, d *appsv1.Deployment) {
	in.selector = d.Spec.Selector
	w.Template, w.Desired, w.unseen = &d.Spec.Template, int(ptr.Deref(d.Spec.Replicas, 1)), d.Status.ObservedGeneration < d.Generation
	w.minReady, w.tolerated = time.Duration(d.Spec.MinReadySeconds)*time.Second, maxUnavailable(d.Spec.Strategy, w.Desired)
	w.interchangeable = true
	current := map[types.UID]func() bool{}
	for _, set := range in.owned(cluster.ReplicaSets, d) {
		w.Pods = append(w.Pods, in.pods(set)...)
		current[set.GetUID()] = sync.OnceValue(func() bool { return SameTemplate(&set.(*appsv1.ReplicaSet).Spec.Template, w.Template) })
	}
	if len(current) == 0 {
		in.owned(cluster.Pods, d) // so that a wait watches them before there is a ReplicaSet
	}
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
	return same(withoutHash(a.ObjectMeta), withoutHash(b.ObjectMeta)) && same(&a.Spec, &b.Spec)
}

func withoutHash(meta metav1.ObjectMeta) *metav1.ObjectMeta {
	if _, has := meta.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; has {
		meta.Labels = maps.Clone(meta.Labels)
		delete(meta.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	}
	return &meta
}

func same(a, b any) bool {
	return reflect.DeepEqual(a, b) || apiequality.Semantic.DeepEqual(a, b) // the first is much quicker
}

const onDeleteHold = "its update strategy is OnDelete; set evictStale: true, or add a restart step"

func (in *survey) statefulSet(w *Workload, s *appsv1.StatefulSet) {
	in.selector = s.Spec.Selector
	w.Template, w.Desired, w.unseen = &s.Spec.Template, int(ptr.Deref(s.Spec.Replicas, 1)), s.Status.ObservedGeneration < s.Generation
	w.Pods, w.onDelete = in.pods(s), s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	w.minReady = time.Duration(s.Spec.MinReadySeconds) * time.Second
	w.tolerated = scaled(ptr.Deref(s.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).MaxUnavailable, w.Desired)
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
	scope := sync.OnceValue(in.scope)
	for _, object := range in.list(cluster.Query{Resource: cluster.Nodes}).all {
		node := object.(*corev1.Node)
		if Down(node) {
			continue // nothing starts or ends there
		}
		shouldRun, mayStay := schedule.DaemonOn(&w.Template.Spec, node)
		if shouldRun && len(onNode[node.Name]) == 0 {
			shouldRun, mayStay = scope().DaemonOn(&w.Template.Spec, node)
		}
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
	w.minReady = time.Duration(d.Spec.MinReadySeconds) * time.Second
	w.tolerated = scaled(ptr.Deref(d.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{}).MaxUnavailable, w.Desired)
}

// other reads a ReplicaSet, a ReplicationController or a custom controller by the fields
// that they have in common.
func (in *survey) other(w *Workload, object *cluster.Object) {
	w.Pods, w.interchangeable = in.pods(object), true
	replicas, counted, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	minReady, _, _ := unstructured.NestedInt64(object.Object, "spec", "minReadySeconds")
	w.Desired, w.minReady, w.uncounted = int(replicas), time.Duration(minReady)*time.Second, !counted
	if w.uncounted {
		w.Desired = len(w.Pods)
	}
}

// scaled returns a count or a percentage as a number of pods, rounded up.
func scaled(amount *intstr.IntOrString, of int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(amount, intstr.FromInt32(1)), of, true) // the server has checked it
	return n
}

// maxUnavailable is how many pods a Deployment's rollout may take away at a time.
func maxUnavailable(strategy appsv1.DeploymentStrategy, desired int) int {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return desired
	}
	quarter := intstr.FromString("25%")
	rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	n, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(rolling.MaxUnavailable, quarter), desired, false) // the server has checked it
	if n == 0 && scaled(intstr.ValueOrDefault(rolling.MaxSurge, quarter), desired) == 0 {
		return 1
	}
	return n
}
