package step

import (
	"context"
	"errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/pool"
)

// Repoint has pod templates that select one pool of nodes select another.
type Repoint struct {
	Target
	Old         placement.Selector     `json:"old" required:"true" doc:"The old pool's label selector. A template that does not ask for each label in it is left alone."`
	New         placement.Selector     `json:"new" required:"true" doc:"The new pool's label selector."`
	Both        bool                   `json:"both" doc:"Goes on selecting the old pool too, as a DaemonSet must while pods move."`
	Tolerations []placement.Toleration `json:"tolerations" doc:"Tolerations to add in the same write, by their fields or spelt like the taint."`
	Pacing
}

// Run implements Action.
func (p *Repoint) Run(ctx context.Context, r Runner) (Outputs, error) {
	return nil, p.editAll(ctx, r, p.Pacing, effect.Edit{Mutate: p.mutate})
}

var (
	templateSpecs = []change.Path{change.Keys("spec", "template", "spec"), change.Keys("spec", "jobTemplate", "spec", "template", "spec")}
	// nodeDemands are all that a move changes. Writing no more keeps what a newer Kubernetes has beside them.
	nodeDemands = []change.Path{change.Keys("nodeSelector"), change.Keys("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")}
)

func (p *Repoint) mutate(object map[string]any) error {
	for _, path := range templateSpecs {
		if podSpec, has := path.Get(object).(map[string]any); has {
			return p.move(podSpec)
		}
	}
	return errors.New("it has no pod template; repoint fits workloads and CronJobs")
}

func (p *Repoint) move(podSpec map[string]any) error {
	move := pool.Move{Old: pool.Of(p.Old), New: pool.Of(p.New), Both: p.Both}
	was, err := placement.From(podSpec)
	if err != nil || !move.Old.SelectedBy(was) {
		return err
	}
	is, err := move.Apply(was)
	if err != nil {
		return err
	}
	for _, path := range nodeDemands {
		if value := path.Get(is.Fields()); !change.Equal(value, path.Get(was.Fields())) {
			path.Set(podSpec, value)
			change.Prune(podSpec, path, len(path))
		}
	}
	return placement.Placement{Tolerations: p.Tolerations}.AddTo(podSpec)
}
