package runner

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/needs"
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

// stateRights are the user's rights at a site where the namespaces of the journals and the lock
// may have to be created.
type stateRights struct {
	site
	p *process
}

func (r stateRights) Missing(ctx context.Context, required []cluster.Access) ([]cluster.Access, error) {
	for _, name := range slices.Compact([]string{r.p.opts.StateNamespace, r.p.lockNamespace()}) {
		namespace, err := cluster.Get(ctx, r.site, cluster.Ref{Resource: cluster.Namespaces, Name: name})
		if create := cluster.Namespaces.Access("create", "", ""); err == nil && namespace == nil && !slices.Contains(required, create) {
			required = append(required, create)
		}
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
