package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// deployments rolls a Deployment out within its strategy's limits.
func deployments() Model {
	return Model{Reconcile: reconcileEach(cluster.Deployments, controlDeployment)}
}

func controlDeployment(ctx context.Context, p *pass, d *appsv1.Deployment) (*appsv1.Deployment, map[string]any) {
	set, desired := newestSet(p, d), p.workload.Desired
	current := func(pod *corev1.Pod) bool {
		return metav1.GetControllerOfNoCopy(pod).UID == set.UID || d.Spec.Paused || !store.Imagined(pod.UID) && p.workload.IsCurrent(pod)
	}
	surge, unavailable := rolloutLimits(d, desired)
	for progressed := true; progressed; {
		slices.SortStableFunc(p.pods, worstFirst)
		before := slices.Clone(p.pods)
		p.obstacle = nil
		// Old pods go, the worst first, while enough are left that are Ready or may become so.
		spare := p.count(func(pod *corev1.Pod) bool { return !current(pod) || workload.Ready(pod) }) - (desired - unavailable)
		missing := desired - p.count(current)
		for _, pod := range slices.Clone(p.pods) {
			switch {
			case current(pod) && missing < 0:
				missing++
				p.remove(pod)
			case !current(pod) && spare > 0:
				spare--
				p.remove(pod)
			}
		}
		p.retry(ctx)
		if missing > 0 {
			p.obstacle = awaitedForever(ctx, p, d)
		}
		for p.obstacle == nil && missing > 0 && len(p.pods) < desired+surge && p.add(ctx, p.draft(ctx, &set.Spec.Template, set, cluster.ReplicaSets)) {
			missing--
		}
		progressed = !slices.Equal(before, p.pods)
	}

	seen, status := *d, p.status(current)
	if !d.Spec.Paused {
		seen.Spec.Template.Spec = set.Spec.Template.Spec // which is the same, and from now on quick to compare
	}
	seen.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation}
	available := "False"
	if p.count(workload.Ready) >= max(desired-unavailable, min(desired, 1)) {
		available = "True"
	}
	status["conditions"] = []any{map[string]any{"type": "Available", "status": available}, map[string]any{"type": "Progressing", "status": "True"}}
	if p.obstacle != nil {
		seen.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: p.obstacle.Cause}}
	}
	return &seen, status
}

// awaitedForever returns the obstacle of a Deployment that recreates its pods, and has an old
// one on a node that is down. No kubelet ends that pod, and no new one is made until it ends.
func awaitedForever(ctx context.Context, p *pass, d *appsv1.Deployment) *Obstacle {
	if d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
		return nil
	}
	w := p.world
	old := slices.DeleteFunc(slices.Collect(w.Store.Ending()), func(pod *corev1.Pod) bool {
		if pod.Namespace != d.Namespace || !w.isDown(pod.Spec.NodeName) || w.groups.of(ctx, pod) != p.group {
			return true
		}
		set := store.Get[*appsv1.ReplicaSet](w.Store, cluster.ReplicaSets, d.Namespace, metav1.GetControllerOfNoCopy(pod).Name)
		return set == nil || workload.SameTemplate(&set.Spec.Template, &d.Spec.Template)
	})
	if len(old) == 0 {
		return nil
	}
	cluster.Sort(old)
	return &Obstacle{
		Kind:   journal.Pending,
		Cause:  fmt.Sprintf("it would have no pods: Recreate waits for %s to end, whose node %s is down", cluster.Pods.Ref(old[0]), old[0].Spec.NodeName),
		Remedy: "bring that node back, or delete it once its machine is off",
	}
}

// newestSet returns the ReplicaSet that makes a Deployment's new pods.
func newestSet(p *pass, d *appsv1.Deployment) *appsv1.ReplicaSet {
	for _, pod := range p.pods {
		if p.workload.IsCurrent(pod) || d.Spec.Paused {
			return store.Get[*appsv1.ReplicaSet](p.world.Store, cluster.ReplicaSets, d.Namespace, metav1.GetControllerOfNoCopy(pod).Name)
		}
	}
	uid := p.world.Store.NewUID()
	set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: *d.Spec.Template.DeepCopy()}}
	metav1.SetMetaDataLabel(&set.Spec.Template.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, string(uid))
	set.ObjectMeta = metav1.ObjectMeta{
		Namespace: d.Namespace, Name: d.Name + "-" + string(uid), UID: uid, Labels: set.Spec.Template.Labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, cluster.Deployments.GVK())},
	}
	p.world.Store.Put(cluster.ReplicaSets.Ref(set), set)
	return set
}

// rolloutLimits returns how many pods a rollout may have too many, and too few.
func rolloutLimits(d *appsv1.Deployment, desired int) (surge, unavailable int) {
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return 0, desired
	}
	rolling, quarter := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), new(intstr.FromString("25%"))
	surge, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(rolling.MaxSurge, quarter), desired, roundUp) // the server has checked both
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(rolling.MaxUnavailable, quarter), desired, roundDown)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, unavailable
}
