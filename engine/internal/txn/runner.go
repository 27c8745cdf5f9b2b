package txn

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A stepRunner is the transaction as a step sees it.
type stepRunner struct {
	cluster.Reader
	loop  *loop
	txn   *Txn
	entry *ledger.Entry
}

var _ step.Runner = stepRunner{}

func newStepRunner(l *loop) stepRunner {
	return stepRunner{Reader: l.step.Reader, loop: l, txn: l.txn, entry: l.step.Entry}
}

func (r stepRunner) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	objects, err := r.Reader.Objects(ctx, q)
	if r.loop.task.Role == spec.Updates && cluster.LacksPermission(err) {
		// The step gets no further, but what it was reading is what it would edit.
		r.txn.Needs.Require(q.Resource.Access("patch", q.Namespace, q.Name))
	}
	return objects, err
}

func (r stepRunner) Do(ctx context.Context, work effect.Work) error { return r.loop.Do(ctx, work) }

func (r stepRunner) Await(ctx context.Context, condition cluster.Condition) error {
	return r.loop.Await(ctx, condition)
}

func (r stepRunner) Pause(ctx context.Context, d time.Duration) error { return r.loop.Pause(ctx, d) }

func (r stepRunner) Sleep(ctx context.Context, d time.Duration, why string) error {
	return r.loop.Sleep(ctx, d, why)
}

func (r stepRunner) Extend(d time.Duration) { r.loop.clock.extend(d) }

func (r stepRunner) Affects(ctx context.Context, workloads []cluster.Ref) ([]workload.Baseline, error) {
	return r.loop.Affects(ctx, workloads)
}

func (r stepRunner) Aim(targets []cluster.Ref) error {
	for _, guard := range r.loop.pass.guards {
		if err := guard.Aim(r.loop.task, targets); err != nil {
			return refusal{err}
		}
	}
	return nil
}

func (r stepRunner) Recover(ctx context.Context) error {
	resume := r.loop.clock.hold()
	r.txn.awaitOperators(ctx, r.entry)
	resume()
	return r.loop.awaitHealth(ctx, r.txn.standards(r.entry.Baselines, func(cluster.Ref) []string { return r.loop.task.Allow }))
}

func (r stepRunner) Paces(batch int, pause time.Duration) {
	r.takes(journal.Care{Batch: batch, Pause: text.OptionalDuration(pause)})
}

func (r stepRunner) Drains(nodes []string) { r.takes(journal.Care{Drained: nodes}) }

func (r stepRunner) Outruns(workloads []cluster.Ref) {
	unknown := slices.DeleteFunc(slices.Clone(workloads), func(ref cluster.Ref) bool { return slices.Contains(r.entry.Care.Lingering, ref) })
	if len(unknown) > 0 {
		r.takes(journal.Care{Lingering: unknown})
	}
}

func (r stepRunner) takes(care journal.Care) {
	r.txn.Record(journal.Record{Type: journal.Cared, StepKey: r.entry.Key, Care: &care})
}

func (r stepRunner) Warn(format string, args ...any) { r.txn.warn(format, args...) }

func (r stepRunner) Helm() effect.Helm { return r.loop.step.Helm() }

func (r stepRunner) Namespace() string { return r.txn.Ledger.Start.Start.Namespace }

func (r stepRunner) IsSelf(pod *corev1.Pod) bool { return pod.UID == r.txn.settings.OwnPod }

func (r stepRunner) Touched() []cluster.Ref {
	return cluster.RefsOf(journal.Net(r.entry.Changes), func(c journal.Change) cluster.Ref { return c.Object })
}

func (r stepRunner) Patched(uid types.UID) bool {
	patched := false
	for _, entry := range r.txn.Ledger.Steps {
		for _, c := range entry.Changes {
			concerned := c.Object.UID == uid || slices.ContainsFunc(c.Steers, func(w cluster.Ref) bool { return w.UID == uid })
			if concerned && c.Op == journal.Update && c.HasOperator() && !c.Inert && change.TouchesSpec(c.Fields) {
				patched = entry.Kind != "place"
			}
		}
	}
	return patched
}

func (r stepRunner) MayEvict(cause cluster.Cause, workloads ...cluster.Ref) {
	r.txn.Needs.Evictions(workloads...)
	if cause == cluster.ByDeadlock {
		for _, ref := range workloads {
			r.txn.Needs.MayFree[ref.Key()] = r.entry.Key
		}
	}
}

func (r stepRunner) Restores(object cluster.Ref, fields []change.Field) {
	r.txn.Needs.Require(object.Access("patch", object.Namespace, object.Name))
	for i := range fields {
		fields[i].After = fields[i].Before // until the run's end shows what the operator made of it
	}
	r.txn.note(journal.Change{Step: r.entry.Key, Op: journal.Update, Object: object, Fields: fields})
}

func (r stepRunner) Asserted(a step.Assertion) {
	assertion := &journal.Assertion{That: a.That, Passed: a.Passed}
	for _, o := range a.Saw {
		assertion.Saw = append(assertion.Saw, journal.Observation(o))
	}
	r.txn.Record(journal.Record{Type: journal.Checked, StepKey: r.entry.Key, Assertion: assertion})
}
