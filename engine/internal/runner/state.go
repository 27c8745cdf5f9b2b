package runner

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/needs"
	"github.com/runbook/runbook/engine/internal/plan"
)

func (p *process) store() *journal.Store { return p.site.Store(p.opts.StateNamespace) }

func lockAccess(in string) []cluster.Access {
	return []cluster.Access{cluster.Leases.Access("create", in, ""), cluster.Leases.Access("get", in, lock.Name), cluster.Leases.Access("update", in, lock.Name)}
}

// needState adds what the journal, the lock and requests take.
func (p *process) needState(n *needs.Needs) {
	in := p.opts.StateNamespace
	n.Require(cluster.Secrets.Access("create", in, ""), cluster.Secrets.Access("get", in, ""), cluster.Secrets.Access("list", in, ""))
	n.Require(lockAccess(p.lockNamespace())...)
	n.Offer(lockAccess(in)...)
	n.Want(cluster.ConfigMaps, in, "list", "watch") // to hear requests
	if n.Answers && p.opts.Answer == nil {
		n.Require(cluster.ConfigMaps.Access("list", in, ""), cluster.ConfigMaps.Access("watch", in, ""))
	}
	n.Want(cluster.Events, in, "create")
	n.Want(cluster.Quotas, in, "list")
	n.Offer(cluster.Namespaces.Access("get", "", metav1.NamespaceSystem), cluster.Namespaces.Access("get", "", in))
}

// A home is what a rehearsal needs to know of the namespaces of the journals and the lock.
type home struct {
	quotas []*corev1.ResourceQuota
	// absent is set if one of them has to be created.
	absent bool
}

// stageAnew returns the stage for one rehearsal, beside which the home is read.
func (p *process) stageAnew(ctx context.Context) plan.Stage {
	stage := p.stage
	read := sync.OnceValue(func() home { return p.readHome(ctx) })
	stage.Room = func(_ context.Context, secrets int) error { return read().checkRoom(secrets) }
	if p.site != nil {
		stage.Rights = homeRights{p.site, read}
		go read()
	}
	return stage
}

// readHome goes without what it cannot read.
func (p *process) readHome(ctx context.Context) (h home) {
	if p.site == nil {
		return h
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		in := p.opts.StateNamespace
		if p.site.May(ctx, cluster.Quotas.Access("list", in, "")) {
			h.quotas, _ = cluster.List[*corev1.ResourceQuota](ctx, p.site, cluster.Query{Resource: cluster.Quotas, Namespace: in})
		}
	})
	for _, name := range slices.Compact([]string{p.opts.StateNamespace, p.lockNamespace()}) {
		namespace, err := cluster.Get(ctx, p.site, cluster.Ref{Resource: cluster.Namespaces, Name: name})
		h.absent = h.absent || err == nil && namespace == nil
	}
	reading.Wait()
	return h
}

// checkRoom fails if a quota would stop the journal before it has that many more Secrets.
// A run could then neither go on nor be undone.
func (h home) checkRoom(secrets int) error {
	for _, quota := range h.quotas {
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

// homeRights are the user's rights at a site where a namespace may have to be created.
type homeRights struct {
	site
	home func() home
}

func (r homeRights) Missing(ctx context.Context, required []cluster.Access) ([]cluster.Access, error) {
	if create := cluster.Namespaces.Access("create", "", ""); r.home().absent && !slices.Contains(required, create) {
		required = append(required, create)
	}
	return r.site.Missing(ctx, required)
}

// PrepareState reports whether the target has the state namespace, after creating it where
// that is possible. Manifests that held the namespace would take the journals with them.
func PrepareState(ctx context.Context, target Target, opts Options) (bool, error) {
	p, err := visit(ctx, jobCommand, target, opts)
	if err != nil {
		return false, err
	}
	if in := p.lockNamespace(); in != p.opts.StateNamespace {
		has, err := p.prepareNamespace(ctx, in)
		if err != nil {
			return false, err
		}
		if !has {
			p.notice(fmt.Sprintf("the manifests hold a role in the lock namespace %s, which must exist before they are applied", in))
		}
	}
	return p.prepareNamespace(ctx, p.opts.StateNamespace)
}

func (p *process) prepareNamespace(ctx context.Context, name string) (bool, error) {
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
		return false, fmt.Errorf("creating the namespace %s: %w", name, err)
	}
	p.notice(fmt.Sprintf("created the namespace %s for the journals or the lock, so that the manifests need not hold it", name))
	return true, nil
}
