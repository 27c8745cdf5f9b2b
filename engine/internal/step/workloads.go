package step

import (
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A WorkloadTarget is a target in which an object that is neither pod nor
// workload stands for the workloads that it owns.
type WorkloadTarget struct {
	Target
	Workloads spec.Expr `json:"workloads" sees:"workload" doc:"Narrows the workloads to each workload for which this holds."`
}

// standsFor returns the pods and workloads that the objects stand for, once each.
func (t *WorkloadTarget) standsFor(ctx context.Context, r cluster.Reader, objects []found) ([]cluster.Ref, error) {
	var all []cluster.Ref
	seen := map[cluster.Key]bool{}
	for _, object := range objects {
		refs, err := []cluster.Ref{object.ref}, error(nil)
		if !object.ref.IsWorkload() && object.ref.Resource != cluster.Pods {
			refs, err = workload.Owned(ctx, r, object.ref, t.namespace())
		}
		if err == nil {
			refs, err = keepWorkloads(ctx, r, refs, t.Workloads)
		}
		if err != nil {
			return nil, err
		}
		if len(refs) == 0 && !t.Optional && !object.ref.IsWorkload() && object.ref.Resource != cluster.Pods {
			return nil, t.ownsNothing(object.ref)
		}
		for _, ref := range refs {
			if !seen[ref.Key()] {
				all, seen[ref.Key()] = append(all, ref), true
			}
		}
	}
	return all, nil
}

func (t *WorkloadTarget) ownsNothing(owner cluster.Ref) error {
	which := ""
	if t.Workloads.IsSet() {
		which = fmt.Sprintf(" for which `%s` holds", t.Workloads)
	}
	return unmet("%s has no Deployment, StatefulSet or DaemonSet%s; check that its operator is running, or set optional: true", owner, which)
}

// keepWorkloads returns the workloads for which the expression holds.
func keepWorkloads(ctx context.Context, r cluster.Reader, refs []cluster.Ref, e spec.Expr) ([]cluster.Ref, error) {
	if !e.IsSet() {
		return refs, nil
	}
	objects, err := cluster.GetAll(ctx, r, refs, cluster.WithStatus)
	if err != nil {
		return nil, err
	}
	var kept []cluster.Ref
	for i, object := range objects {
		if object == nil {
			continue
		}
		switch holds, err := e.For("workload", object.Object); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", refs[i], err)
		case holds:
			kept = append(kept, refs[i])
		}
	}
	return kept, nil
}

// survey reads the pods and workloads that the target stands for.
func (t *WorkloadTarget) survey(ctx context.Context, r Runner) ([]*workload.Workload, error) {
	objects, err := t.find(ctx, r)
	if err != nil {
		return nil, err
	}
	refs, err := t.standsFor(ctx, r, objects)
	if err != nil {
		return nil, err
	}
	return workload.Survey(ctx, r, refs)
}

// recovery waits until the workloads are as healthy as at their baselines, by one measure.
func recovery(baselines []workload.Baseline, measure func(*workload.Workload, workload.Baseline) cluster.Progress) cluster.Condition {
	return func(ctx context.Context, r cluster.Reader) (p cluster.Progress, _ error) {
		workloads, err := workload.Revisit(ctx, r, baselines)
		for i, w := range workloads {
			p.Add(measure(w, baselines[i]))
		}
		return p, err
	}
}

// baselinesOf returns those of the baselines that belong to the workloads.
func baselinesOf(baselines []workload.Baseline, refs ...cluster.Ref) []workload.Baseline {
	return slices.DeleteFunc(slices.Clone(baselines), func(b workload.Baseline) bool {
		return !slices.ContainsFunc(refs, func(ref cluster.Ref) bool { return ref.Key() == b.Workload.Key() })
	})
}
