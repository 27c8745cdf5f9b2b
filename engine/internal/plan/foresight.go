package plan

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

// foresight is the txn.Guard that lets no pod be removed unrehearsed. A pod that has come
// since the run's rehearsal is rehearsed on a new copy, just before it would go.
type foresight struct {
	txn.Lenient
	stage   Stage
	allowed []string
	// cleared holds the pods, and the workloads, whose removals have been rehearsed.
	cleared map[subject]bool
}

// A subject is a workload, or else a pod that has none.
type subject struct {
	workload string
	pod      types.UID
}

func subjectOf(e journal.Eviction) subject {
	if e.Workload != "" {
		return subject{workload: e.Workload}
	}
	return subject{pod: e.UID}
}

// Foresight returns the guard that checks blocking findings again, for the removals that
// the rehearsal did not foresee.
func (r *Rehearsal) Foresight() txn.Guard {
	// A warning that would have refused the run is no reason to undo half of it.
	f := foresight{stage: r.stage.On(Terms{}), allowed: r.allowed, cleared: map[subject]bool{}}
	for _, e := range r.Plan.Evictions {
		f.cleared[subjectOf(e)] = true
	}
	return f
}

func (f foresight) Admit(ctx context.Context, task *spec.Task, intents []ledger.Deed) error {
	unforeseen := slices.DeleteFunc(slices.Clone(intents), func(d ledger.Deed) bool {
		return d.Pod == nil || f.cleared[subjectOf(*d.Eviction)]
	})
	if len(unforeseen) == 0 {
		return nil
	}
	w := newWorld(f.stage, f.allowed)
	w.Begin(task)
	for _, d := range intents {
		if d.Op == journal.Update && d.Object.Resource == cluster.Nodes {
			if err := w.Suppose(ctx, d.Change); err != nil {
				return fmt.Errorf("rehearsing the change to %s: %w", d.Object, err)
			}
		}
	}
	for _, d := range unforeseen {
		w.Lose(ctx, d.Pod, d.Eviction.Cause)
	}
	w.End(ctx, task, nil)
	findings := slices.DeleteFunc(w.judged(w.Forecast(ctx).Findings), func(found journal.Finding) bool {
		return !found.Blocks || f.cleared[subject{workload: found.Object.String()}]
	})
	if err := w.Err(); err != nil {
		return fmt.Errorf("rehearsing the removal of %s: %w", unforeseen[0].Object, err)
	}
	if len(findings) > 0 {
		return txn.Harmful(fmt.Sprintf("the cluster has changed since the rehearsal; to accept this, add --allow %s", findings[0].Kind), findings)
	}
	for _, d := range unforeseen {
		f.cleared[subjectOf(*d.Eviction)] = true
	}
	return nil
}
