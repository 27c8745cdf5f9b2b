package workload

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Finished reports whether a pod has ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Terminating reports whether a pod has been deleted but is still there.
func Terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// Ready reports whether a pod is Ready and staying.
func Ready(pod *corev1.Pod) bool {
	return !Terminating(pod) && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Unschedulable reports whether the scheduler has found no node for a pod.
func Unschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

// Untried reports whether the scheduler has yet to say anything about a pod.
func Untried(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && !Terminating(pod) && condition(pod, corev1.PodScheduled).Type == ""
}

// Mirror reports whether a pod only shows a static pod of its kubelet.
func Mirror(pod *corev1.Pod) bool {
	_, is := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return is
}

// Daemon reports whether a pod is a DaemonSet's.
func Daemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == cluster.DaemonSets.Kind
}

// DaemonNode returns the node that a DaemonSet's pod is on, or is meant for.
func DaemonNode(pod *corev1.Pod) string {
	if a := pod.Spec.Affinity; pod.Spec.NodeName == "" && a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchFields) == 1 && len(term.MatchFields[0].Values) == 1 {
				return term.MatchFields[0].Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}

func condition(pod *corev1.Pod, which corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == which {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Trouble says why a pod is not Ready, in the scheduler's or the kubelet's words.
func Trouble(pod *corev1.Pod) string {
	name := cluster.Pods.Ref(pod).String()
	switch {
	case Terminating(pod):
		return fmt.Sprintf("%s is still terminating on %s", name, cmp.Or(pod.Spec.NodeName, "no node"))
	case pod.Spec.NodeName == "":
		return fmt.Sprintf("%s is Pending: %s", name, cmp.Or(condition(pod, corev1.PodScheduled).Message, "the scheduler has not placed it yet"))
	}
	reason := cmp.Or(pod.Status.Message, condition(pod, corev1.PodReady).Message, condition(pod, corev1.PodReady).Reason)
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			reason = strings.TrimSuffix(fmt.Sprintf("container %s: %s: %s", status.Name, waiting.Reason, waiting.Message), ": ")
			break
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%s on %s is not Ready: %s", name, pod.Spec.NodeName, reason), ": ")
}
