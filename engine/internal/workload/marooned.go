package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Down reports whether a node says that it is not Ready.
func Down(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// Overdue reports whether a deleted pod has outstayed its grace period, whose end is given
// in whole seconds. A kubelet's last word on any pod sets that to the present.
func Overdue(pod *corev1.Pod) bool {
	return Terminating(pod) && time.Since(pod.DeletionTimestamp.Time) > 2*time.Second
}

// Marooned reports whether a pod's node is down or gone, so that no kubelet will start
// the pod or end it. It is false if the node may not be read.
func Marooned(ctx context.Context, s cluster.Source, pod *corev1.Pod) (bool, error) {
	if pod.Spec.NodeName == "" {
		return false, nil
	}
	nodes, err := cluster.List[*corev1.Node](ctx, s, cluster.Query{Resource: cluster.Nodes, Name: pod.Spec.NodeName, Optional: true})
	if cluster.Unreadable(err) {
		return false, nil
	}
	return err == nil && (len(nodes) == 0 || Down(nodes[0])), err
}

// LeftBehind is the warning about an overdue pod that is marooned.
func LeftBehind(pod *corev1.Pod) string {
	return fmt.Sprintf("%s stays Terminating, since its node %s is down; it may still be running there", cluster.Pods.Ref(pod), pod.Spec.NodeName)
}

// noteMarooned looks up the nodes of those pods that are suspect, which are few.
func (w *Workload) noteMarooned(ctx context.Context, s cluster.Source, suspect func(*corev1.Pod) bool) (err error) {
	for _, pod := range w.Pods {
		if !suspect(pod) {
			continue
		}
		if w.marooned == nil {
			w.marooned = map[types.UID]bool{}
		}
		if w.marooned[pod.UID], err = Marooned(ctx, s, pod); err != nil {
			return err
		}
	}
	return nil
}

// Forsake drops the pods on deleted nodes, which go on looking Ready until Kubernetes
// collects them. A node that has registered again keeps its pods.
func (w *Workload) Forsake(ctx context.Context, s cluster.Source, deleted map[string]bool) error {
	onDeleted := func(pod *corev1.Pod) bool { return deleted[pod.Spec.NodeName] }
	err := w.noteMarooned(ctx, s, onDeleted)
	w.Pods = slices.DeleteFunc(w.Pods, func(pod *corev1.Pod) bool { return onDeleted(pod) && w.marooned[pod.UID] })
	return err
}
