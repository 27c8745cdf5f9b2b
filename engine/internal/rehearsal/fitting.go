package rehearsal

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/workload"
)

// eligibleFor returns the nodes that a pod's selectors and tolerations allow.
func (c *Cluster) eligibleFor(pod *corev1.Pod) *nodeSet {
	if node := workload.DaemonNode(pod); pod.Spec.NodeName == "" && node != "" && workload.Daemon(pod) {
		return &nodeSet{[]string{node}}
	}
	signature := change.Show([]any{pod.Spec.NodeSelector, ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, pod.Spec.Tolerations})
	if c.eligible[signature] == nil {
		set := &nodeSet{}
		for _, node := range c.scheduler.Nodes() {
			cordoned := node.Spec.Unschedulable && !schedule.Tolerates(pod.Spec.Tolerations, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
			if !cordoned && allows(&pod.Spec, node) {
				set.names = append(set.names, node.Name)
			}
		}
		c.eligible[signature] = set
	}
	return c.eligible[signature]
}

// allows reports whether a node's labels and taints let a pod on.
func allows(spec *corev1.PodSpec, node *corev1.Node) bool {
	return len(schedule.Untolerated(spec.Tolerations, node.Spec.Taints)) == 0 && schedule.Selects(spec, node)
}

// firstFit returns a node among the eligible that the pod fits, or "".
func (c *Cluster) firstFit(fit *schedule.Fit, eligible *nodeSet, except string) string {
	for range eligible.names {
		c.cursor++
		if name := eligible.names[c.cursor%len(eligible.names)]; name != except && c.scheduler.Node(name) != nil && fit.Fits(c.scheduler.Node(name)) {
			return name
		}
	}
	return ""
}

// place schedules a pod that has no node, and returns it as it then is.
func (c *Cluster) place(ctx context.Context, g *group, pod *corev1.Pod) *corev1.Pod {
	fit, eligible := c.fit(ctx, pod), c.eligibleFor(pod)
	unmodelled := fit.Unmodelled()
	if pod.Spec.RuntimeClassName != nil {
		unmodelled = append(slices.Clip(unmodelled), "its RuntimeClass may add to its placement")
	}
	node := c.firstFit(fit, eligible, "")
	if node == "" && Imagined(pod.UID) {
		if node = c.makeRoom(ctx, g, pod, eligible); node != "" {
			fit, unmodelled = c.fit(ctx, pod), append(slices.Clip(unmodelled), "it fits only if the scheduler puts other new pods elsewhere")
		}
	}
	if len(unmodelled) > 0 && !Imagined(pod.UID) {
		return pod // which is most likely why it has no node
	} else if len(unmodelled) > 0 && (node != "" || pod.Spec.SchedulerName != "" && pod.Spec.SchedulerName != corev1.DefaultSchedulerName) {
		c.giveUpOn(ctx, g, unmodelled[0])
	}
	if node != "" {
		c.assume("New pods with a choice of nodes leave room for those without one.")
		return c.bind(pod, node, c.narrow(fit, eligible, pod))
	}
	if !Imagined(pod.UID) || workload.Unschedulable(pod) {
		return pod
	}
	waiting := *pod
	waiting.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: c.reasonFor(g, fit),
	}}
	c.setPod(pod, &waiting)
	if len(eligible.names) > 0 && (fit.MayPreempt() || pod.Spec.Priority == nil && pod.Spec.PriorityClassName != "") {
		c.giveUpOn(ctx, g, "it fits only by preempting other pods")
	} else if len(eligible.names) > 0 && !workload.Daemon(pod) && c.hasAutoscaler(ctx) {
		c.giveUpOn(ctx, g, "it fits only if the autoscaler adds a node")
	}
	return &waiting
}

// reasonFor says why a pod has no node. Working that out is dear, and the pods of
// one group have the same reason, so it is done once a step.
func (c *Cluster) reasonFor(g *group, fit *schedule.Fit) string {
	if g.reason == "" || g.reasonAt != c.step {
		g.reason, g.reasonAt = schedule.Summary(fit.Explain()), c.step
	}
	return g.reason
}

func (c *Cluster) giveUpOn(ctx context.Context, g *group, why string) {
	why = fmt.Sprintf("where the pods of %s go: %s", g.ref, why)
	c.unchecked(why)
	c.distrust(ctx, g.ref, "the rehearsal cannot tell "+why)
}

// makeRoom moves another group's new pod to one of its other nodes, if the pod
// then fits. The first choice of node was arbitrary, and must not decide anything.
func (c *Cluster) makeRoom(ctx context.Context, g *group, pod *corev1.Pod, eligible *nodeSet) string {
	const tries = 200
	tried := 0
	for _, name := range eligible.names[:min(len(eligible.names), tries)] {
		for _, other := range c.podsOn(name) {
			if set := c.possible[other.UID]; set == nil || len(set.names) < 2 || tried >= tries || c.groupOf(ctx, other) == g {
				continue
			}
			tried++
			c.scheduler.RemovePod(other)
			helps := c.scheduler.Fit(pod).Fits(c.scheduler.Node(name))
			c.scheduler.AddPod(other)
			if elsewhere := c.firstFit(c.scheduler.Fit(other), c.possible[other.UID], name); helps && elsewhere != "" {
				c.bind(other, elsewhere, nil)
				if c.scheduler.Fit(pod).Fits(c.scheduler.Node(name)) {
					return name
				}
			}
		}
	}
	return ""
}

// narrow drops the nodes that are closed to a pod however the scheduler has
// chosen so far. It may keep too many, never too few.
func (c *Cluster) narrow(fit *schedule.Fit, eligible *nodeSet, pod *corev1.Pod) *nodeSet {
	hasClaims := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	if n := len(eligible.names); n == 1 || n > 500 || n > 50 && !hasClaims {
		return eligible
	}
	open := slices.DeleteFunc(slices.Clone(eligible.names), func(name string) bool {
		return slices.ContainsFunc(fit.On(c.scheduler.Node(name)), func(reason schedule.Reason) bool {
			lacksRoom := reason.Rule == schedule.RuleResources || reason.Rule == schedule.RulePodCount || reason.Rule == schedule.RuleHostPort
			return reason.Rule == schedule.RuleVolume || lacksRoom && !c.inFlux(name, pod)
		})
	})
	if len(open) == len(eligible.names) {
		return eligible
	}
	return &nodeSet{open}
}

// inFlux reports whether a node has a pod that may be elsewhere, or is leaving.
func (c *Cluster) inFlux(node string, pod *corev1.Pod) bool {
	for _, other := range c.onNode[node] {
		sameFamily := other.Namespace == pod.Namespace && len(other.Spec.Containers) > 0 && other.Spec.Containers[0].Name == pod.Spec.Containers[0].Name
		if c.possible[other.UID] != nil || sameFamily {
			return true
		}
	}
	return false
}
