package model

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// Displace follows the new pods that were put elsewhere but may really be on
// nodes that are being cleared: they may be evicted too.
func (s *Scheduler) Displace(ctx context.Context, clearing cluster.Clearing, cause cluster.Cause) {
	// The pods that it does not concern leave their cohorts while those move.
	spared := map[*corev1.Pod]likeness{}
	for _, pod := range s.spared(clearing) {
		spared[pod] = s.possible.byPod[pod.UID].likeness
		s.possible.forget(pod.UID)
	}
	moves := map[*cohort]*nodeSet{}
	for _, c := range s.possible.reaching(clearing.Nodes) {
		if clearing.Picks != nil || !c.daemon {
			moves[c] = c.nodes.after(clearing.Nodes, s.eligibleFor(c.example()))
		}
	}
	s.announce(ctx, moves, cause)
	if cause == cluster.ByTaint {
		s.doubtBudgets(ctx, slices.Collect(maps.Keys(moves)))
	}
	s.possible.move(moves)
	for pod, like := range spared {
		s.possible.file(pod, like)
	}
}

// spared returns the new pods that a clearing does not pick, and those that it will find
// on its nodes by itself.
func (s *Scheduler) spared(clearing cluster.Clearing) (pods []*corev1.Pod) {
	for _, node := range clearing.Nodes {
		pods = append(pods, s.world.Store.PodsOn(node)...)
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return s.possible.of(pod.UID) == nil })
	if clearing.Picks == nil {
		return pods
	}
	cleared := &nodeSet{names: clearing.Nodes}
	for _, pod := range podsOf(s.possible.reaching(clearing.Nodes)) {
		if !cleared.has(pod.Spec.NodeName) && !clearing.Picks(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// after returns where a pod of the set may be once some nodes have been cleared: on another
// of its nodes, or on any that is eligible then.
func (s *nodeSet) after(cleared []string, eligible *nodeSet) *nodeSet {
	var more []string
	rest, gone := eligible.names, &nodeSet{names: cleared}
	for _, name := range s.names {
		for len(rest) > 0 && rest[0] < name {
			rest = rest[1:]
		}
		if (len(rest) == 0 || rest[0] != name) && !gone.has(name) {
			more = append(more, name)
		}
	}
	if more == nil {
		return eligible
	}
	return &nodeSet{names: slices.Sorted(slices.Values(append(more, eligible.names...)))}
}

// announce reports, once for each group, that the moving cohorts' pods may be evicted.
func (s *Scheduler) announce(ctx context.Context, moves map[*cohort]*nodeSet, cause cluster.Cause) {
	var pods []*corev1.Pod
	for uid := range s.unannounced {
		if c := s.possible.byPod[uid]; moves[c] != nil {
			pods = append(pods, c.pods[uid])
			delete(s.unannounced, uid)
		}
	}
	cluster.Sort(pods)
	report := s.world.Report
	for _, pod := range pods {
		if g := s.world.groups.of(ctx, pod); !g.displaced {
			g.displaced = true
			report.mayEvict = append(report.mayEvict, journal.Eviction{
				Step: report.Step, Namespace: pod.Namespace, Workload: g.ref.String(), Cause: cause, Possible: true,
			})
		}
	}
}

// doubtBudgets says which budgets a taint may break by deleting the cohorts' pods.
func (s *Scheduler) doubtBudgets(ctx context.Context, cohorts []*cohort) {
	w := s.world
	for _, pod := range podsOf(cohorts) {
		if len(w.Budgets.over(ctx, pod)) > 0 {
			w.Report.Unchecked(fmt.Sprintf("whether the taint of step %s keeps to the budget of %s, whose new pods may be on those nodes", w.Report.Step, w.groups.of(ctx, pod).ref))
		}
	}
}
