package model

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// jobFailures finds the Jobs that fail for good when they lose a pod.
func jobFailures() Model {
	return Model{Reads: []cluster.Resource{cluster.Jobs}, Reconcile: lostByJob{}.reconcile}
}

// lostByJob counts the pods that each Job has lost in the rehearsal.
type lostByJob map[types.UID]int32

func (lost lostByJob) reconcile(ctx context.Context, w *World, changed Changes) {
	for pod, how := range changed.Lost {
		owner := metav1.GetControllerOfNoCopy(pod)
		if how == Deleted || workload.Finished(pod) || owner == nil || owner.Kind != cluster.Jobs.Kind || !w.load(ctx, cluster.Jobs, pod.Namespace, "Jobs' failure limits") {
			continue
		}
		job := store.Get[*batchv1.Job](w.Store, cluster.Jobs, pod.Namespace, owner.Name)
		if job == nil || job.UID != owner.UID || onDisruption(job) == batchv1.PodFailurePolicyActionIgnore {
			continue
		}
		lost[job.UID]++
		if why := fatal(job, lost[job.UID]); why != "" {
			w.Report.Find(journal.Unmanaged, cluster.Jobs.Ref(job), fmt.Sprintf("it would fail for good: %s would be %s, and %s", cluster.Pods.Ref(pod), how, why),
				"wait for the Job to end, or spare its pods")
		}
	}
}

// onDisruption returns what a Job's failure policy does about an evicted pod.
func onDisruption(job *batchv1.Job) batchv1.PodFailurePolicyAction {
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		for _, pattern := range rule.OnPodConditions {
			if pattern.Type == corev1.DisruptionTarget && pattern.Status != corev1.ConditionFalse {
				return rule.Action
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

// fatal says why a Job does not outlive the loss of so many pods, or "".
func fatal(job *batchv1.Job, lost int32) string {
	const defaultLimit = 6
	limit := ptr.Deref(job.Spec.BackoffLimit, defaultLimit)
	switch {
	case onDisruption(job) != batchv1.PodFailurePolicyActionCount:
		return "its podFailurePolicy gives up on that"
	case ptr.Deref(job.Spec.BackoffLimitPerIndex, 1) == 0:
		return "its backoffLimitPerIndex is 0"
	case job.Status.Failed+lost > limit:
		return fmt.Sprintf("that exceeds its backoffLimit of %d", limit)
	}
	return ""
}
