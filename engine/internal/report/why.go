package report

import (
	"fmt"
	"io"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
)

// Why writes what keeps a pod off each group of nodes, and what would let it
// in. pod is the pod that stands for object, and node is where it runs; either
// may be empty. notes qualify the answer, so a fit with notes is not shown as good.
func Why(w io.Writer, object cluster.Ref, pod, node string, notes []string, groups []schedule.Group, style Style) error {
	s := &screen{Style: style}
	fitting, total := 0, 0
	for _, g := range groups {
		total += len(g.Nodes)
		if len(g.Reasons) == 0 {
			fitting += len(g.Nodes)
		}
	}
	t, answer := good, fmt.Sprintf("fits %d of %s", fitting, text.Count(total, "node"))
	switch {
	case total == 0:
		t, answer = bad, "has no node to go to"
	case fitting == 0:
		t = bad
	case len(notes) > 0:
		t = caution
	}
	s.line(0, piece{t, t.Mark()}, piece{strong, object.String()}, piece{t, answer})
	switch {
	case pod != "" && object.Kind != "Pod":
		s.line(2, piece{faint, joined(", now on ", "judged by pod "+pod, node)})
	case node != "":
		s.line(2, piece{faint, "now on " + node})
	}
	for _, note := range notes {
		s.prose(2, piece{caution, "·"}, plain, linesOf(note)...)
	}
	shown := folded(groups, documentLimits().items)
	for _, g := range shown.Items {
		s.nodeGroup(g)
		total -= len(g.Nodes)
	}
	if shown.More != "" {
		s.gap()
		s.more(0, fmt.Sprintf("and %d more nodes, for other reasons", total))
	}
	return s.flush(w)
}

func (s *screen) nodeGroup(g schedule.Group) {
	s.gap()
	s.prose(0, piece{}, strong, text.Fold(g.Nodes, ", "))
	if len(g.Reasons) == 0 {
		s.line(2, piece{good, good.Mark()}, piece{plain, "the pod fits"})
	}
	for _, r := range g.Reasons {
		s.prose(2, piece{bad, bad.Mark()}, plain, linesOf(r.Text)...)
		s.prose(4, piece{active, "→"}, plain, linesOf(r.Remedy)...)
	}
}
