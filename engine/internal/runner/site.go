package runner

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/snapshot"
	"github.com/runbook/runbook/engine/internal/txn"
)

// A Target is a live cluster or a snapshot of one.
type Target struct {
	Config   *rest.Config
	Snapshot *snapshot.Snapshot
}

// A site is a live cluster, as the commands use it.
type site interface {
	txn.World
	rehearsal.Server
	plan.Rights

	Identity(ctx context.Context) (journal.Cluster, error)
	User(ctx context.Context) (authenticationv1.UserInfo, error)
	Catalog(ctx context.Context) (cluster.Catalog, error)
	Helm() *release.Client
	lock.Leases
	WriteUnder(live.Gate)
	Expect(next map[cluster.Key]cluster.Ref)
	Store(namespace string) *journal.Store
	CreateStateNamespace(ctx context.Context, namespace string) error
	Announce(ctx context.Context, event live.Announcement) error
	Post(ctx context.Context, request *corev1.ConfigMap) (cluster.Ref, error)
	Withdraw(ctx context.Context, request cluster.Ref) error
}

// A dialer connects to a site under a name, which the server's own audit log shows.
type dialer func(ctx context.Context, userAgent string) (site, error)

func dial(config *rest.Config) dialer {
	return func(ctx context.Context, userAgent string) (site, error) {
		c, err := live.Connect(ctx, config, userAgent)
		if err != nil {
			return nil, err
		}
		return server{Cluster: c, helm: release.New(c.Config)}, nil
	}
}

// A server is the site behind an API server.
type server struct {
	*live.Cluster
	txn.Real
	helm *release.Client
}

func (s server) Helm() *release.Client { return s.helm }

func (s server) Releases() effect.Releases { return s.helm }
