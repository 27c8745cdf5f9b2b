package txn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// HealthKey is the key of the step in which a run waits for the workloads that it has touched.
const HealthKey = "end"

// checkHealth fails unless each workload that the run has touched is as available as it
// began. If that has to be waited for, or is in doubt, it is a step of its own.
func (w walk) checkHealth(ctx context.Context) error {
	t := w.txn
	if t.Ledger.Untouched() {
		return nil
	}
	// What any step accepts for a workload holds for the whole run.
	allowed := map[cluster.Key][]string{}
	for _, entry := range t.Ledger.Steps {
		for _, b := range entry.Baselines {
			allowed[b.Workload.Key()] = append(allowed[b.Workload.Key()], w.allowed[entry.Key]...)
		}
	}
	var owed standards
	for _, b := range t.Ledger.Baselines(ledger.WholeRun) {
		owed = append(owed, t.standards([]workload.Baseline{b}, allowed[b.Workload.Key()])...)
	}
	task := &spec.Task{Key: HealthKey, Name: "Wait for the workloads to be available", Role: spec.Checks}
	t.world.Begin(task)
	p, err := owed.met(ctx, t.reader(t.world, t.Needs.Watch))
	if err == nil && p.Done() && t.world.End(ctx, task, nil) == "" {
		return nil
	}
	_, err = w.carryOut(task, func(ctx context.Context, l *loop) (map[string]any, error) {
		return nil, l.awaitHealth(ctx, owed)
	})
	return err
}

// standards are what a run owes the workloads that it has touched.
type standards []workload.Standard

// standards goes by the findings that the run accepts, and those that a step does.
func (t *Txn) standards(baselines []workload.Baseline, allowed []string) (owed standards) {
	accepts := func(kind journal.FindingKind) bool {
		return slices.Contains(t.Ledger.Allowed, string(kind)) || slices.Contains(allowed, string(kind))
	}
	if accepts(journal.Unhealthy) {
		return nil
	}
	for _, b := range baselines {
		owed = append(owed, workload.Standard{Baseline: b, MayPend: accepts(journal.Pending) || accepts(journal.Volumes)})
	}
	return owed
}

func (owed standards) survey(ctx context.Context, from cluster.Source) ([]*workload.Workload, error) {
	baselines := make([]workload.Baseline, len(owed))
	for i, standard := range owed {
		baselines[i] = standard.Baseline
	}
	return workload.Revisit(ctx, from, baselines)
}

// met is the condition that no workload is worse off, or about to be.
func (owed standards) met(ctx context.Context, from cluster.Reader) (p cluster.Progress, _ error) {
	workloads, err := owed.survey(ctx, from)
	for i, w := range workloads {
		p.Add(w.Threat(owed[i]))
	}
	return p, err
}

// awaitHealth waits until the standards are met. The timeout starts again whenever
// another pod has come up, since a large rollout is no fault.
func (l *loop) awaitHealth(ctx context.Context, owed standards) error {
	if len(owed) == 0 {
		return nil
	}
	fewest := math.MaxInt
	err := l.Await(ctx, func(ctx context.Context, from cluster.Reader) (cluster.Progress, error) {
		p, err := owed.met(ctx, from)
		if lacking := p.Total - p.Ready; err == nil && lacking > 0 && lacking < fewest {
			fewest = lacking
			l.clock.restart()
		}
		return p, err
	})
	if _, timedOut := errors.AsType[timeoutError](context.Cause(ctx)); err == nil || !timedOut {
		return err
	}
	return l.judgeHealth(owed, err)
}

// judgeHealth decides a wait that has timed out. A rollout that is stuck, and has cost
// nothing, is no harm.
func (l *loop) judgeHealth(owed standards, waited error) error {
	workloads, err := owed.survey(l.pass.running, l.txn.world)
	if err != nil {
		return waited
	}
	var findings []journal.Finding
	for i, w := range workloads {
		if p := w.Harm(owed[i]); !p.Done() {
			findings = append(findings, journal.Finding{
				Kind: journal.Unhealthy, Step: l.txn.Ledger.FirstToAffect(w.Ref), Object: w.Ref, Blocks: true,
				Cause:  fmt.Sprintf("it had %s available, and has %d: %s", text.Count(owed[i].Ready, "pod"), p.Ready, p.Waiting[0]),
				Remedy: "mend what keeps its pods from starting, or add --allow unhealthy to accept that",
			})
		}
	}
	if findings != nil {
		return Harmful("a workload is less available than before the run", findings)
	}
	for _, w := range workloads {
		if p := w.Rollout(); w.Object != nil && !p.Done() {
			l.txn.warn("%s is as available as before, but has not rolled out: %s", w.Ref, p.Waiting[0])
		}
	}
	return nil
}
