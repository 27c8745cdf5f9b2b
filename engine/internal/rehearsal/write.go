package rehearsal

import (
	"context"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/model"
)

// Write implements cluster.Cluster.
func (c *Cluster) Write(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	if err := c.store.CheckVersion(ctx, w); err != nil {
		return nil, err
	}
	commit, err := c.validator.validate(ctx, w)
	if err != nil {
		return nil, err
	}
	if commit.Admitted && w.Before != nil && commit.After != nil && len(change.Diff(w.Before.Object, commit.After.Object)) == 0 {
		return w.Before, nil
	}
	c.reviewOwners(w)
	return c.commit(ctx, w, commit)
}

// commit stores what the server would make of a write, and plays out what follows.
func (c *Cluster) commit(ctx context.Context, w cluster.Write, commit model.Commit) (*cluster.Object, error) {
	stored, err := c.world.Commit(ctx, commit)
	if err != nil {
		return nil, err
	}
	if stored != nil {
		w.Ref.UID = stored.GetUID()
	}
	c.reviewLoss(w, stored)

	return stored, c.follow(ctx, w, stored)
}

// follow plays out what an operator makes of a write, or notes that nobody knows.
func (c *Cluster) follow(ctx context.Context, w cluster.Write, stored *cluster.Object) error {
	for _, reaction := range w.Reactions {
		c.world.Report.Assume(reaction.Operator.Assumption())
		err := c.world.Rewrite(ctx, reaction.Workload, func(object map[string]any) {
			reaction.Placement.SetIn(change.Keys("spec", "template", "spec").Get(object).(map[string]any))
		})
		if err != nil {
			return err
		}
	}
	if w.Reactions == nil {
		for _, ref := range w.Steers {
			c.world.Doubts.Distrust(ctx, ref, c.notModelled(w.Ref))
		}
	}
	if w.Consumed {
		return c.consume(ctx, w)
	}
	// These have controllers that are not modelled.
	opaque := w.Ref.IsCustom() || w.Ref.Group == "batch" || slices.Contains([]string{"Service", cluster.Claims.Kind, cluster.ReplicaSets.Kind}, w.Ref.Kind)
	// Nothing follows from a CronJob's template until its next Job.
	setsOff := func(f change.Field) bool {
		return f.Path[0].Name != "metadata" && (w.Ref.Resource != cluster.CronJobs || !f.Path.Under(change.Keys("spec", "jobTemplate")))
	}
	switch {
	case w.Ref.Resource == cluster.Claims && stored == nil: // which is modelled
	case w.Ref.Resource == cluster.Definitions && w.Before == nil:
		return c.store.Define(stored)
	case opaque && w.Reactions == nil && slices.ContainsFunc(change.Diff(fieldsOf(w.Before), fieldsOf(stored)), setsOff):
		c.world.Doubts.Obscure(ctx, w.Ref, c.notModelled(w.Ref))
	}
	return nil
}

func (c *Cluster) notModelled(changed cluster.Ref) string {
	return fmt.Sprintf("what follows from the change to %s in step %s is not modelled", changed, c.world.Report.Step)
}

// consume takes an order away, as its operator will. When it does that, and what else, is not known.
func (c *Cluster) consume(ctx context.Context, w cluster.Write) error {
	c.world.Report.Assume("An operator takes away a write that is marked as consumed.")
	c.world.Doubts.Obscure(ctx, w.Ref, fmt.Sprintf("what an operator makes of the write to %s in step %s is not modelled", w.Ref, c.world.Report.Step))
	return c.world.Rewrite(ctx, w.Ref, func(object map[string]any) {
		fields := change.Diff(w.Before.Object, w.After.Object)
		for i, f := range fields {
			if f.After != nil && !change.IsZero(f.Before) {
				fields[i].Before = nil
			}
		}
		change.Undo(object, fields)
	})
}

func fieldsOf(object *cluster.Object) map[string]any {
	if object == nil {
		return nil
	}
	return object.Object
}
