package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Await implements step.Runner.
func (r *stepRun) Await(ctx context.Context, condition cluster.Condition) error {
	var reported cluster.Progress
	var halt error
	r.waited = true
	p, err := r.cluster.Await(ctx, func(ctx context.Context, from cluster.Reader) (cluster.Progress, error) {
		p, err := condition(ctx, r.session.reader(from, true))
		if err != nil || p.Done() {
			return p, err
		}
		if err = r.remove(ctx, &p); err == nil {
			err = r.flush()
		}
		if p.Ready != reported.Ready || p.Total != reported.Total || !slices.Equal(p.Waiting, reported.Waiting) {
			r.report(p)
			reported = p
		}
		if err != nil && r.halted(err) {
			halt = err // and not, as the cluster would take it, an outage to sit out
			return p, errInterrupted
		}
		return p, err
	})
	if halt != nil && ctx.Err() == nil {
		return halt
	}
	if stuck := (*cluster.StuckError)(nil); errors.As(err, &stuck) || err != nil && ctx.Err() != nil {
		return &waitError{err, p.Waiting}
	}
	return err
}

// remove evicts the pods that a wait asks to be rid of, and says in its progress
// which budgets are in the way. Each is journalled before it is first asked for.
func (r *stepRun) remove(ctx context.Context, p *cluster.Progress) error {
	removals := slices.DeleteFunc(slices.Clone(p.Remove), func(m cluster.Removal) bool { return r.evicted[m.Pod.UID] || r.IsSelf(m.Pod) })
	if len(removals) == 0 {
		return nil
	}
	if err := r.announce(ctx, removals); err != nil {
		return err
	}
	if err := r.flush(); err != nil {
		return err
	}
	request, cancel := lingering(ctx)
	defer cancel()
	errs := make([]error, len(removals))
	r.inParallel(len(removals), false, func(i int) {
		if errs[i] = ctx.Err(); errs[i] == nil {
			errs[i] = r.cluster.Evict(request, removals[i])
		}
	})
	var granted []journal.Eviction
	var denied []string
	var failure error
	for i, removal := range removals {
		name, budget := cluster.Pods.Ref(removal.Pod), (*cluster.BudgetError)(nil)
		switch r.needs().removal(removal); {
		case errs[i] == nil:
			granted = append(granted, r.evicting[removal.Pod.UID])
		case errors.As(errs[i], &budget):
			denied, p.On = append(denied, fmt.Sprintf("%s may not be evicted yet: %v", name, budget)), append(p.On, removal.Pod.UID)
			p.Waiting = slices.DeleteFunc(p.Waiting, func(line string) bool { return line == name.String()+" is not evicted yet" })
		case !errors.Is(errs[i], cluster.ErrGone):
			failure = cmp.Or(failure, fmt.Errorf("evicting %s: %w", name, errs[i]))
		}
	}
	p.Waiting = append(denied, p.Waiting...)
	if granted != nil {
		r.record(journal.Record{Type: journal.Evicted, StepKey: r.entry.Key, Evictions: granted})
		r.unpaused = true
	}
	return failure
}

// announce journals the intent to remove those pods for which it has not yet.
func (r *stepRun) announce(ctx context.Context, removals []cluster.Removal) error {
	var pods []*corev1.Pod
	causes := map[types.UID]cluster.Cause{}
	for _, m := range removals {
		if open := r.evicting[m.Pod.UID]; open.Step != r.entry.Key || open.Cause != m.Cause {
			pods, causes[m.Pod.UID] = append(pods, m.Pod), m.Cause
		}
	}
	owners, err := workload.Of(ctx, r.reader, pods)
	if err != nil || pods == nil {
		return err
	}
	evictions := make([]journal.Eviction, len(pods))
	for i, pod := range pods {
		evictions[i] = journal.Eviction{Step: r.entry.Key, Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Node: pod.Spec.NodeName, Cause: causes[pod.UID]}
		if owner, has := owners[pod.UID]; has {
			evictions[i].Workload = owner.String()
		}
	}
	r.record(journal.Record{Type: journal.Evicting, StepKey: r.entry.Key, Evictions: evictions})
	return nil
}

// settleEvictions records as evicted each pod that was asked for and has gone.
func (s *session) settleEvictions(ctx context.Context) error {
	open := slices.SortedFunc(maps.Values(s.evicting), func(a, b journal.Eviction) int { return cmp.Compare(a.Namespace+"/"+a.Pod, b.Namespace+"/"+b.Pod) })
	if s.watcher != nil {
		return nil // a rehearsal knows what it has evicted
	}
	pods, err := cluster.GetAll(ctx, s.cluster, refsOf(open, func(e journal.Eviction) cluster.Ref {
		return cluster.Ref{Resource: cluster.Pods, Namespace: e.Namespace, Name: e.Pod}
	}), cluster.NoStatus)
	var gone []journal.Eviction
	for i, pod := range pods {
		if pod == nil || pod.GetUID() != open[i].UID || pod.GetDeletionTimestamp() != nil {
			gone = append(gone, open[i])
		}
	}
	if gone != nil {
		s.record(journal.Record{Type: journal.Evicted, StepKey: gone[0].Step, Evictions: gone})
	}
	return err
}
