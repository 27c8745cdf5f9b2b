package model

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A Scheduler finds pods their nodes. Scoring is not modelled, so a new pod is put
// on one node that it fits, to take up room, and has a set of all the nodes that it
// may really get.
type Scheduler struct {
	world    *World
	state    *schedule.State // nil until a pod needs a node
	possible whereabouts
	// unannounced holds the new pods whose groups may not yet be reported as displaced.
	unannounced map[types.UID]bool
	// eligible holds the nodes that pass a placement's selectors and taints.
	eligible map[string]*nodeSet
	// As the real scoring tends to, the nodes that have been uncordoned are filled up first, the
	// latest before the others. Then the cursor spreads pods over all.
	reopened   []string
	cursor     int
	autoscaled *bool
}

// A nodeSet is sorted, shared and never changed.
type nodeSet struct {
	names []string
	// down is one of them that is down, where that has been looked for.
	down string
}

func (s *nodeSet) has(node string) bool {
	_, found := slices.BinarySearch(s.names, node)
	return found
}

func newScheduler(w *World) *Scheduler {
	return &Scheduler{world: w, possible: newWhereabouts(), unannounced: map[types.UID]bool{}, eligible: map[string]*nodeSet{}}
}

// PossibleNodes returns the nodes that a bound pod may be on, sorted.
func (s *Scheduler) PossibleNodes(pod *corev1.Pod) []string {
	if set := s.possible.of(pod.UID); set != nil {
		return set.names
	}
	return []string{pod.Spec.NodeName}
}

// HasChoice reports whether a pod may be on more than one node.
func (s *Scheduler) HasChoice(pod types.UID) bool {
	set := s.possible.of(pod)
	return set != nil && len(set.names) > 1
}

// start reads all nodes and pods, and reports whether it could.
func (s *Scheduler) start(ctx context.Context) bool {
	if s.started() {
		return true
	}
	w := s.world
	if !w.load(ctx, cluster.Nodes, "", "where pods can go, without the nodes") || !w.load(ctx, cluster.Pods, "", "what happens to pods") {
		return false
	}
	_ = w.Store.Load(ctx, cluster.Namespaces, "") // admission says so if they are missing
	s.state = schedule.NewState()
	for _, resource := range []cluster.Resource{cluster.Nodes, cluster.Namespaces, cluster.Pods} {
		for object := range store.In[metav1.Object](w.Store, resource, "") {
			s.follow(nil, object)
		}
	}
	w.Store.Watch(s.follow)
	return true
}

func (s *Scheduler) started() bool { return s.state != nil }

// follow keeps the scheduler's state up with the copy.
func (s *Scheduler) follow(was, is metav1.Object) {
	switch was := was.(type) {
	case *corev1.Pod:
		s.state.RemovePod(was)
		if is == nil || is.GetUID() != was.UID {
			s.possible.forget(was.UID)
			delete(s.unannounced, was.UID)
		}
	case *appsv1.ReplicaSet: // whose pods may now be another group's
		for uid := range s.possible.byPod {
			s.unannounced[uid] = true
		}
	case *corev1.Node:
		if is == nil {
			s.state.RemoveNode(was.Name)
			clear(s.eligible)
		}
	}
	switch is := is.(type) {
	case *corev1.Pod:
		s.state.AddPod(is)
		if nodes := s.possible.of(is.UID); nodes != nil {
			s.allow(is, nodes)
		}
	case *corev1.Node:
		s.state.SetNode(is)
		if before, _ := was.(*corev1.Node); before != nil && before.Spec.Unschedulable && !is.Spec.Unschedulable {
			s.reopened = append(s.reopened, is.Name)
		}
		if concernsControllers(Change{Ref: cluster.Nodes.Ref(is), Was: was, Is: is}) {
			clear(s.eligible)
		}
	case *corev1.Namespace:
		s.state.SetNamespace(is)
	}
}

func (s *Scheduler) fit(ctx context.Context, pod *corev1.Pod) *schedule.Fit {
	for _, claim := range s.world.Pods.claims(ctx, pod) {
		s.state.SetClaim(claim)
	}
	for _, volume := range s.world.Pods.volumes(ctx, pod) {
		s.state.SetVolume(volume)
	}
	return s.state.Fit(pod)
}

// place schedules a pod that has no node, and returns it as it then is.
func (s *Scheduler) place(ctx context.Context, g *group, pod *corev1.Pod) *corev1.Pod {
	fit, eligible := s.fit(ctx, pod), s.eligibleFor(pod)
	unmodelled := fit.Unmodelled()
	if eligible.down != "" {
		unmodelled = append(slices.Clip(unmodelled), fmt.Sprintf("it may be put on %s, which is down", eligible.down))
	}
	imagined := store.Imagined(pod.UID)
	if len(unmodelled) > 0 && !imagined {
		return pod // which is most likely why it has no node
	}
	node := s.firstFit(fit, eligible, "")
	if node == "" && imagined {
		node = s.makeRoom(ctx, g, pod, eligible)
		if node != "" {
			fit, unmodelled = s.fit(ctx, pod), append(slices.Clip(unmodelled), "it fits only if the scheduler puts other new pods elsewhere")
		}
	}
	otherScheduler := pod.Spec.SchedulerName != "" && pod.Spec.SchedulerName != corev1.DefaultSchedulerName
	if len(unmodelled) > 0 && (node != "" || otherScheduler) {
		s.giveUpOn(ctx, g, unmodelled[0])
	}
	switch {
	case node != "":
		s.world.Report.Assume("New pods with a choice of nodes leave room for those without one.")
		nodes := s.narrow(fit, eligible, pod)
		bound := s.world.Pods.bind(pod, node)
		s.allow(bound, nodes)
		return bound
	case !imagined || workload.Unschedulable(pod):
		return pod
	}
	return s.leavePending(ctx, g, pod, fit)
}

// allow notes the nodes that a bound pod may be on.
func (s *Scheduler) allow(pod *corev1.Pod, nodes *nodeSet) {
	s.possible.set(pod, nodes)
	s.unannounced[pod.UID] = true
}

// leavePending marks a new pod as unschedulable, and says if that may not last.
func (s *Scheduler) leavePending(ctx context.Context, g *group, pod *corev1.Pod, fit *schedule.Fit) *corev1.Pod {
	anyEligible := len(s.eligibleFor(pod).names) > 0
	switch {
	case anyEligible && (fit.MayPreempt() || pod.Spec.Priority == nil && pod.Spec.PriorityClassName != ""):
		s.giveUpOn(ctx, g, "it fits only by preempting other pods")
	case !workload.Daemon(pod) && pod.Spec.NodeSelector[corev1.LabelHostname] == "" && s.hasAutoscaler(ctx): // its pool may have no node now
		s.giveUpOn(ctx, g, "it fits only if the autoscaler adds a node")
	}
	// Working the reason out is dear, and the pods of one group share it.
	if step := s.world.Report.Step; g.reason == "" || g.reasonAt != step {
		g.reason, g.reasonAt = schedule.Summary(fit.Explain()), step
	}
	waiting := *pod
	waiting.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: g.reason,
	}}
	s.world.Store.PutPod(&waiting)
	return &waiting
}

func (s *Scheduler) giveUpOn(ctx context.Context, g *group, why string) {
	why = fmt.Sprintf("where the pods of %s go: %s", g.ref, why)
	s.world.Report.Unchecked(why)
	s.world.Doubts.Distrust(ctx, g.ref, "the rehearsal cannot tell "+why)
}

// AutoscalerStatus is the ConfigMap in kube-system that shows a cluster autoscaler.
const AutoscalerStatus = "cluster-autoscaler-status"

func (s *Scheduler) hasAutoscaler(ctx context.Context) bool {
	if s.autoscaled != nil {
		return *s.autoscaled
	}
	source := s.world.Store.Source()
	status, _ := cluster.Get(ctx, source, cluster.Ref{Resource: cluster.ConfigMaps, Namespace: metav1.NamespaceSystem, Name: AutoscalerStatus})
	_, err := source.Resolve(ctx, "nodepools.karpenter.sh")
	s.autoscaled = new(status != nil || err == nil)
	if !*s.autoscaled {
		s.world.Report.Assume("No autoscaler adds nodes.")
	}
	return *s.autoscaled
}
