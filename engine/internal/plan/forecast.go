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
)

// forecast sums up what has been played so far.
func (p *performance) forecast(ctx context.Context) journal.Plan {
	plan := p.world.Forecast(ctx)
	plan.Findings = p.world.judged(append(plan.Findings, losses(p.txn.Ledger)...))
	plan.Barriers = p.txn.Ledger.Barriers()
	plan.Unverified = len(p.world.unverified)
	plan.Warnings = journal.Warnings(p.records())
	for _, hope := range p.world.hopes {
		plan.Warnings = append(plan.Warnings, unlessAnActionHelps(hope))
	}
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

func unlessAnActionHelps(hope journal.Step) string {
	return fmt.Sprintf("step %s (%s) fails unless an earlier action changes this: %s", hope.Key, hope.Name, hope.Message)
}

// losses returns a finding for each step that cannot be undone, and does not say so.
func losses(l *ledger.Ledger) (found []journal.Finding) {
	for _, entry := range l.Steps {
		if loss := entry.Loss(); loss != nil && !entry.Undone {
			found = append(found, journal.Finding{
				Kind: journal.Irreversible, Step: entry.Key, Object: loss.Object, Cause: "the step cannot be undone: " + loss.Irreversible,
				Remedy: "make it the last step, and mark it irreversible: true; with --allow irreversible a rollback goes back past it, and lists what is lost",
			})
		}
	}
	return found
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
