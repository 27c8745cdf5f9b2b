package lab

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsReady reports whether the pod's Ready condition is true.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func runningStatus(pod *corev1.Pod, ready bool) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase = corev1.PodRunning
	status.StartTime = cmp.Or(status.StartTime, new(metav1.Now()))
	setCondition(&status, corev1.PodInitialized, true)
	setCondition(&status, corev1.ContainersReady, ready)
	setCondition(&status, corev1.PodReady, ready)
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: ready, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}},
		})
	}
	return status
}

// unreachableStatus is what the node controller makes of a pod on a dead node:
// the pod is not Ready, and all else stays as its kubelet last reported it.
func unreachableStatus(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	if IsReady(pod) {
		setCondition(&status, corev1.PodReady, false)
	}
	return status
}

func endedStatus(pod *corev1.Pod, exitCode int) corev1.PodStatus {
	status := runningStatus(pod, false)
	ended := corev1.ContainerStateTerminated{ExitCode: int32(exitCode), StartedAt: *status.StartTime, FinishedAt: metav1.Now()}
	status.Phase, ended.Reason = corev1.PodSucceeded, "Completed"
	if exitCode != 0 {
		status.Phase, ended.Reason = corev1.PodFailed, "Error"
	}
	for i := range status.ContainerStatuses {
		status.ContainerStatuses[i].Started = new(false)
		status.ContainerStatuses[i].State = corev1.ContainerState{Terminated: &ended}
	}
	return status
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	if !holds {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, "ContainersNotReady", "containers are not ready"
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != condition.Status {
		status.Conditions[i] = condition
	}
}

// waitingStatus is that of a pod whose containers cannot start, for a reason that may be
// followed by a colon and a message. Once the pod is deleted, they end without having started.
func waitingStatus(pod *corev1.Pod, why string) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	reason, message, _ := strings.Cut(why, ": ")
	state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	if pod.DeletionTimestamp != nil {
		status.Phase = corev1.PodFailed
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}}
	}
	status.StartTime, status.ContainerStatuses = cmp.Or(status.StartTime, new(metav1.Now())), nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state})
	}
	return status
}
