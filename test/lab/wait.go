package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// patience is generous because only a failing test uses it up.
const patience = 90 * time.Second

// Eventually calls check until it returns nil, and fails the test with the
// last error if that takes too long.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	must(t, poll(t.Context(), patience, func(context.Context) error { return check() }))
}

// WaitSettled waits until [Lab.Settled] holds.
func (l *Lab) WaitSettled(t testing.TB, namespace string, workloads ...string) {
	t.Helper()
	Eventually(t, func() error { return l.Settled(t.Context(), namespace, workloads...) })
}

// Settled returns nil if the named Deployments, StatefulSets and DaemonSets are
// rolled out, with all their pods Ready and no others left, and the namespace's
// disruption budgets have a status. Without names it covers all workloads and
// all unfinished pods. An empty namespace means all.
func (l *Lab) Settled(ctx context.Context, namespace string, workloads ...string) error {
	rollouts, err := l.own.rollouts(ctx, namespace)
	if err != nil {
		return err
	}
	pods, err := l.own.typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, name := range workloads {
		wanted[name] = true
	}
	for _, r := range rollouts {
		if len(workloads) > 0 && !wanted[r.Name] {
			continue
		}
		delete(wanted, r.Name)
		if err := r.settled(pods.Items); err != nil {
			return fmt.Errorf("workload %s/%s: %w", r.Namespace, r.Name, err)
		}
	}
	for name := range wanted {
		return fmt.Errorf("workload %s/%s: not found", namespace, name)
	}
	if len(workloads) > 0 {
		return l.own.budgetsObserved(ctx, namespace)
	}
	return cmp.Or(podsSettled(pods.Items, func(*corev1.Pod) bool { return true }), l.own.budgetsObserved(ctx, namespace))
}

// rollout is what the three kinds of workload have in common.
type rollout struct {
	metav1.ObjectMeta
	selector                      *metav1.LabelSelector
	observed                      int64
	wanted, total, updated, ready int32
}

func (c clients) rollouts(ctx context.Context, namespace string) ([]rollout, error) {
	apps, all := c.typed.AppsV1(), metav1.ListOptions{}
	deployments, deploymentErr := apps.Deployments(namespace).List(ctx, all)
	statefulSets, statefulErr := apps.StatefulSets(namespace).List(ctx, all)
	daemonSets, daemonErr := apps.DaemonSets(namespace).List(ctx, all)
	nodes, nodeErr := c.typed.CoreV1().Nodes().List(ctx, all)
	if err := errors.Join(deploymentErr, statefulErr, daemonErr, nodeErr); err != nil {
		return nil, err
	}
	var rollouts []rollout
	for _, d := range deployments.Items {
		s := d.Status
		rollouts = append(rollouts, rollout{d.ObjectMeta, d.Spec.Selector, s.ObservedGeneration,
			*d.Spec.Replicas, s.Replicas, s.UpdatedReplicas, s.AvailableReplicas})
	}
	for _, set := range statefulSets.Items {
		s := set.Status
		if strategy := set.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType ||
			strategy.RollingUpdate != nil && *cmp.Or(strategy.RollingUpdate.Partition, new(int32)) > 0 {
			s.UpdatedReplicas = s.Replicas // the rest will not be updated
		}
		rollouts = append(rollouts, rollout{set.ObjectMeta, set.Spec.Selector, s.ObservedGeneration,
			*set.Spec.Replicas, s.Replicas, s.UpdatedReplicas, s.AvailableReplicas})
	}
	for _, set := range daemonSets.Items {
		s := set.Status
		rollouts = append(rollouts, rollout{set.ObjectMeta, set.Spec.Selector, s.ObservedGeneration,
			max(s.DesiredNumberScheduled, eligibleNodes(&set.Spec.Template.Spec, nodes.Items)), s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable})
	}
	return rollouts, nil
}

// eligibleNodes counts nodes that a DaemonSet is sure to want. Its own status
// gives no sign of being behind a new node or a changed one.
func eligibleNodes(pod *corev1.PodSpec, nodes []corev1.Node) (count int32) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod})
	keepsOff := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	for i := range nodes {
		node := &nodes[i]
		matches, _ := affinity.Match(node)
		_, untolerated := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Tolerations, keepsOff, false)
		if matches && !untolerated && (pod.NodeName == "" || pod.NodeName == node.Name) {
			count++
		}
	}
	return count
}

func (r rollout) settled(pods []corev1.Pod) error {
	selector, err := metav1.LabelSelectorAsSelector(r.selector)
	if err != nil {
		return err
	}
	if err := podsSettled(pods, func(pod *corev1.Pod) bool {
		return pod.Namespace == r.Namespace && selector.Matches(labels.Set(pod.Labels))
	}); err != nil {
		return err
	}
	if r.observed < r.Generation {
		return errors.New("its controller has not seen the last change")
	}
	if r.total != r.wanted || r.updated != r.wanted || r.ready != r.wanted {
		return fmt.Errorf("wants %d pods and has %d, %d updated and %d available", r.wanted, r.total, r.updated, r.ready)
	}
	return nil
}

func podsSettled(pods []corev1.Pod, match func(*corev1.Pod) bool) error {
	for i := range pods {
		switch pod := &pods[i]; {
		case !match(pod):
		case pod.DeletionTimestamp != nil:
			return fmt.Errorf("pod %s/%s is being deleted", pod.Namespace, pod.Name)
		case !IsReady(pod) && !isFinished(pod):
			reason := ""
			for _, condition := range pod.Status.Conditions {
				reason = cmp.Or(reason, condition.Message)
			}
			return fmt.Errorf("pod %s/%s is %s and not Ready: %s", pod.Namespace, pod.Name, pod.Status.Phase, reason)
		}
	}
	return nil
}

// budgetsObserved matters because a budget refuses evictions until it has counted its pods.
func (c clients) budgetsObserved(ctx context.Context, namespace string) error {
	budgets, err := c.typed.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, budget := range budgets.Items {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			return err
		}
		pods, err := c.typed.CoreV1().Pods(budget.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var healthy int32
		for i := range pods.Items {
			if pod := &pods.Items[i]; selector.Matches(labels.Set(pod.Labels)) && IsReady(pod) && pod.DeletionTimestamp == nil {
				healthy++
			}
		}
		if budget.Status.ObservedGeneration < budget.Generation || budget.Status.CurrentHealthy != healthy {
			return fmt.Errorf("budget %s/%s counts %d of %d healthy pods", budget.Namespace, budget.Name, budget.Status.CurrentHealthy, healthy)
		}
	}
	return nil
}

// poll calls check until it returns nil, ever less often. It gives up with the
// last error that was not caused by giving up.
func poll(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last error
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting (%w): %w", ctx.Err(), last)
		case <-time.After(pause):
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
