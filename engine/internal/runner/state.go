package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	n.Want(cluster.Quotas, in, "list")
	n.Offer(cluster.Namespaces.Access("get", "", metav1.NamespaceSystem), cluster.Namespaces.Access("get", "", in))
}

// checkRoom fails if a quota would stop the journal before it has that many more Secrets.
// A run could then neither go on nor be undone.
func (p *process) checkRoom(ctx context.Context, secrets int) error {
	in := p.opts.StateNamespace
	if !p.stage.Rights.May(ctx, cluster.Quotas.Access("list", in, "")) {
		return nil
	}
	all, _ := cluster.List[*corev1.ResourceQuota](ctx, p.stage.Source, cluster.Query{Resource: cluster.Quotas, Namespace: in}) // what cannot be read refuses nothing
	for _, quota := range all {
		for _, name := range []corev1.ResourceName{corev1.ResourceSecrets, "count/secrets"} {
			hard, limited := quota.Status.Hard[name]
			used := quota.Status.Used[name]
			if room := hard.Value() - used.Value(); limited && room < int64(secrets) {
				return fmt.Errorf("%s has room for %d more Secrets, and the journal of this run and of its rollback may take %d; raise the quota, or remove old runs with `runbook history prune`",
					cluster.Quotas.Ref(quota), max(room, 0), secrets)
			}
		}
	}
	return nil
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

// PrepareState reports whether the target has the state namespace, after creating it where
// that is possible. Manifests that held the namespace would take the journals with them.
func PrepareState(ctx context.Context, target Target, opts Options) (bool, error) {
	p, err := visit(ctx, jobCommand, target, opts)
	if err != nil {
		return false, err
	}
	name := p.opts.StateNamespace
	namespace, err := cluster.Get(ctx, p.stage.Source, cluster.Ref{Resource: cluster.Namespaces, Name: name})
	switch {
	case cluster.Unreadable(err):
		return false, nil
	case err != nil:
		return false, err
	case namespace != nil:
		return true, nil
	case !p.stage.Rights.May(ctx, cluster.Namespaces.Access("create", "", "")):
		return false, nil
	}
	if err := p.site.CreateStateNamespace(ctx, name); err != nil {
		return false, fmt.Errorf("creating the state namespace %s: %w", name, err)
	}
	p.notice(fmt.Sprintf("created the namespace %s for the journals, so that the manifests need not hold it", name))
	return true, nil
}
