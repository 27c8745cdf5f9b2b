package step

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Rollout waits for workloads to have rolled out.
type Rollout struct {
	WorkloadTarget
	Expect            spec.Expr `json:"expect" sees:"workload" doc:"What each workload is like once its operator has acted. Needed after a patch of a custom resource, where a late operator looks like a finished one."`
	EvictStale        bool      `json:"evictStale" doc:"Evicts old pods one at a time where they keep their replacements out, or where the strategy is OnDelete."`
	IgnoreTerminating bool      `json:"ignoreTerminating" doc:"Does not wait for old pods that are already terminating, as a proxy's do for as long as they have connections. Nor does a rollback."`
}

// Run implements Action.
func (s *Rollout) Run(ctx context.Context, r Runner) (Outputs, error) {
	objects, err := s.find(ctx, r)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		for _, owner := range append(object.GetOwnerReferences(), metav1.OwnerReference{UID: object.ref.UID}) {
			if r.Patched(owner.UID) && !s.Expect.IsSet() {
				return nil, fmt.Errorf("%s follows a patched custom resource, whose operator may not have acted yet; give expect, to say what its workloads look like once it has", object.ref)
			}
		}
	}
	freer := &workload.Freer{}
	return nil, r.Await(ctx, func(ctx context.Context, reader cluster.Reader) (p cluster.Progress, err error) {
		refs, err := s.standsFor(ctx, reader, objects)
		if errors.Is(err, ErrUnmet) {
			p.Wait("", "%v", err)
			return p, nil
		} else if err != nil {
			return p, err
		}
		if s.EvictStale && len(refs) > 0 {
			r.MayEvict(cluster.ByDeadlock, refs...)
		}
		if s.IgnoreTerminating {
			r.Outruns(refs)
		}
		return s.progress(ctx, reader, refs, freer)
	})
}

func (s *Rollout) progress(ctx context.Context, r cluster.Reader, refs []cluster.Ref, freer *workload.Freer) (p cluster.Progress, err error) {
	// Read before the survey, which then cannot be of an earlier state.
	expected, err := keepWorkloads(ctx, r, refs, s.Expect)
	if err != nil {
		return p, err
	}
	workloads, err := workload.Survey(ctx, r, refs)
	if err != nil {
		return p, err
	}
	for _, w := range workloads {
		if len(expected) == 0 || expected[0].Key() != w.Ref.Key() {
			p.Total += w.Desired
			p.WaitForOthers(w.Ref.UID, "%s is not as expected, so its operator did not act yet: `%s` is false", w.Ref, s.Expect)
			continue
		}
		expected = expected[1:]
		held := w.Held
		if s.EvictStale {
			held = w.HeldDespiteEviction
		}
		if err := held(); err != nil {
			return p, unmet("%w", err)
		}
		if s.IgnoreTerminating {
			w.LetLinger()
		}
		own := w.Rollout()
		own.Vital = own.On
		if s.EvictStale && !own.Done() {
			if own.Remove, err = freer.Next(ctx, r, w); err != nil {
				return p, err
			}
		}
		p.Add(own)
	}
	return p, nil
}
