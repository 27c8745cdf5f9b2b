package plan

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/spec"
)

// An Understudy is a txn.World that stands in for the cluster in the run that follows a
// rehearsal. It is a new copy, on which the result of a step can also be dictated.
type Understudy struct {
	*world
	// looked is set if the step that is being played has read the copy.
	looked bool
	// stale holds the steps that go by a look at the copy after an action, whose effects it lacks.
	stale map[string]bool
}

// Understudy returns one, and has the rehearsal's Foresight look at it from now on.
func (r *Rehearsal) Understudy() *Understudy {
	u := &Understudy{world: newWorld(r.stage, r.allowed), stale: map[string]bool{}}
	r.stage.Source = u.Cluster
	return u
}

// Objects implements cluster.Source.
func (u *Understudy) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	u.looked = true
	return u.world.Objects(ctx, q)
}

// Typed implements cluster.Source.
func (u *Understudy) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	u.looked = true
	return u.world.Typed(ctx, q)
}

// Await implements cluster.Cluster.
func (u *Understudy) Await(ctx context.Context, condition cluster.Condition) (cluster.Progress, error) {
	u.looked = true
	return u.world.Await(ctx, condition)
}

// Begin implements txn.World.
func (u *Understudy) Begin(task *spec.Task) {
	u.looked = false
	u.world.Begin(task)
}

// End implements txn.World. What an action may have done to the cluster does not excuse a
// check that goes by dictated outputs alone.
func (u *Understudy) End(ctx context.Context, task *spec.Task, result error) string {
	inherited := slices.ContainsFunc(task.Needs, func(key string) bool { return u.stale[key] })
	u.stale[task.Key] = inherited || u.looked && u.acted != ""
	if task.Role == spec.Checks && !u.stale[task.Key] {
		defer func(acted string) { u.acted = acted }(u.acted)
		u.acted = ""
	}
	return u.world.End(ctx, task, result)
}

// EndDictated is End for a step whose result was dictated, and so is in no doubt.
func (u *Understudy) EndDictated(ctx context.Context, task *spec.Task) {
	u.playing = ""
	u.Cluster.End(ctx)
	delete(u.unverified, task.Key)
	if task.Role == spec.Runs && !task.ReadOnly {
		u.acted = task.Key
	}
}
