package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/needs"
)

func (p *process) store() *journal.Store { return p.site.Store(p.opts.StateNamespace) }

// needState adds what the journal and the lock take.
func (p *process) needState(n *needs.Needs) {
	in := p.opts.StateNamespace
	n.Require(cluster.Secrets.Access("create", in, ""), cluster.Secrets.Access("get", in, ""), cluster.Secrets.Access("list", in, ""))
	n.Require(cluster.Leases.Access("create", in, ""), cluster.Leases.Access("get", in, live.LockName), cluster.Leases.Access("update", in, live.LockName))
	n.Want(cluster.Events, in, "create")
	n.Offer(cluster.Namespaces.Access("get", "", metav1.NamespaceSystem), cluster.Namespaces.Access("get", "", in))
}

// stateRights are the user's rights at a site whose state namespace may have to be created.
type stateRights struct {
	site
	namespace string
}

func (r stateRights) Missing(ctx context.Context, required []cluster.Access) ([]cluster.Access, error) {
	namespace, err := cluster.Get(ctx, r.site, cluster.Ref{Resource: cluster.Namespaces, Name: r.namespace})
	if err == nil && namespace == nil {
		required = append(required, cluster.Namespaces.Access("create", "", ""))
	}
	return r.site.Missing(ctx, required)
}

// waitFor says which holders of the lock are worth waiting for.
type waitFor struct {
	// deadHolder is one that has not been seen to renew, and sameRun another process
	// of this very run.
	deadHolder, sameRun bool
}

func (p *process) lock(ctx context.Context, worth waitFor) (lock, error) {
	told := false
	wait := func(h *live.Holder) bool {
		wait := worth.deadHolder && !h.Alive || worth.sameRun && h.Run == p.id
		if wait && !told {
			told = true
			p.notice(h.Error() + "; waiting for it")
		}
		return wait
	}
	held, err := p.site.Lock(ctx, p.opts.StateNamespace, live.Holder{Run: p.id, User: p.actor.User, Host: p.actor.Host}, wait)
	if holder, is := errors.AsType[*live.Holder](err); is {
		err = heldBy(holder)
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return held, nil
}

func heldBy(holder *live.Holder) error {
	return fmt.Errorf("%w; wait for that run to end, or, if its process has died, half a minute for the lock to run out", holder)
}

// unfinishedAmong fails if one of the runs has yet to be settled.
func unfinishedAmong(runs []journal.Summary) error {
	i := slices.IndexFunc(runs, journal.Summary.Open)
	if i < 0 {
		return nil
	}
	return fmt.Errorf("run %[1]s (%[2]s) is %[3]s; unless it is still going, settle it first with `runbook resume %[1]s`, `runbook rollback %[1]s` or `runbook abandon %[1]s`",
		runs[i].RunID, runs[i].Runbook, runs[i].Outcome)
}
