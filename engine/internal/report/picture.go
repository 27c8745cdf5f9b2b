package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// The picture's size is bounded whatever the cluster's.
const (
	colours     = 7  // workloads told apart; the last stands for all the others
	roomyNodes  = 12 // up to here each node has a row; beyond, alike nodes share one
	pictureRows = 20
	podsDrawn   = 5 // more of one workload in one place are drawn as one, with a count
)

// A picture shows the nodes with their pods before and after.
type picture struct {
	Legend []legendEntry
	Rows   []nodeRow
	// Uncertain is set if some pods are drawn wherever they may land.
	Uncertain bool
}

type legendEntry struct {
	Pod      podMark
	Workload string
}

// A nodeRow is one node, alike nodes, or all the remaining nodes together.
type nodeRow struct {
	Name, Note string
	// Times counts the nodes that each hold what the row shows.
	Times         int
	Before, After []podMark
	// Homeless is set on the row of the pods that have no node.
	Homeless bool
}

// A podMark stands for Count pods of one workload, or for a place where they may land.
type podMark struct {
	Colour, Count int
	Possible      bool
}

// Letter tells workloads apart without colour.
func (p podMark) Letter() string { return string(rune('A' + p.Colour)) }

func (p podMark) String() string {
	switch {
	case p.Possible:
		return p.Letter() + "?"
	case p.Count > 1:
		return fmt.Sprintf("%s×%d", p.Letter(), p.Count)
	}
	return p.Letter()
}

// A load is what one node holds, by colour.
type load struct {
	before, after [colours]int
	possible      [colours]bool
}

func pictureOf(r *journal.Result) picture {
	var p picture
	moves := byWeight(r.Moves)
	for i, m := range moves[:min(len(moves), colours)] {
		p.Legend = append(p.Legend, legendEntry{podMark{Colour: i, Count: 1}, m.Workload.String()})
	}
	if len(moves) > colours {
		p.Legend[colours-1].Workload = text.Count(len(moves)-colours+1, "other workload")
	}
	loads := loadsOf(moves, r.Plan)
	homeless := loads[""]
	delete(loads, "")
	groups := groupNodes(loads)
	shown := folded(groups, pictureRows).Items
	for _, nodes := range shown {
		row := loads[nodes[0]].row(nodes[0], "")
		row.Times = len(nodes)
		if row.Times > 1 {
			row.Note = fmt.Sprintf("and %d more like it", row.Times-1)
		}
		p.Rows = append(p.Rows, row)
	}
	if rest := slices.Concat(groups[len(shown):]...); len(rest) > 0 {
		var total load
		for _, node := range rest {
			total.add(loads[node])
		}
		p.Rows = append(p.Rows, total.row(text.Count(len(rest), "other node"), "in all"))
	}
	if *homeless != (load{}) {
		row := homeless.row(noNode, "")
		row.Homeless = true
		p.Rows = append(p.Rows, row)
	}
	p.Uncertain = slices.ContainsFunc(moves, func(m journal.Move) bool { return m.Possible })
	return p
}

// loadsOf keeps the pods that have no node under the empty name.
func loadsOf(moves []journal.Move, plan *journal.Plan) map[string]*load {
	loads := map[string]*load{"": {}}
	on := func(node string) *load {
		if loads[node] == nil {
			loads[node] = &load{}
		}
		return loads[node]
	}
	for i, m := range moves {
		colour, listed := min(i, colours-1), 0
		for _, node := range m.From {
			on(node).before[colour]++
		}
		for _, node := range destinations(m, plan) {
			switch {
			case node == "":
				listed++
			case m.Possible:
				on(node).possible[colour] = true
			default:
				on(node).after[colour]++
			}
		}
		on("").after[colour] += max(m.Pending, listed)
	}
	return loads
}

// groupNodes orders the nodes by name. If there are many, alike ones are
// grouped, and if the groups are still many, those that change come first.
func groupNodes(loads map[string]*load) [][]string {
	var groups [][]string
	alike := map[load]int{}
	for _, node := range slices.Sorted(maps.Keys(loads)) {
		if i, seen := alike[*loads[node]]; seen && len(loads) > roomyNodes {
			groups[i] = append(groups[i], node)
			continue
		}
		alike[*loads[node]] = len(groups)
		groups = append(groups, []string{node})
	}
	if len(groups) > pictureRows {
		slices.SortStableFunc(groups, func(a, b []string) int {
			return cmp.Or(loads[b[0]].turnover()-loads[a[0]].turnover(), len(b)-len(a))
		})
	}
	return groups
}

// turnover counts the pods that come to the node or leave it.
func (l *load) turnover() (pods int) {
	for colour := range colours {
		pods += max(l.before[colour]-l.after[colour], l.after[colour]-l.before[colour])
	}
	return pods
}

func (l *load) add(other *load) {
	for colour := range colours {
		l.before[colour] += other.before[colour]
		l.after[colour] += other.after[colour]
		l.possible[colour] = l.possible[colour] || other.possible[colour]
	}
}

func (l *load) row(name, note string) nodeRow {
	row := nodeRow{Name: name, Note: note, Times: 1}
	for colour := range colours {
		row.Before = append(row.Before, podMarks(colour, l.before[colour])...)
		row.After = append(row.After, podMarks(colour, l.after[colour])...)
		if l.possible[colour] {
			row.After = append(row.After, podMark{Colour: colour, Possible: true})
		}
	}
	return row
}

func podMarks(colour, pods int) []podMark {
	if pods > podsDrawn {
		return []podMark{{Colour: colour, Count: pods}}
	}
	return slices.Repeat([]podMark{{Colour: colour, Count: 1}}, pods)
}
