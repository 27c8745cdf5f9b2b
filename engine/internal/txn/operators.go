package txn

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/workload"
)

// operatorPatience is how long an operator is given to show that it has seen an edit.
// It is short, since an edit need not concern any workload.
const operatorPatience = 15 * time.Second

// An order is a step's edit of a custom resource, or of an object that steers workloads, which an operator carries out later.
type order struct {
	entry  *ledger.Entry
	object cluster.Ref
}

func ordersOf(entry *ledger.Entry) (orders []order) {
	if len(entry.Baselines) == 0 {
		return nil
	}
	for _, c := range entry.Changes {
		if c.Op == journal.Update && c.HasOperator() && !c.Inert && change.TouchesSpec(c.Fields) {
			orders = append(orders, order{entry, c.Object})
		}
		for _, rendered := range c.Objects {
			if rendered.Op == journal.Update && rendered.Object.IsCustom() {
				orders = append(orders, order{entry, rendered.Object})
			}
		}
	}
	return orders
}

// awaitOperators lets operators act on the steps' edits, once for each. A check for harm
// would otherwise see their workloads as they were.
func (t *Txn) awaitOperators(ctx context.Context, entries ...*ledger.Entry) {
	var open []order
	for _, entry := range entries {
		for _, o := range ordersOf(entry) {
			if !t.awaited[o] {
				t.awaited[o] = true
				t.Needs.Want(o.object.Resource, o.object.Namespace, "get", "list", "watch")
				open = append(open, o)
			}
		}
	}
	if open == nil {
		return
	}
	patience := min(operatorPatience, t.stepTimeout())
	ctx, cancel := context.WithTimeout(ctx, t.world.Patience(patience))
	defer cancel()
	// An operator that is stopped, or cannot be watched, fails no run.
	_, _ = t.world.Await(ctx, func(ctx context.Context, from cluster.Reader) (p cluster.Progress, _ error) {
		for _, o := range slices.Clone(open) {
			switch seen, err := o.seen(ctx, from); {
			case err != nil:
				return p, err
			case seen:
				open = slices.DeleteFunc(open, func(other order) bool { return other == o })
			default:
				p.Wait("", "the operator of %s has not acted", o.object)
			}
		}
		return p, nil
	})
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return
	}
	for _, o := range open {
		t.warn("%s: its operator has not acted on step %s within %s; what it does later is not checked", o.object, o.entry.Key, patience)
	}
}

// followers returns the workloads that the object steers, or else those that it owns.
func (o order) followers(ctx context.Context, from cluster.Reader, object *cluster.Object) (workloads []cluster.Ref, _ error) {
	for _, c := range o.entry.Changes {
		if c.Object == o.object {
			workloads = append(workloads, c.Steers...)
		}
	}
	if workloads != nil {
		return workloads, nil
	}
	return workload.Owned(ctx, from, o.object.Ref(object), "")
}

// seen goes by the resource's observedGeneration, or else by a change in one of its workloads.
func (o order) seen(ctx context.Context, from cluster.Reader) (bool, error) {
	object, err := cluster.Get(ctx, from, o.object)
	if object == nil {
		return true, err
	}
	followers, err := o.followers(ctx, from, object)
	if len(followers) == 0 {
		return true, err
	}
	if observed, says, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); says {
		return observed >= object.GetGeneration(), nil
	}
	workloads, err := workload.Survey(ctx, from, followers)
	return slices.ContainsFunc(workloads, func(w *workload.Workload) bool {
		return !slices.ContainsFunc(o.entry.Baselines, func(b workload.Baseline) bool { return b.Workload.Key() == w.Ref.Key() && !w.Edited(b) })
	}), err
}
