package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// controllerManager is the field manager of the real controllers' writes.
const controllerManager = "kube-controller-manager"

var (
	unschedulableTaints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	unreachableTaints   = []corev1.Taint{
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule},
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute},
	}
)

// NodeController stands in for the node lifecycle controller until the test
// ends. A cordoned node has the unschedulable taint and a dead one the
// unreachable taints, whoever adds or removes them.
func (f Life) NodeController() {
	f.t.Helper()
	f.watch(nodeResource, func(ctx context.Context, node *unstructured.Unstructured) {
		_ = f.syncTaints(ctx, node.GetName()) // a write that wins over ours brings the node back here
	})
}

// KillNode has a node stop answering. It becomes unreachable, with the taints
// that go with that. Its pods lose readiness, new ones never start, and deleted
// ones stay Terminating. Pods tolerate a dead node for five minutes by default.
func (f Life) KillNode(name string) {
	f.t.Helper()
	f.setReady(name, corev1.NodeCondition{Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status."})
	f.lab.Kubelet.change(func() { f.lab.Kubelet.dead[name] = true })
	Eventually(f.t, func() error {
		pods, err := f.podsOn(f.t.Context(), name)
		for i := range pods {
			if IsReady(&pods[i]) {
				return fmt.Errorf("pod %s on the dead node %s is still Ready", pods[i].Name, name)
			}
		}
		return err
	})
}

// ReviveNode undoes [Life.KillNode].
func (f Life) ReviveNode(name string) {
	f.t.Helper()
	f.setReady(name, corev1.NodeCondition{Status: corev1.ConditionTrue, Reason: "KubeletReady"})
	f.lab.Kubelet.change(func() { delete(f.lab.Kubelet.dead, name) })
}

// RemoveNode has a node leave the cluster. Its pods go at once, where the pod
// garbage collector would take a minute.
func (f Life) RemoveNode(name string) {
	f.t.Helper()
	core := f.lab.own.typed.CoreV1()
	must(f.t, core.Nodes().Delete(f.t.Context(), name, metav1.DeleteOptions{}))
	// The scheduler and the DaemonSet controller may not have heard yet.
	f.watch(podResource, func(ctx context.Context, pod *unstructured.Unstructured) {
		if node, _, _ := unstructured.NestedString(pod.Object, "spec", "nodeName"); node != name {
			return
		}
		if _, err := core.Nodes().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			_ = core.Pods(pod.GetNamespace()).Delete(ctx, pod.GetName(), metav1.DeleteOptions{ // it may be gone already
				GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.GetUID())),
			})
		}
	})
}

func (f Life) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods, err := f.lab.own.typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

func (f Life) setReady(name string, ready corev1.NodeCondition) {
	f.t.Helper()
	ready.Type, ready.LastTransitionTime = corev1.NodeReady, metav1.Now()
	patch, err := json.Marshal(tree{"status": tree{"conditions": []corev1.NodeCondition{ready}}})
	must(f.t, err)
	_, err = f.lab.own.typed.CoreV1().Nodes().Patch(f.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: controllerManager}, "status")
	must(f.t, err)
	must(f.t, f.syncTaints(f.t.Context(), name))
}

// syncTaints gives a node the taints that follow from its state.
func (f Life) syncTaints(ctx context.Context, name string) error {
	nodes := f.lab.own.typed.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		taints := managedTaints(node)
		if slices.Equal(taints, node.Spec.Taints) {
			return nil
		}
		node.Spec.Taints = taints
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{FieldManager: controllerManager})
		return err
	})
}

// managedTaints returns the node's taints with the node controller's own put right.
func managedTaints(node *corev1.Node) []corev1.Taint {
	var due []corev1.Taint
	if node.Spec.Unschedulable {
		due = append(due, unschedulableTaints...)
	}
	if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	}) {
		due = append(due, unreachableTaints...)
	}
	among := func(taints []corev1.Taint, taint corev1.Taint) bool {
		return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	}
	managed := slices.Concat(unschedulableTaints, unreachableTaints)
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return among(managed, taint) && !among(due, taint)
	})
	for _, taint := range due {
		if !among(taints, taint) {
			taint.TimeAdded = new(metav1.Now())
			taints = append(taints, taint)
		}
	}
	return taints
}
