package txn

import (
	"cmp"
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
func (w *walk) checkHealth(ctx context.Context) error {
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
	owed := t.standards(ledger.Baselines(t.Ledger.Steps), func(ref cluster.Ref) []string { return allowed[ref.Key()] })
	for i, standard := range owed.each {
		trail := t.Ledger.Trail(standard.Workload)
		owed.each[i].Awaited = trail != nil && trail.Last().Orphan && trail.Last().Replaced
	}
	task := &spec.Task{Key: HealthKey, Name: "Wait for the workloads to be available", Role: spec.Checks}
	reprieved := t.reprieves()
	defer t.warnOfDoomed(ctx, reprieved)
	if len(owed.each) == 0 {
		return nil
	}
	t.world.Begin(task)
	var seen []*workload.Workload
	met := func(ctx context.Context, from cluster.Reader) (_ cluster.Progress, err error) {
		seen, err = owed.survey(ctx, from)
		return owed.judge(seen), err
	}
	if t.holdsNow(ctx, reprieved.over) && t.holdsNow(ctx, met) && t.world.End(ctx, task, nil) == "" {
		t.lastSeen = seen
		return nil
	}
	_, err := w.carryOut(task, func(ctx context.Context, l *loop) (map[string]any, error) {
		l.clock.extend(reprieved.longest)
		if err := l.Await(ctx, reprieved.over); err != nil {
			return nil, err
		}
		return nil, l.awaitHealth(ctx, owed)
	})
	return err
}

// holdsNow reports whether a condition needs no wait.
func (t *Txn) holdsNow(ctx context.Context, condition cluster.Condition) bool {
	p, err := condition(ctx, t.reader(t.world, t.Needs.Watch))
	return err == nil && p.Done()
}

// standards are what a run owes the workloads that it has touched.
type standards struct {
	each         []workload.Standard
	deletedNodes map[string]bool
}

// standards goes by the findings that the run accepts, and those that steps do for a workload.
func (t *Txn) standards(baselines []workload.Baseline, allowed func(cluster.Ref) []string) standards {
	owed := standards{deletedNodes: t.Ledger.Deleted(cluster.Nodes)}
	for _, b := range baselines {
		accepts := func(kind journal.FindingKind) bool {
			return slices.Contains(t.Ledger.Allowed, string(kind)) || slices.Contains(allowed(b.Workload), string(kind))
		}
		if !accepts(journal.Unhealthy) {
			owed.each = append(owed.each, workload.Standard{Baseline: b, MayPend: accepts(journal.Pending) || accepts(journal.Volumes)})
		}
	}
	return owed
}

func (owed standards) survey(ctx context.Context, from cluster.Source) ([]*workload.Workload, error) {
	baselines := make([]workload.Baseline, len(owed.each))
	for i, standard := range owed.each {
		baselines[i] = standard.Baseline
	}
	workloads, err := workload.Revisit(ctx, from, baselines)
	for _, w := range workloads {
		err = cmp.Or(err, w.Forsake(ctx, from, owed.deletedNodes))
	}
	return workloads, err
}

// met is the condition that no workload is worse off, or about to be.
func (owed standards) met(ctx context.Context, from cluster.Reader) (cluster.Progress, error) {
	workloads, err := owed.survey(ctx, from)
	return owed.judge(workloads), err
}

func (owed standards) judge(workloads []*workload.Workload) (p cluster.Progress) {
	for i, w := range workloads {
		p.Add(w.Threat(owed.each[i]))
	}
	return p
}

// awaitHealth waits until the standards are met. It has the step's timeout to itself, and
// that starts again whenever another pod has come up, since a large rollout is no fault.
func (l *loop) awaitHealth(ctx context.Context, owed standards) error {
	if len(owed.each) == 0 {
		return nil
	}
	own := l.clock
	resume := own.hold()
	ctx, patience := l.pass.limit(ctx, own.stated)
	l.clock = patience
	defer func() {
		patience.stop()
		l.clock = own
		resume()
	}()
	fewest := math.MaxInt
	err := l.Await(ctx, func(ctx context.Context, from cluster.Reader) (cluster.Progress, error) {
		p, err := owed.met(ctx, from)
		if lacking := p.Total - p.Ready; err == nil && lacking > 0 && lacking < fewest {
			fewest = lacking
			patience.restart()
		}
		return p, err
	})
	if _, timedOut := errors.AsType[timeoutError](context.Cause(ctx)); err == nil || !timedOut {
		return err
	}
	return because(context.Cause(ctx), l.judgeHealth(owed, err))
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
		if p := w.Harm(owed.each[i]); !p.Done() {
			findings = append(findings, journal.Finding{
				Kind: journal.Unhealthy, Step: l.txn.Ledger.FirstToAffect(w.Ref), Object: w.Ref, Blocks: true,
				Cause:  fmt.Sprintf("it had %s available, and has %d: %s", text.Count(owed.each[i].Ready, "pod"), w.Baseline().Ready, p.Waiting[0]),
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
