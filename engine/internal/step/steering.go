package step

import (
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Steering names the workloads that follow an object, though it does not own them.
type Steering struct {
	Steers []WorkloadTarget `json:"steers" doc:"A list of targets for the workloads that the object steers but does not own. The rehearsal, the waits and the undo cover them like its own."`
}

// steered returns those workloads, once each.
func (s Steering) steered(ctx context.Context, r Runner) ([]cluster.Ref, error) {
	var all []cluster.Ref
	for _, target := range s.Steers {
		objects, err := target.find(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("steers: %w", err)
		}
		refs, err := target.standsFor(ctx, r, objects)
		if err != nil {
			return nil, fmt.Errorf("steers: %w", err)
		}
		if i := slices.IndexFunc(refs, func(ref cluster.Ref) bool { return !ref.IsWorkload() }); i >= 0 {
			return nil, fmt.Errorf("steers: %s has no template; name its Deployment, StatefulSet or DaemonSet", refs[i])
		}
		all = union(all, refs)
	}
	return all, nil
}

func union(refs, more []cluster.Ref) []cluster.Ref {
	for _, ref := range more {
		if !slices.Contains(refs, ref) {
			refs = append(slices.Clip(refs), ref)
		}
	}
	return refs
}
