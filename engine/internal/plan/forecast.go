package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/needs"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/txn"
)

// forecast sums up what has been played so far.
func (p *performance) forecast(ctx context.Context) journal.Plan {
	plan := p.world.Forecast(ctx)
	plan.Findings = p.world.judged(plan.Findings)
	plan.Unverified = len(p.world.unverified)
	plan.Warnings = journal.Warnings(p.records())
	plan.Evictions = distinct(slices.Concat(played(p.records()), plan.Evictions, p.deadlocks(plan.Moves)))
	return plan
}

// played returns the evictions that the rehearsed steps made. Any before the first step
// were an earlier process's.
func played(records []journal.Record) (evictions []journal.Eviction) {
	begun := false
	for _, record := range records {
		begun = begun || record.Type == journal.StepBegan
		if !begun || record.Type != journal.Evicted {
			continue
		}
		for _, e := range record.Evictions {
			// Which pod frees a deadlock is chosen on the day.
			e.Possible = e.Possible || e.Cause == cluster.ByDeadlock || e.Cause == cluster.ByStuck
			if rehearsal.Imagined(e.UID) {
				e.Pod, e.UID, e.Node, e.Possible = "", "", "", true
			}
			evictions = append(evictions, e)
		}
	}
	return evictions
}

// deadlocks returns an eviction for each moving workload whose pods may block each other.
func (p *performance) deadlocks(moves []journal.Move) (evictions []journal.Eviction) {
	for _, move := range moves {
		ref := move.Workload
		if step, may := p.txn.Needs.MayFree[ref.Key()]; may && p.world.Exclusive(ref) {
			evictions = append(evictions, journal.Eviction{
				Step: step, Namespace: ref.Namespace, Workload: ref.String(), Cause: cluster.ByDeadlock, Possible: true,
			})
		}
	}
	return evictions
}

func distinct(evictions []journal.Eviction) []journal.Eviction {
	seen := map[journal.Eviction]bool{}
	return slices.DeleteFunc(evictions, func(e journal.Eviction) bool {
		repeated := seen[e]
		seen[e] = true
		return repeated
	})
}

// forecastRollback goes on to undo the rehearsed run, off the record.
func (p *performance) forecastRollback(ctx context.Context) *journal.RollbackForecast {
	afterwards := *p.world
	afterwards.unverified, afterwards.targets = map[string]string{}, newTargets()
	back := txn.New(ctx, &afterwards, p.journal.Fork(), p.stage.Settings)
	remaining, err := back.RollBack(ctx, "rehearsal")
	p.txn.Needs.Add(back.Needs)

	forecast := &journal.RollbackForecast{Status: journal.Passed}
	note := func(format string, args ...any) {
		forecast.Notes = append(forecast.Notes, fmt.Sprintf(format, args...))
	}
	for _, key := range slices.Sorted(maps.Keys(afterwards.unverified)) {
		forecast.Status = journal.Unverified
		note("undoing step %s: %s", key, afterwards.unverified[key])
	}
	if err != nil {
		forecast.Status = journal.Unverified
		note("%v", err)
	}
	for _, f := range afterwards.Forecast(ctx).Findings {
		if f.Kind.Blocks() {
			note("undoing step %s: %s: %s", f.Step, f.Object, f.Cause)
		}
	}
	for _, left := range remaining {
		forecast.Status = journal.Failed
		note("%s: %s", left.Object, left.Reason)
	}
	return forecast
}

// taintsOf returns all that the run or its rollback may put on a node, sorted.
func taintsOf(need *needs.Needs, l *ledger.Ledger) []corev1.Taint {
	taints := maps.Clone(need.Taints)
	for _, t := range l.Trails {
		for _, w := range t.Writes {
			for _, f := range w.Fields {
				if t.Ref.Resource != cluster.Nodes || len(f.Path) != 3 || f.Path[1].Name != "taints" {
					continue
				}
				for _, taint := range cluster.Taints(map[string]any{"spec": map[string]any{"taints": []any{f.Before, f.After}}}) {
					taints[taint] = true
				}
			}
		}
	}
	delete(taints, corev1.Taint{})
	return slices.SortedFunc(maps.Keys(taints), func(a, b corev1.Taint) int { return cmp.Compare(a.ToString(), b.ToString()) })
}

// namespacesOf returns those that the run creates.
func namespacesOf(l *ledger.Ledger) (created []string) {
	for _, t := range l.Trails {
		if t.Ref.Resource == cluster.Namespaces && t.First().Op == journal.Create {
			created = append(created, t.Ref.Name)
		}
	}
	return created
}
