package step

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Restart replaces pods by eviction.
type Restart struct {
	WorkloadTarget
	Pacing
}

// Run implements Action.
func (s *Restart) Run(ctx context.Context, r Runner) (Outputs, error) {
	workloads, err := s.survey(ctx, r)
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for _, w := range workloads {
		r.MayEvict(cluster.ByRestart, w.Ref)
		pods = append(pods, w.Pods...)
	}
	var targets []cluster.Ref
	for _, w := range workloads {
		if w.Object != nil && (w.Ref.Resource != cluster.Pods || metav1.GetControllerOf(w.Object) == nil) {
			targets = append(targets, w.Ref)
		}
	}
	if err := r.Aim(targets); err != nil {
		return nil, err
	}
	owners, err := workload.Of(ctx, r, pods)
	if err != nil {
		return nil, err
	}
	// After an interruption, the last replacement may still be starting.
	baselines, err := r.Affects(ctx, nil)
	if err == nil {
		err = r.Await(ctx, recovery(baselines, (*workload.Workload).Replenishment))
	}
	if err != nil {
		return nil, err
	}
	var refs []cluster.Ref
	for _, pod := range pods {
		if owner, has := owners[pod.UID]; has {
			refs = append(refs, owner)
		}
	}
	if baselines, err = r.Affects(ctx, refs); err != nil {
		return nil, err
	}
	if !s.Batch.IsSet() {
		_ = s.Batch.Parse("1") // a valid size
	}
	return nil, inBatches(ctx, r, s.Pacing, pods, func(batch []*corev1.Pod) error {
		var conditions []cluster.Condition
		for _, pod := range batch {
			own := baselinesOf(baselines, owners[pod.UID])
			if replacement := len(own) > 0 && !own[0].Had(pod); !replacement && !r.IsSelf(pod) && !workload.Mirror(pod) {
				conditions = append(conditions, gone(cluster.Pods.Ref(pod).Query(), cluster.ByRestart, pod), recovery(own, (*workload.Workload).Replenishment))
			}
		}
		return r.Await(ctx, allOf(conditions))
	})
}

func allOf(conditions []cluster.Condition) cluster.Condition {
	return func(ctx context.Context, r cluster.Reader) (all cluster.Progress, err error) {
		for _, condition := range conditions {
			p, err := condition(ctx, r)
			if err != nil {
				return all, err
			}
			all.Add(p)
		}
		return all, nil
	}
}
