package effect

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
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/workload"
)

// evictions is the effect of removing pods. Evictions is its work.
type evictions struct{ traceless }

// traceless is the part of an Effect whose deeds leave nothing to compare, undo or check.
type traceless struct{}

func (traceless) Describe(journal.Change) []string { return nil }

func (traceless) Undo(context.Context, *Step, *Undoing, []journal.Change) error { return nil }

func (traceless) Holds(context.Context, *Run, []*ledger.Trail) ([]string, error) { return nil, nil }

func (traceless) Remains(context.Context, *Run, *Undoing, []*ledger.Trail) ([]journal.Leftover, error) {
	return nil, nil
}

// Settle takes each pod that was asked for, and has gone, as evicted.
func (evictions) Settle(ctx context.Context, run *Run, _ Writer, intents []ledger.Deed) ([]Outcome, error) {
	pods, err := cluster.GetAll(ctx, run.Aside, cluster.RefsOf(intents, func(d ledger.Deed) cluster.Ref { return d.Object }), cluster.NoStatus)
	outcomes := make([]Outcome, len(pods))
	for i, pod := range pods {
		if pod == nil || pod.GetUID() != intents[i].Object.UID || pod.GetDeletionTimestamp() != nil {
			outcomes[i].Result = &intents[i]
		}
	}
	return outcomes, err
}

// Evictions is the work of asking once for each of the removals. It says in the wait's
// progress which budgets are in the way.
func Evictions(removals []cluster.Removal, p *cluster.Progress) Work {
	return func(ctx context.Context, s *Step) error {
		intents, err := s.intendRemovals(ctx, removals)
		if err != nil {
			return err
		}
		attempts := make([]Attempt, len(removals))
		for i, removal := range removals {
			s.Needs.Removal(removal)
			attempts[i] = Attempt{Intent: intents[i], Apply: func(ctx context.Context, w Writer) Outcome {
				return evict(ctx, w, removal, intents[i])
			}}
		}
		outcomes, err := s.Commit(ctx, attempts...)
		var denials []string
		for i, outcome := range outcomes {
			pod := intents[i].Object
			if budget, is := errors.AsType[*cluster.BudgetError](outcome.Err); is {
				denials = append(denials, fmt.Sprintf("%s may not be evicted yet: %v", pod, budget))
				p.On = append(p.On, pod.UID)
				p.Waiting = slices.DeleteFunc(p.Waiting, func(line string) bool { return line == pod.String()+" is not evicted yet" })
			} else if outcome.Err != nil {
				err = cmp.Or(err, fmt.Errorf("evicting %s: %w", pod, outcome.Err))
			}
		}
		p.Waiting = append(denials, p.Waiting...)
		return err
	}
}

func evict(ctx context.Context, w Writer, removal cluster.Removal, intent ledger.Deed) (outcome Outcome) {
	request, cancel := Lingering(ctx)
	defer cancel()
	removal.Warn = func(message string) {
		outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("%s: the server warns: %s", intent.Object, message))
	}
	err := w.Evict(request, removal)
	_, denied := errors.AsType[*cluster.BudgetError](err)
	switch {
	case err == nil:
		outcome.Result = &intent
	case denied:
		outcome.Err = err
	case !errors.Is(err, cluster.ErrGone):
		outcome.Err, outcome.Unknown = err, true
	}
	return outcome
}

// intendRemovals returns the intent of each removal: the open one, if there is one.
func (s *Step) intendRemovals(ctx context.Context, removals []cluster.Removal) ([]ledger.Deed, error) {
	var unannounced []*corev1.Pod
	for _, m := range removals {
		if _, is := s.Ledger.Evicting(m.Pod.UID, s.Entry.Key, m.Cause); !is {
			unannounced = append(unannounced, m.Pod)
		}
	}
	owners, err := s.ownersOf(ctx, unannounced)
	if err != nil {
		return nil, err
	}
	intents := make([]ledger.Deed, len(removals))
	for i, m := range removals {
		eviction, announced := s.Ledger.Evicting(m.Pod.UID, s.Entry.Key, m.Cause)
		if !announced {
			eviction = journal.Eviction{Step: s.Entry.Key, Namespace: m.Pod.Namespace, Pod: m.Pod.Name, UID: m.Pod.UID, Node: m.Pod.Spec.NodeName, Cause: m.Cause}
		}
		if owner, has := owners[m.Pod.UID]; has {
			eviction.Workload = owner.String()
		}
		intents[i] = ledger.EvictionDeed(eviction)
		intents[i].Pod = m.Pod
	}
	return intents, nil
}

// ownersOf is workload.Of, without a request for the pods that the step has surveyed.
func (s *Step) ownersOf(ctx context.Context, pods []*corev1.Pod) (map[types.UID]cluster.Ref, error) {
	surveyed, unknown := workload.Among(s.Entry.Baselines, pods)
	owners, err := workload.Of(ctx, s.Reader, unknown)
	if err != nil {
		return nil, err
	}
	maps.Copy(owners, surveyed)
	return owners, nil
}
