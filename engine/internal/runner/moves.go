package runner

import (
	"context"
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/workload"
)

// moves says where the pods of the affected workloads were, and where they are.
func (s *session) moves(ctx context.Context) (moves []journal.Move) {
	baselines := s.baselines()
	workloads, _ := workload.Survey(ctx, s.cluster, refsOf(baselines, workloadOf)) // the picture is no reason to fail
	for i, w := range workloads {
		b := baselines[i]
		move := journal.Move{Workload: b.Workload, From: []string{}, To: []string{}, Replaced: len(b.Pods)}
		for _, pod := range b.Pods {
			if pod.Node != "" {
				move.From = append(move.From, pod.Node)
			}
		}
		for _, pod := range slices.DeleteFunc(w.Pods, workload.Terminating) {
			if b.Had(pod) {
				move.Replaced--
			}
			if pod.Spec.NodeName == "" {
				move.Pending++
			} else {
				move.To = append(move.To, pod.Spec.NodeName)
			}
		}
		slices.Sort(move.From)
		if slices.Sort(move.To); move.Replaced > 0 || !slices.Equal(move.From, move.To) {
			moves = append(moves, move)
		}
	}
	return moves
}
