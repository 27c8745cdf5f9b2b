// Package rehearsal is the Cluster interface on a copy. Reads fall through to a
// live cluster or a snapshot, and writes are checked and stay here. Package store
// holds the copy, and package model plays out what follows from each write. The
// harm that they foresee is reported as findings, and what they cannot know as doubts.
//
// A Cluster is not safe for concurrent use.
package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/model"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// A Server is what a live cluster can be asked beyond reads. Neither call stores
// anything.
type Server interface {
	DryRun(ctx context.Context, w cluster.Write) (*cluster.Object, error)
	model.Admitter
}

// A Cluster is a copy of a cluster, as the steps of a runbook meet it.
type Cluster struct {
	// Accepts, if set, reports whether the findings so far are ones that the user has
	// accepted. A wait that they hold up is then not sure to fail.
	Accepts   func([]journal.Finding) bool
	store     *store.Store
	world     *model.World
	validator *validator
	// doubts are those of the step that is being played.
	doubts Doubts
	// probeKnown is set if the last answer of Admit is all that there is to know.
	probeKnown bool
}

var _ cluster.Cluster = (*Cluster)(nil)

// New returns a copy of source. Without a server, edits are checked against the
// schema alone.
func New(source cluster.Source, server Server) *Cluster {
	copied := store.New(source)
	world := model.NewWorld(copied, server, model.All()...)
	return &Cluster{store: copied, world: world, validator: &validator{store: copied, server: server, report: world.Report}}
}

// AutoscalerStatus is the ConfigMap in kube-system that shows a cluster autoscaler.
const AutoscalerStatus = model.AutoscalerStatus

// Reads is all that the models may read. Without one of these, the plan says what
// it could not check.
var Reads = func() (reads []cluster.Access) {
	for _, resource := range model.Reads(model.All()...) {
		reads = append(reads, resource.Access("list", "", ""))
	}
	return append(reads, cluster.ConfigMaps.Access("get", metav1.NamespaceSystem, AutoscalerStatus))
}()

// Imagined reports whether an object exists only in a rehearsal.
func Imagined(uid types.UID) bool { return store.Imagined(uid) }

// Err returns the failure of a read that the models needed, if there was one. The
// rehearsal is then worth nothing.
func (c *Cluster) Err() error { return c.world.Report.Err() }

// Begin starts a step.
func (c *Cluster) Begin(step string) {
	c.world.Report.Step, c.doubts = step, Doubts{}
	c.validator.beginStep()
}

// End lets the controllers finish with the step's changes, looks for harm in
// them, and returns what makes the step's own reads doubtful.
func (c *Cluster) End(ctx context.Context) Doubts {
	c.world.Review(ctx)
	c.doubts.Accepted = c.validator.doubt
	return c.doubts
}

// Evict implements cluster.Cluster.
func (c *Cluster) Evict(ctx context.Context, removal cluster.Removal) error {
	return c.world.Budgets.Evict(ctx, removal)
}

// Suppose makes an update that the run is about to make, without checking it.
func (c *Cluster) Suppose(ctx context.Context, update journal.Change) error {
	return c.world.Rewrite(ctx, update.Object, func(object map[string]any) {
		for _, f := range update.Fields {
			f.Path.Set(object, f.After)
		}
	})
}

// Lose removes a pod as that cause would, whatever its budget says.
func (c *Cluster) Lose(ctx context.Context, pod *corev1.Pod, cause cluster.Cause) {
	how := model.Evicted
	if cause == cluster.ByTaint {
		how = model.DeletedByTaint
	}
	c.world.Pods.Lose(ctx, pod, how)
}

// Pause implements cluster.Cluster. No time passes, but tolerations run out.
func (c *Cluster) Pause(ctx context.Context, d time.Duration) error {
	c.world.Elapse(ctx, d)
	return ctx.Err()
}

// Await implements cluster.Cluster. It plays everything out that can still
// happen, and asks again for as long as anything does.
func (c *Cluster) Await(ctx context.Context, condition cluster.Condition) (cluster.Progress, error) {
	for first := true; ; first = false {
		c.world.Settle(ctx)
		before := c.store.Version()
		p, err := condition(ctx, c)
		if first && p.Clearing != nil {
			c.world.Scheduler.Displace(ctx, *p.Clearing, cluster.ByDrain)
		}
		if err != nil || p.Done() || ctx.Err() != nil {
			return p, errors.Join(err, ctx.Err())
		}
		moved := c.store.Version() != before || c.world.Nudge(ctx, p.On) || len(p.Awaits) > 0 && c.world.Elapse(ctx, model.Forever)
		if !moved {
			return p, c.giveUp(ctx, p)
		}
	}
}

// giveUp ends a wait that gets no further.
func (c *Cluster) giveUp(ctx context.Context, p cluster.Progress) error {
	why := "waits for something that is not modelled"
	blocked := c.world.Stuck(ctx, p.On)
	causes := c.world.Report.Findings()
	if !blocked && c.world.Unplaceable(ctx, p.Vital) {
		// The workload is no worse off, so this has no finding. It can be allowed like one.
		blocked, causes = true, append(slices.Clip(causes), journal.Finding{Kind: journal.Pending, Step: c.world.Report.Step})
	}
	switch {
	case blocked && c.Accepts != nil && c.Accepts(causes):
		why = "waits in spite of a finding that was allowed"
	case blocked, c.probeKnown && slices.Contains(p.On, cluster.ProbeUID):
		return &cluster.StuckError{Certain: true}
	}
	c.world.Doubts.StopWaiting(p, fmt.Sprintf("step %s %s", c.world.Report.Step, why))
	return &cluster.StuckError{}
}

// Forecast returns what has been foreseen since it was last called, once every
// toleration has run out.
func (c *Cluster) Forecast(ctx context.Context) journal.Plan {
	c.world.Elapse(ctx, model.Forever)
	plan := c.world.Report.Take()
	plan.Moves, plan.NodeSets = c.world.Moves(ctx)
	return plan
}

// Unchecked says what could not be checked, and why.
func (c *Cluster) Unchecked() []string { return c.world.Report.Gaps() }

// Exclusive reports whether a Deployment's pods can keep each other off a node.
func (c *Cluster) Exclusive(ref cluster.Ref) bool { return c.world.Exclusive(ref) }

// An Explanation says, node by node, where a pod fits and why it does not.
type Explanation = model.Explanation

// Explain explains a pod, or the next one of a workload.
func (c *Cluster) Explain(ctx context.Context, ref cluster.Ref) (*Explanation, error) {
	return c.world.Explain(ctx, ref)
}
