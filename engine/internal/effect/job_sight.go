package effect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A jobSight is a Job and its pod at one moment. Either may be nil.
type jobSight struct {
	job *batchv1.Job
	pod *corev1.Pod
	// complaint is the latest warning about them, if events were read.
	complaint string
}

func (r *jobRun) look(ctx context.Context, from cluster.Source) (seen jobSight, err error) {
	ref := r.action.Object
	seen.job, err = firstWhole[*batchv1.Job](ctx, from, ref.Query())
	if err != nil {
		return seen, err
	}
	ofJob := labels.SelectorFromSet(labels.Set{"job-name": ref.Name})
	seen.pod, err = firstWhole[*corev1.Pod](ctx, from, cluster.Query{Resource: cluster.Pods, Namespace: ref.Namespace, Selector: ofJob})
	return seen, err
}

// firstWhole returns the first object that a query picks, untrimmed, or nil.
func firstWhole[T metav1.Object](ctx context.Context, from cluster.Source, q cluster.Query) (none T, _ error) {
	objects, err := from.Objects(ctx, q)
	if err != nil || len(objects) == 0 {
		return none, err
	}
	typed, err := cluster.ToTyped(objects[0])
	if err != nil {
		return none, err
	}
	return typed.(T), nil
}

// condition returns the first of these that holds for the Job, or nil.
func (s jobSight) condition(types ...batchv1.JobConditionType) *batchv1.JobCondition {
	for _, c := range s.job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type) {
			return &c
		}
	}
	return nil
}

func (s jobSight) isSuspended() bool { return ptr.Deref(s.job.Spec.Suspend, false) }

func (s jobSight) node() string {
	if s.pod == nil {
		return ""
	}
	return s.pod.Spec.NodeName
}

// hasSucceeded does not trust a pod that was told to go: it may have exited 0 with its work half done.
func (s jobSight) hasSucceeded() bool {
	if s.condition(batchv1.JobComplete, batchv1.JobSuccessCriteriaMet) != nil {
		return true
	}
	return s.pod != nil && s.pod.Status.Phase == corev1.PodSucceeded && !workload.Terminating(s.pod)
}

// hasEnded reports whether nothing of the Job runs any more, or ever will.
func (s jobSight) hasEnded() bool {
	if s.pod == nil {
		return s.hasSucceeded() || s.condition(batchv1.JobFailed, batchv1.JobFailureTarget) != nil
	}
	return s.hasSucceeded() || workload.Finished(s.pod)
}

// container returns the status that tells how the pod did: that of the first container to
// have failed, or else of the template's first. Sidecars are killed at the end, and do not count.
func (s jobSight) container() corev1.ContainerStatus {
	main := corev1.ContainerStatus{Name: s.job.Spec.Template.Spec.Containers[0].Name}
	if s.pod == nil {
		return main
	}
	for _, status := range statuses(s.pod) {
		isSidecar := slices.ContainsFunc(s.pod.Spec.InitContainers, func(c corev1.Container) bool {
			return c.Name == status.Name && c.RestartPolicy != nil
		})
		switch ended := status.State.Terminated; {
		case ended != nil && ended.ExitCode != 0 && !isSidecar:
			return status
		case status.Name == main.Name:
			main = status
		}
	}
	return main
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func (s jobSight) exitCode() int32 {
	if s.hasSucceeded() {
		return 0
	}
	if ended := s.container().State.Terminated; ended != nil && ended.ExitCode != 0 {
		return ended.ExitCode
	}
	return NoExitCode
}

// cause says why a Job has failed, in words that follow its name.
func (s jobSight) cause() string {
	switch status := s.container(); {
	case s.pod == nil:
		failed := s.condition(batchv1.JobFailed, batchv1.JobFailureTarget)
		return fmt.Sprintf("has failed, and its pod is gone (%s)", failed.Reason)
	case workload.Terminating(s.pod):
		return "has failed: its pod was deleted before it had ended"
	case s.pod.Status.Reason != "", s.exitCode() == NoExitCode:
		return fmt.Sprintf("has failed on %s: %s", s.node(), joined(cmp.Or(s.pod.Status.Reason, "its pod failed"), s.pod.Status.Message))
	default:
		ended := status.State.Terminated
		cause := fmt.Sprintf("has failed: the container %s exited with code %d", status.Name, ended.ExitCode)
		if ended.Reason != "" && ended.Reason != "Error" {
			cause += fmt.Sprintf(" (%s)", joined(ended.Reason, ended.Message))
		}
		return cause
	}
}

func joined(reason, message string) string { return strings.TrimSuffix(reason+": "+message, ": ") }

var (
	// hopelessWaits are the reasons of a kubelet's that time does not mend.
	hopelessWaits = []string{"InvalidImageName", "ErrImageNeverPull"}
	// hopelessRefusals are the same in admission's words.
	hopelessRefusals = []string{"violates PodSecurity", "unable to validate against any security context constraint", "must specify", " is invalid: "}
)

// doom says why a Job that has not ended cannot succeed, in words that follow its name, or "".
func (s jobSight) doom() string {
	switch {
	case s.isSuspended():
		return "was suspended before it had ended"
	case s.pod == nil:
		if slices.ContainsFunc(hopelessRefusals, func(words string) bool { return strings.Contains(s.complaint, words) }) {
			return "cannot create its pod: " + s.complaint
		}
		return ""
	case workload.Terminating(s.pod), s.exitCode() != NoExitCode:
		return s.cause()
	}
	for _, status := range statuses(s.pod) {
		if waiting := status.State.Waiting; waiting != nil && slices.Contains(hopelessWaits, waiting.Reason) {
			return fmt.Sprintf("cannot start the container %s: %s", status.Name, joined(waiting.Reason, waiting.Message))
		}
	}
	return ""
}

// status says what a Job that has not ended is doing.
func (s jobSight) status() string {
	ref := cluster.Jobs.Ref(s.job)
	switch {
	case s.pod == nil:
		return joined(ref.String()+" has no pod yet", s.complaint)
	case s.pod.Status.Phase == corev1.PodRunning:
		return fmt.Sprintf("%s is running on %s", ref, s.node())
	}
	pod := s.pod.DeepCopy()
	cluster.Trim(pod) // which is how Trouble sees init containers
	return joined(fmt.Sprintf("%s has not started: %s", ref, workload.Trouble(pod)), s.complaint)
}

// isHeldUp reports whether the Job waits for something that only events tell of.
func (s jobSight) isHeldUp() bool {
	if s.pod == nil {
		return s.job.Status.StartTime != nil
	}
	return slices.ContainsFunc(statuses(s.pod), func(status corev1.ContainerStatus) bool {
		return status.State.Waiting != nil && status.State.Waiting.Message == ""
	})
}

// latestComplaint returns the latest warning about the pod, or without one about the Job.
func (s jobSight) latestComplaint(ctx context.Context, from cluster.Source) string {
	about := s.job.UID
	if s.pod != nil {
		about = s.pod.UID
	}
	// The run can do without them.
	events, _ := cluster.List[*corev1.Event](ctx, from, cluster.Query{Resource: cluster.Events, Namespace: s.job.Namespace, Optional: true})
	latest := &corev1.Event{}
	for _, e := range events {
		if e.InvolvedObject.UID == about && e.Type == corev1.EventTypeWarning && !e.LastTimestamp.Before(&latest.LastTimestamp) {
			latest = e
		}
	}
	return latest.Message
}

// mayHaveRun is false only if the cluster shows that no container has started.
func (s jobSight) mayHaveRun() bool {
	if s.pod == nil {
		// A suspension removes a pod without counting it.
		wasStopped := s.isSuspended() && s.job.Annotations[startedAnnotation] != ""
		counts := s.job.Status
		uncounted := ptr.Deref(counts.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
		return wasStopped || int(counts.Active+counts.Failed+counts.Succeeded)+len(uncounted.Failed)+len(uncounted.Succeeded) > 0
	}
	return hasStarted(s.pod) || s.node() != "" && len(statuses(s.pod)) == 0
}

// wasRejected reports whether the kubelet has turned the pod away, such as for lack of room.
func (s jobSight) wasRejected() bool {
	return s.pod != nil && strings.HasPrefix(s.pod.Status.Message, "Pod was rejected") && len(statuses(s.pod)) == 0
}

// hasStarted reports whether the kubelet says that a container has run.
func hasStarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(statuses(pod), func(status corev1.ContainerStatus) bool {
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		return status.State.Running != nil || ended != nil && !ended.StartedAt.IsZero()
	})
}
