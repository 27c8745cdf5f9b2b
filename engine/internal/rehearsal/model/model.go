// Package model plays the parts of Kubernetes that act on a cluster by themselves:
// admission, the scheduler and the controllers. It works on the copy in package
// store. Each Model is one file and one line in All; the World is what they share.
package model

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A Model is one controller, admission plugin or check. Every field is optional.
// A model that remembers something is made by a function, once for each World.
type Model struct {
	// Reads is what it lists beyond nodes, namespaces, pods and workloads. A
	// generated Job may list these, and a snapshot holds them.
	Reads []cluster.Resource

	// Admit changes a new pod as admission would, or says why it is refused. The pod
	// shares its maps and lists, so Admit replaces them and never edits them.
	Admit func(ctx context.Context, w *World, pod *corev1.Pod) error
	// Vet says what keeps a pod that has been admitted from running, or nil. Unlike Admit,
	// it may depend on the other pods.
	Vet func(ctx context.Context, w *World, pod *corev1.Pod) *Obstacle
	// Reconcile acts on all that has changed since it was last called.
	Reconcile func(ctx context.Context, w *World, changed Changes)
	// Elapse lets time pass, and reports whether anything came of that.
	Elapse func(ctx context.Context, w *World, d time.Duration) bool
	// Stuck is called when a wait for these pods and workloads can get no further.
	// It reports what is in the way, and returns whether the wait is sure to fail.
	Stuck func(ctx context.Context, w *World, on []types.UID) bool
	// Review looks for harm in all that a step has changed, once that has settled.
	Review func(ctx context.Context, w *World, changed Changes)
}

// All returns the models, in the order in which they act.
func All() []Model {
	return []Model{
		namespaceSelectors(),
		namespaceTolerations(),
		defaultTolerations(),
		runtimeClasses(),
		references(),
		limitRanges(),
		quotas(),
		attachments(),
		claimProtection(),
		machineConfigPools(),
		nodeTaints(), // before taintEviction, which must not act on a taint that does not last
		taintEviction(),
		disruptionBudgets(),
		losses(),
		jobFailures(),
		pendingPods(), // before the controllers: pods that have waited longest come first
		otherControllers(),
		daemonSets(), // before other workloads: their pods have no other node to go to
		deployments(),
		statefulSets(),
		strandedPods(),
	}
}

// Reads returns all that a World of these models lists.
func Reads(models ...Model) []cluster.Resource {
	reads := []cluster.Resource{
		cluster.Nodes, cluster.Namespaces, cluster.Pods, cluster.Deployments, cluster.StatefulSets, cluster.DaemonSets,
		cluster.ReplicaSets, cluster.Revisions, cluster.Claims, cluster.Volumes,
	}
	for _, m := range models {
		for _, resource := range m.Reads {
			if !slices.Contains(reads, resource) {
				reads = append(reads, resource)
			}
		}
	}
	return reads
}
