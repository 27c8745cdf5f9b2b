package rehearsal

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// placing is the model of the scheduler. Its scoring is not modelled, so a new
// pod is put on one node that it fits, to take up room, and has a set of all the
// nodes that it may really get.
type placing struct {
	possible map[types.UID]*nodeSet
	// eligible holds the nodes that pass a placement's selectors and taints.
	eligible map[string]*nodeSet
	// cursor spreads pods over the nodes, as the real scoring tends to.
	cursor int
	// freed is set when a pod without a node may now find one, and reopened when
	// that goes for those that had none before the rehearsal too.
	freed, reopened bool
	autoscaled      *bool
}

// A nodeSet is sorted, shared and never changed.
type nodeSet struct{ names []string }

func (s *nodeSet) has(node string) bool {
	_, found := slices.BinarySearch(s.names, node)
	return found
}

func newPlacing() placing {
	return placing{possible: map[types.UID]*nodeSet{}, eligible: map[string]*nodeSet{}}
}

// PossibleNodes implements cluster.Reader.
func (c *Cluster) PossibleNodes(pod *corev1.Pod) []string {
	if set := c.possible[pod.UID]; set != nil {
		return set.names
	}
	return []string{pod.Spec.NodeName}
}

// startScheduler reads all nodes and pods, and reports whether it could.
func (c *Cluster) startScheduler(ctx context.Context) bool {
	if c.scheduler != nil {
		return true
	}
	if !c.tolerate(c.load(ctx, cluster.Nodes, ""), "where pods can go, without the nodes") || !c.tolerate(c.load(ctx, cluster.Pods, ""), "what happens to pods") {
		return false
	}
	c.scheduler = schedule.NewState()
	_ = c.load(ctx, cluster.Namespaces, "") // admission says so if they are missing
	for _, resource := range []cluster.Resource{cluster.Nodes, cluster.Namespaces} {
		for _, object := range c.table(resource).byNamespace[""] {
			c.tell(object)
		}
	}
	for node, pods := range c.onNode {
		for _, pod := range pods {
			if node != "" {
				c.scheduler.AddPod(pod)
			}
		}
	}
	return true
}

// tell keeps the scheduler's state up with the copy.
func (c *Cluster) tell(object metav1.Object) {
	if c.scheduler == nil {
		return
	}
	switch object := object.(type) {
	case *corev1.Node:
		c.scheduler.SetNode(object)
	case *corev1.Namespace:
		c.scheduler.SetNamespace(object)
	case *corev1.PersistentVolumeClaim:
		c.scheduler.SetClaim(object)
	case *corev1.PersistentVolume:
		c.scheduler.SetVolume(object)
	}
}

// volumesOf returns the bound volumes of a pod's claims.
func (c *Cluster) volumesOf(ctx context.Context, pod *corev1.Pod) (volumes []*corev1.PersistentVolume) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil || !c.tolerate(c.load(ctx, cluster.Claims, ""), "pods' volume claims") {
			continue
		}
		claim := get[*corev1.PersistentVolumeClaim](&c.store, cluster.Claims, pod.Namespace, v.PersistentVolumeClaim.ClaimName)
		if claim == nil {
			continue
		}
		if c.tell(claim); claim.Spec.VolumeName != "" && c.tolerate(c.load(ctx, cluster.Volumes, ""), "pods' volumes") {
			if volume := get[*corev1.PersistentVolume](&c.store, cluster.Volumes, "", claim.Spec.VolumeName); volume != nil {
				c.tell(volume)
				volumes = append(volumes, volume)
			}
		}
	}
	return volumes
}

func (c *Cluster) fit(ctx context.Context, pod *corev1.Pod) *schedule.Fit {
	c.volumesOf(ctx, pod)
	return c.scheduler.Fit(pod)
}

// setPod replaces a pod: with nil before it is new, and with nil after it is gone.
func (c *Cluster) setPod(before, after *corev1.Pod) {
	if before != nil {
		c.put(cluster.Pods, nameOf(before), nil)
		if c.record(cluster.Pods.Ref(before)).deleted = after == nil; c.scheduler != nil && before.Spec.NodeName != "" {
			c.scheduler.RemovePod(before)
		}
	}
	if after != nil {
		c.put(cluster.Pods, nameOf(after), after)
		if rec := c.record(cluster.Pods.Ref(after)); before == nil {
			*rec = record{}
		}
		if c.scheduler != nil && after.Spec.NodeName != "" {
			c.scheduler.AddPod(after)
		}
	} else {
		delete(c.possible, before.UID)
		c.freed = c.freed || before.Spec.NodeName != ""
	}
	c.version++
}

// retire removes a pod of a group.
func (c *Cluster) retire(g *group, pod *corev1.Pod) {
	if !Imagined(pod.UID) {
		if g.sibling = pod; pod.Spec.NodeName != "" {
			g.departed = append(g.departed, pod.Spec.NodeName)
		}
	}
	c.setPod(pod, nil)
}

// launch adds a new pod, and finds it a node if there is one.
func (c *Cluster) launch(ctx context.Context, g *group, pod *corev1.Pod) *corev1.Pod {
	c.assume("A pod that gets a node becomes Ready, and one that is deleted goes.")
	c.stirred[g.ref.Key()] = g
	delete(c.budgets, pod.Namespace)
	node := pod.Spec.NodeName
	pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
	if c.setPod(nil, pod); node != "" {
		return c.bind(pod, node, nil) // it bypasses the scheduler
	}
	if !c.startScheduler(ctx) {
		c.distrust(ctx, g.ref, "the rehearsal could not read the nodes and pods")
		return pod
	}
	return c.place(ctx, g, pod)
}

func (c *Cluster) bind(pod *corev1.Pod, node string, possible *nodeSet) *corev1.Pod {
	bound := *pod
	bound.Spec.NodeName, bound.Status = node, running
	if c.setPod(pod, &bound); possible != nil {
		c.possible[pod.UID] = possible
	}
	delete(c.doomed, pod.UID)
	delete(c.budgets, pod.Namespace)
	return &bound
}

var running = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
	{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: corev1.ConditionTrue},
}}

// retryPending gives the pods without a node another try.
func (c *Cluster) retryPending(ctx context.Context) {
	freed, reopened := c.freed, c.reopened
	if c.freed, c.reopened = false, false; !freed || len(c.onNode[""]) == 0 || !c.startScheduler(ctx) {
		return
	}
	failed := map[*group]bool{}
	for _, pod := range c.podsOn("") {
		if g := c.groupOf(ctx, pod); (reopened || Imagined(pod.UID)) && (!failed[g] || g.ref.Resource != cluster.Deployments) {
			if failed[g] = c.place(ctx, g, pod).Spec.NodeName == ""; !failed[g] {
				c.stir(g)
			}
		}
	}
}

// clone replaces a pod whose controller is not modelled with one just like it.
func (c *Cluster) clone(ctx context.Context, pod *corev1.Pod) {
	c.assume("A controller that is not modelled replaces an evicted pod with one like it.")
	next := *pod
	next.UID, next.Spec.NodeName = c.newUID(), ""
	next.Name += "-" + string(next.UID)
	c.launch(ctx, c.groupOf(ctx, pod), &next)
}

func (c *Cluster) hasAutoscaler(ctx context.Context) bool {
	if c.autoscaled == nil {
		status, _ := cluster.Get(ctx, c.source, cluster.Ref{Resource: cluster.ConfigMaps, Namespace: metav1.NamespaceSystem, Name: AutoscalerStatus})
		_, err := c.source.Resolve(ctx, "nodepools.karpenter.sh")
		if c.autoscaled = new(status != nil || err == nil); !*c.autoscaled {
			c.assume("No autoscaler adds nodes.")
		}
	}
	return *c.autoscaled
}
