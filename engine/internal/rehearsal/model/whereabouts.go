package model

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// whereabouts holds the nodes that each new pod may be on. A drain changes those for nearly
// every such pod, so pods that are alike are kept in cohorts, which change as one.
type whereabouts struct {
	byPod   map[types.UID]*cohort
	cohorts map[likeness]*cohort
}

// A likeness is all that decides where a pod may be after nodes have been cleared.
type likeness struct {
	nodes     *nodeSet
	placement string
	daemon    bool
}

// A cohort is the pods of one likeness, and is never empty.
type cohort struct {
	likeness
	pods map[types.UID]*corev1.Pod
}

func newWhereabouts() whereabouts {
	return whereabouts{byPod: map[types.UID]*cohort{}, cohorts: map[likeness]*cohort{}}
}

// placementOf spells the selectors and tolerations of a pod.
func placementOf(pod *corev1.Pod) string {
	return change.Show([]any{pod.Spec.NodeSelector, ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, pod.Spec.Tolerations})
}

// of returns the nodes that a pod may be on, or nil if the scheduler has not placed it.
func (ws whereabouts) of(pod types.UID) *nodeSet {
	if c := ws.byPod[pod]; c != nil {
		return c.nodes
	}
	return nil
}

func (ws whereabouts) set(pod *corev1.Pod, nodes *nodeSet) {
	ws.file(pod, likeness{nodes, placementOf(pod), workload.Daemon(pod)})
}

func (ws whereabouts) file(pod *corev1.Pod, like likeness) {
	ws.forget(pod.UID)
	if ws.cohorts[like] == nil {
		ws.cohorts[like] = &cohort{like, map[types.UID]*corev1.Pod{}}
	}
	ws.cohorts[like].pods[pod.UID], ws.byPod[pod.UID] = pod, ws.cohorts[like]
}

func (ws whereabouts) forget(pod types.UID) {
	c := ws.byPod[pod]
	if c == nil {
		return
	}
	delete(ws.byPod, pod)
	delete(c.pods, pod)
	if len(c.pods) == 0 {
		delete(ws.cohorts, c.likeness)
	}
}

// reaching returns the cohorts whose pods may be on one of the nodes.
func (ws whereabouts) reaching(nodes []string) []*cohort {
	return slices.DeleteFunc(slices.Collect(maps.Values(ws.cohorts)), func(c *cohort) bool { return !slices.ContainsFunc(nodes, c.nodes.has) })
}

// move gives whole cohorts other nodes.
func (ws whereabouts) move(to map[*cohort]*nodeSet) {
	for c := range to {
		delete(ws.cohorts, c.likeness)
	}
	for c, nodes := range to {
		c.nodes = nodes
		if twin := ws.cohorts[c.likeness]; twin != nil {
			c = ws.merge(c, twin)
		}
		ws.cohorts[c.likeness] = c
	}
}

// merge empties the smaller of two cohorts into the larger, which it returns.
func (ws whereabouts) merge(large, small *cohort) *cohort {
	if len(large.pods) < len(small.pods) {
		large, small = small, large
	}
	for uid, pod := range small.pods {
		large.pods[uid], ws.byPod[uid] = pod, large
	}
	return large
}

// example returns any one of the pods.
func (c *cohort) example() *corev1.Pod {
	for _, pod := range c.pods {
		return pod
	}
	return nil
}

// podsOf returns the pods of some cohorts, in order.
func podsOf(cohorts []*cohort) (pods []*corev1.Pod) {
	for _, c := range cohorts {
		pods = slices.AppendSeq(pods, maps.Values(c.pods))
	}
	cluster.Sort(pods)
	return pods
}
