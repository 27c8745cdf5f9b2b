package rehearsal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// followNodes plays out what changed labels and taints do to pods.
func (c *Cluster) followNodes(ctx context.Context) {
	before := maps.Clone(c.nodesBefore)
	if clear(c.nodesBefore); !c.startScheduler(ctx) {
		return
	}
	c.freed, c.reopened = true, true
	var victims []*corev1.Pod
	var tainted []string
	var forceful []corev1.Taint
	for _, name := range slices.Sorted(maps.Keys(before)) {
		node := c.scheduler.Node(name)
		var added []corev1.Taint
		if before[name] != nil && node != nil {
			added = schedule.NewlyEvicting(before[name].Spec.Taints, node.Spec.Taints)
		}
		if node != nil && added == nil {
			continue
		}
		tainted, forceful = append(tainted, name), added
		for _, pod := range c.podsOn(name) {
			switch evicted, after := schedule.Eviction(pod, added); {
			case workload.Mirror(pod):
			case node == nil || evicted && after == 0:
				victims = append(victims, pod)
			case evicted:
				c.timers[pod.UID] = timer{name, c.step, after}
			}
		}
	}
	c.deleteForTaint(ctx, victims)
	c.displace(ctx, tainted, cluster.ByTaint, func(pod *corev1.Pod) bool {
		evicted, _ := schedule.Eviction(pod, forceful)
		return evicted
	})
	for _, d := range c.daemonSets(ctx) {
		for name, was := range before {
			if is := c.scheduler.Node(name); was == nil || is == nil || daemonVerdict(d, was) != daemonVerdict(d, is) {
				c.stir(c.group(cluster.DaemonSets.Ref(d)))
				break
			}
		}
	}
}

func daemonVerdict(d *appsv1.DaemonSet, node *corev1.Node) (verdict [2]bool) {
	verdict[0], verdict[1] = schedule.DaemonOn(&d.Spec.Template.Spec, node)
	return verdict
}

func (c *Cluster) daemonSets(ctx context.Context) []*appsv1.DaemonSet {
	sets, err := cluster.List[*appsv1.DaemonSet](ctx, raw{c}, cluster.Query{Resource: cluster.DaemonSets})
	c.tolerate(err, "DaemonSets")
	return sets
}

// deleteForTaint deletes pods all at once, whatever their budgets say.
func (c *Cluster) deleteForTaint(ctx context.Context, victims []*corev1.Pod) {
	if len(victims) == 0 {
		return
	}
	clear(c.budgets)
	hit := map[string]bool{}
	for _, pod := range victims {
		hit[pod.Spec.NodeName] = true
	}
	var budgets []*budget
	certain, possible := map[*budget][]string{}, map[*budget]int{}
	for _, pod := range victims {
		for _, b := range c.budgetsOf(ctx, pod) {
			if !workload.Ready(pod) {
				continue
			}
			if possible[b]++; possible[b] == 1 {
				budgets = append(budgets, b)
			}
			if !slices.ContainsFunc(c.PossibleNodes(pod), func(node string) bool { return !hit[node] }) {
				certain[b] = append(certain[b], pod.Name)
			}
		}
	}
	for _, b := range budgets {
		if allowed := max(0, b.healthy-b.needed); len(certain[b]) > allowed {
			c.find(journal.Budget, b.ref(), fmt.Sprintf("the taint would delete %s at once (%s), and the budget allows %d",
				text.Count(len(certain[b]), "pod"), text.Fold(certain[b], ", "), allowed), "set evict: true on the taint, or give the pods a toleration first")
		}
	}
	for _, pod := range victims {
		c.lose(ctx, pod, "deleted by the taint")
	}
}

// elapse lets time pass, and reports whether a toleration ran out.
func (c *Cluster) elapse(ctx context.Context, d time.Duration) bool {
	due := map[string][]*corev1.Pod{}
	for uid, t := range c.timers {
		if t.left -= min(d, t.left); t.left > 0 {
			c.timers[uid] = t
			continue
		}
		delete(c.timers, uid)
		if pod, node := c.onNode[t.node][uid], c.scheduler.Node(t.node); pod != nil && node != nil {
			if evicted, _ := schedule.Eviction(pod, node.Spec.Taints); evicted {
				due[t.step] = append(due[t.step], pod)
			}
		}
	}
	// What comes of a taint is the fault of the step that added it.
	now := c.step
	for _, c.step = range slices.Sorted(maps.Keys(due)) {
		cluster.Sort(due[c.step])
		c.deleteForTaint(ctx, due[c.step])
		c.settle(ctx)
		c.review(ctx)
	}
	c.step = now
	return len(due) > 0
}

// displace follows the new pods that were put elsewhere but may really be on
// nodes that are being cleared: they may be evicted too.
func (c *Cluster) displace(ctx context.Context, nodes []string, cause cluster.Cause, picks func(*corev1.Pod) bool) {
	if len(nodes) == 0 || len(c.possible) == 0 {
		return
	}
	reaches := map[*nodeSet]bool{}
	var pods []*corev1.Pod
	for node, onNode := range c.onNode {
		for uid, pod := range onNode {
			set := c.possible[uid]
			if _, cleared := slices.BinarySearch(nodes, node); set == nil || cleared {
				continue
			}
			if _, known := reaches[set]; !known {
				reaches[set] = slices.ContainsFunc(nodes, set.has)
			}
			if reaches[set] {
				pods = append(pods, pod)
			}
		}
	}
	cluster.Sort(pods)
	merged := map[[2]*nodeSet]*nodeSet{}
	for _, pod := range slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !picks(pod) }) {
		pair := [2]*nodeSet{c.possible[pod.UID], c.eligibleFor(pod)}
		if merged[pair] == nil {
			stays := slices.DeleteFunc(slices.Clone(pair[0].names), (&nodeSet{nodes}).has)
			merged[pair] = &nodeSet{slices.Compact(slices.Sorted(slices.Values(append(stays, pair[1].names...))))}
		}
		c.possible[pod.UID] = merged[pair]
		g := c.groupOf(ctx, pod)
		if !g.displaced {
			g.displaced, c.mayEvict = true, append(c.mayEvict, journal.Eviction{Step: c.step, Namespace: pod.Namespace, Workload: g.ref.String(), Cause: cause, Possible: true})
		}
		if cause == cluster.ByTaint && len(c.budgetsOf(ctx, pod)) > 0 {
			c.unchecked(fmt.Sprintf("whether the taint of step %s keeps to the budget of %s, whose new pods may be on those nodes", c.step, g.ref))
		}
	}
}
