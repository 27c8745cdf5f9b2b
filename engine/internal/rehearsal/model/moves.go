package model

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// longSet is the size above which a set of nodes is given once, by name, however
// many workloads can go there.
const longSet = 100

// Moves says, for each workload whose pods change, where they are and can go.
func (w *World) Moves(ctx context.Context) (moves []journal.Move, named map[string][]string) {
	groups := slices.DeleteFunc(inOrder(w.groups.all), func(g *group) bool { return !g.ref.IsWorkload() || !g.counted })
	refs := make([]cluster.Ref, len(groups))
	for i, g := range groups {
		refs[i] = g.ref
	}
	workloads, _ := workload.Survey(ctx, w.Store, refs) // a failure was noted when they were reconciled
	names := map[*nodeSet]string{}
	for i, found := range workloads {
		move, sets := w.move(groups[i], found)
		if move.Replaced+move.Pending+len(sets) == 0 {
			continue
		}
		if store.Imagined(move.Workload.UID) {
			move.Workload.UID = ""
		}
		move.Possible = slices.ContainsFunc(sets, func(s *nodeSet) bool { return len(s.names) > 1 })
		if len(sets) == 1 && len(sets[0].names) > longSet {
			if names[sets[0]] == "" {
				names[sets[0]] = fmt.Sprint("set-", len(names)+1)
			}
			move.ToSet, move.To = names[sets[0]], slices.DeleteFunc(move.To, sets[0].has)
			sets = nil
		}
		for _, set := range sets {
			move.To = append(move.To, set.names...)
		}
		slices.Sort(move.To)
		if move.Possible {
			move.To = slices.Compact(move.To)
		}
		moves = append(moves, move)
	}
	named = map[string][]string{}
	for set, name := range names {
		named[name] = set.names
	}
	return moves, named
}

// move returns a workload's move with only the pods that stay in To, and the sets
// of nodes of the new ones.
func (w *World) move(g *group, found *workload.Workload) (journal.Move, []*nodeSet) {
	move := journal.Move{Workload: g.ref, From: append([]string{}, g.departed...), To: []string{}, Replaced: len(g.departed)}
	var sets []*nodeSet
	for _, pod := range found.Pods {
		switch set := w.Scheduler.possible.of(pod.UID); {
		case pod.Spec.NodeName == "":
			move.Pending++
		case set == nil:
			move.To = append(move.To, pod.Spec.NodeName)
			if !store.Imagined(pod.UID) {
				move.From = append(move.From, pod.Spec.NodeName)
			}
		case len(set.names) == 1 || !slices.Contains(sets, set):
			sets = append(sets, set)
		}
	}
	slices.Sort(move.From)
	return move, sets
}

// Exclusive reports whether a Deployment's pods can keep each other off a node,
// so that its rollout may deadlock where the scheduler chooses badly.
func (w *World) Exclusive(ref cluster.Ref) bool {
	d := store.Get[*appsv1.Deployment](w.Store, ref.Resource, ref.Namespace, ref.Name)
	if d == nil || d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	spec := &d.Spec.Template.Spec
	hasHostPort := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 || spec.HostNetwork })
	}
	return spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil || spec.TopologySpreadConstraints != nil || slices.ContainsFunc(spec.Containers, hasHostPort)
}
