package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

const noNode = "no node"

// A moveView says where one workload's pods were, and where they are or can go.
type moveView struct {
	Workload, From, To string
	Replaced           string
	// Pending is empty unless pods are left without a node.
	Pending string
}

func viewMoves(r *journal.Result, limit limits) list[moveView] {
	moves := folded(byWeight(r.Moves), limit.items)
	views := list[moveView]{More: moves.More}
	for _, m := range moves.Items {
		views.Items = append(views.Items, viewMove(m, r.Plan))
	}
	return views
}

func viewMove(m journal.Move, plan *journal.Plan) moveView {
	v := moveView{Workload: m.Workload.String(), From: podsOn(m.From), To: destinationWords(m, plan)}
	v.Replaced, v.Pending = effectWords(m)
	return v
}

func destinationWords(m journal.Move, plan *journal.Plan) string {
	nodes := destinations(m, plan)
	if m.Possible && len(nodes) > 1 {
		return "any of " + podsOn(nodes)
	}
	return podsOn(nodes)
}

// viewMoveOfMany names nodes, without counting the pods on each.
func viewMoveOfMany(moves []journal.Move, plan *journal.Plan) moveView {
	if len(moves) == 1 {
		return viewMove(moves[0], plan)
	}
	var from, to []string
	taken := map[string]bool{}
	for _, m := range moves {
		from = append(from, m.From...)
		if m.ToSet == "" || !taken[m.ToSet] {
			to = append(to, destinations(m, plan)...)
		}
		taken[m.ToSet] = true
	}
	set := func(nodes []string) []string { return slices.Compact(slices.Sorted(slices.Values(nodes))) }
	v := viewMove(journal.Move{From: set(from), To: set(to), Possible: moves[0].Possible}, plan)
	names := distinct(moves, func(m journal.Move) string { return m.Workload.String() })
	v.Workload = text.FoldAfter(2, names, ", ")
	v.Replaced, v.Pending = effectWords(moves...)
	return v
}

func effectWords(moves ...journal.Move) (replaced, pending string) {
	var renewed, gone, homeless int
	for _, m := range moves {
		renewed, gone, homeless = renewed+m.Replaced-removed(m), gone+removed(m), homeless+m.Pending
	}
	pods := func(n int, fate string) string {
		if n <= 0 {
			return ""
		}
		return text.Count(n, "pod") + " " + fate
	}
	return joined(", ", pods(renewed, "replaced"), pods(gone, "removed")), pods(homeless, "without a node")
}

// byWeight puts first the moves that folding must not hide.
func byWeight(moves []journal.Move) []journal.Move {
	return slices.SortedStableFunc(slices.Values(moves), func(a, b journal.Move) int {
		return cmp.Or(b.Pending-a.Pending, min(b.Replaced, 1)-min(a.Replaced, 1))
	})
}

func destinations(m journal.Move, plan *journal.Plan) []string {
	if m.ToSet != "" && plan != nil {
		return plan.NodeSets[m.ToSet]
	}
	return m.To
}

// podsOn gives "worker-1 ×2, worker-2" for the node of each pod.
func podsOn(nodes []string) string {
	var pods tally
	for _, node := range slices.Sorted(slices.Values(nodes)) {
		pods.add(cmp.Or(node, noNode))
	}
	return cmp.Or(text.Fold(pods.each(func(node string, n int) string {
		if n > 1 {
			return fmt.Sprintf("%s ×%d", node, n)
		}
		return node
	}), ", "), "nowhere")
}

// An evictionView is one pod that goes for good.
type evictionView struct{ Pod, Node, Why string }

func viewEvictions(evictions []journal.Eviction, limit limits) list[evictionView] {
	shown := folded(evictions, limit.items)
	views := list[evictionView]{More: shown.More}
	for _, e := range shown.Items {
		views.Items = append(views.Items, viewEviction(e))
	}
	return views
}

func viewEviction(e journal.Eviction) evictionView {
	v := evictionView{Pod: e.Namespace + "/" + e.Pod, Node: e.Node, Why: causeWords(e.Cause) + prefixed(" after ", e.After) + prefixed(", step ", e.Step)}
	if e.Pod == "" {
		v.Pod = "a pod of " + cmp.Or(e.Workload, "namespace "+e.Namespace)
	}
	if e.Possible {
		v.Why = "possibly " + v.Why
	}
	return v
}

func causeWords(cause cluster.Cause) string {
	switch cause {
	case cluster.ByDrain:
		return "drained"
	case cluster.ByRestart:
		return "restarted"
	case cluster.ByDeadlock:
		return "evicted to make room for its replacement"
	case cluster.ByStuck:
		return "deleted because it was stuck"
	case cluster.ByTaint:
		return "deleted by a taint"
	}
	return string(cause)
}

// A podCount is a number of pods that is known only within bounds.
type podCount struct{ certain, possible int }

func (s podCount) String() string {
	if s.possible == 0 {
		return strconv.Itoa(s.certain)
	}
	return fmt.Sprintf("%d to %d", s.certain, s.certain+s.possible)
}

func (s *podCount) add(e journal.Eviction) {
	if e.Possible {
		s.possible++
	} else {
		s.certain++
	}
}

func countEvictions(evictions []journal.Eviction) (s podCount) {
	for _, e := range evictions {
		s.add(e)
	}
	return s
}

// A disruption sets what a rehearsal foresaw for one workload beside what happened.
type disruption struct {
	Workload          string
	Predicted, Actual podLoss
	// Surprise is empty unless it went worse than predicted.
	Surprise string
}

type podLoss struct {
	Replaced, Pending int
	Evicted           podCount
}

func (l podLoss) String() string {
	var parts []string
	if l.Replaced > 0 {
		parts = append(parts, fmt.Sprint(l.Replaced, " replaced"))
	}
	if l.Evicted != (podCount{}) {
		parts = append(parts, l.Evicted.String()+" evicted")
	}
	if l.Pending > 0 {
		parts = append(parts, fmt.Sprint(l.Pending, " without a node"))
	}
	return cmp.Or(strings.Join(parts, ", "), "none recorded")
}

func (l podLoss) exceeds(predicted podLoss) bool {
	return l.Pending > predicted.Pending || l.Evicted.certain > predicted.Evicted.certain+predicted.Evicted.possible ||
		l.Replaced > predicted.Replaced+predicted.Evicted.possible
}

// disruptionsOf is empty unless r is a real run that was rehearsed.
func disruptionsOf(r *journal.Result, limit limits) list[disruption] {
	if r.Rehearsal || r.Plan == nil {
		return list[disruption]{}
	}
	predicted, actual := lossesOf(r.Plan.Moves, r.Plan.Evictions), lossesOf(r.Moves, r.Evictions)
	for workload := range predicted {
		if _, happened := actual[workload]; !happened {
			actual[workload] = podLoss{}
		}
	}
	var rows []disruption
	for workload, loss := range actual {
		row := disruption{Workload: workload, Predicted: predicted[workload], Actual: loss}
		if comparisonCaveat(r) == "" && loss.exceeds(row.Predicted) {
			row.Surprise = "more than predicted"
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b disruption) int {
		return cmp.Or(cmp.Compare(b.Surprise, a.Surprise), cmp.Compare(a.Workload, b.Workload))
	})
	return folded(rows, limit.items)
}

// comparisonCaveat says why a run's figures need not match its rehearsal's.
func comparisonCaveat(r *journal.Result) string {
	switch {
	case len(r.Actors) > 1:
		return "The prediction is that of the latest rehearsal, which may cover only part of the run."
	case r.Outcome != journal.Succeeded:
		return "The prediction is for a run that goes to its end, which this one did not."
	}
	return ""
}

func lossesOf(moves []journal.Move, evictions []journal.Eviction) map[string]podLoss {
	losses := map[string]podLoss{}
	for _, m := range moves {
		loss := losses[m.Workload.String()]
		loss.Replaced += m.Replaced
		loss.Pending += m.Pending
		losses[m.Workload.String()] = loss
	}
	for _, e := range evictions {
		workload := cmp.Or(e.Workload, "pod "+e.Namespace+"/"+e.Pod)
		loss := losses[workload]
		loss.Evicted.add(e)
		losses[workload] = loss
	}
	return losses
}

// removed counts the pods of a move that go with no successor, as a DaemonSet's
// do when it loses a node.
func removed(m journal.Move) int {
	if m.Possible || m.ToSet != "" {
		return 0
	}
	return min(max(len(m.From)-len(m.To)-m.Pending, 0), m.Replaced)
}
