// Package rehearsal is the Cluster interface on a copy. Reads fall through to a
// live cluster or a snapshot, writes stay here, and models of the controllers, of
// admission and of the scheduler play out what follows from them. It reports the
// harm that it foresees as findings, and what it cannot know as doubts.
//
// A Cluster is not safe for concurrent use.
package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// A Server is what a live cluster can be asked beyond reads. Neither call stores
// anything.
type Server interface {
	DryRun(ctx context.Context, w cluster.Write) (*cluster.Object, error)
	Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error)
}

// A Cluster is a copy of a cluster, made as it is read.
type Cluster struct {
	store
	server Server // nil offline
	// step is the key of the step that is being played.
	step string
	// dryRuns counts the step's writes that the server has seen, and writes all.
	dryRuns, writes int
	// version grows with every change, so that a wait can tell that it is stuck.
	version int
	// failure is the first read that failed for no reason that will last.
	failure error

	scheduler *schedule.State // nil until a pod needs a node
	placing
	controllers
	disruption
	admission
	doubting
	foresight
}

var _ cluster.Cluster = (*Cluster)(nil)

// New returns a copy of source. Without a server, edits are checked against the
// schema alone.
func New(source cluster.Source, server Server) *Cluster {
	return &Cluster{
		store: newStore(source), server: server, placing: newPlacing(), controllers: newControllers(),
		disruption: newDisruption(), doubting: newDoubting(), foresight: newForesight(),
	}
}

// AutoscalerStatus is the ConfigMap in kube-system that shows a cluster autoscaler.
const AutoscalerStatus = "cluster-autoscaler-status"

var (
	pools      = cluster.Resource{Group: "machineconfiguration.openshift.io", Plural: "machineconfigpools"}
	schedulers = cluster.Resource{Group: "config.openshift.io", Plural: "schedulers"}
)

// Reads is all that the models may read. Without one of these, the plan says what
// it could not check.
var Reads = func() (reads []cluster.Access) {
	for _, resource := range []cluster.Resource{
		cluster.Nodes, cluster.Namespaces, cluster.Pods, cluster.Deployments, cluster.StatefulSets, cluster.DaemonSets, cluster.ReplicaSets,
		cluster.Revisions, cluster.Budgets, cluster.Claims, cluster.Volumes, cluster.LimitRanges, pools, schedulers,
	} {
		reads = append(reads, resource.Access("list", "", ""))
	}
	return append(reads, cluster.ConfigMaps.Access("get", "kube-system", AutoscalerStatus))
}()

const imaginedPrefix = "rehearsed-"

// Imagined reports whether an object exists only in a rehearsal.
func Imagined(uid types.UID) bool { return strings.HasPrefix(string(uid), imaginedPrefix) }

func (c *Cluster) newUID() types.UID {
	c.version++
	return types.UID(fmt.Sprint(imaginedPrefix, c.version))
}

// Err returns the failure of a read that the models needed, if there was one. The
// rehearsal is then worth nothing.
func (c *Cluster) Err() error { return c.failure }

// tolerate notes that a model has to do without what could not be read.
func (c *Cluster) tolerate(err error, without string) bool {
	notServed := (*cluster.NotServedError)(nil)
	switch {
	case err == nil:
		return true
	case errors.As(err, &notServed):
	case apierrors.IsForbidden(err):
		c.unchecked(without + " (reading that is forbidden)")
	case errors.Is(err, cluster.ErrUnknowable):
		c.unchecked(without + " (the snapshot does not have that)")
	case c.failure == nil:
		c.failure = err
	}
	return false
}

// Begin starts a step.
func (c *Cluster) Begin(step string) {
	c.step, c.dryRuns, c.writes, c.doubts = step, 0, 0, Doubts{}
}

// End lets the controllers finish with the step's changes, looks for harm in
// them, and returns what makes the step's own reads doubtful.
func (c *Cluster) End(ctx context.Context) Doubts {
	c.settle(ctx)
	doubts := c.doubts
	c.review(ctx)
	return doubts
}

// Pause implements cluster.Cluster. No time passes, but tolerations run out.
func (c *Cluster) Pause(ctx context.Context, d time.Duration) error {
	c.elapse(ctx, d)
	return ctx.Err()
}

// Await implements cluster.Cluster. It plays everything out that can still
// happen, and asks again for as long as anything does.
func (c *Cluster) Await(ctx context.Context, condition cluster.Condition) (cluster.Progress, error) {
	for first := true; ; first = false {
		c.settle(ctx)
		clear(c.denied)
		before := c.version
		p, err := condition(ctx, c)
		if first && p.Clearing != nil {
			c.displace(ctx, p.Clearing.Nodes, cluster.ByDrain, p.Clearing.Picks)
		}
		if err != nil || p.Done() || ctx.Err() != nil {
			return p, errors.Join(err, ctx.Err())
		}
		if c.version != before || c.nudge(ctx, p.On) || len(p.Awaits) > 0 && c.elapse(ctx, forever) {
			continue
		}
		c.reviewDenials(ctx)
		if slices.ContainsFunc(p.On, func(uid types.UID) bool { return c.hopeless(ctx, uid) }) {
			c.reviewPending(ctx, inOrder(c.stirred)) // before the step tidies up, and the cause is gone
			return p, &cluster.StuckError{Certain: true}
		}
		c.stopWaiting(p)
		return p, &cluster.StuckError{}
	}
}

// Forecast returns what has been foreseen since it was last called, once every
// toleration has run out.
func (c *Cluster) Forecast(ctx context.Context) journal.Plan {
	if c.elapse(ctx, forever) {
		c.review(ctx)
	}
	plan := journal.Plan{Findings: c.findings, Evictions: c.mayEvict, Assumed: slices.Clone(c.assumptions)}
	plan.Moves, plan.NodeSets = c.moves(ctx)
	c.findings, c.mayEvict = nil, nil
	clear(c.provisional)
	clear(c.found)
	return plan
}

// Unchecked says what could not be checked, and why.
func (c *Cluster) Unchecked() []string { return c.gaps }
