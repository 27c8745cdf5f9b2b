// Package snapshot owns a cluster at rest: capturing one, the file that holds
// it, reading what kubectl get writes, and answering queries from either. What
// would happen to that cluster is the rehearsal's business.
package snapshot

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A Snapshot is a cluster.Source that needs no cluster. It is safe for
// concurrent use.
type Snapshot struct {
	Cluster journal.Cluster
	// TakenAt is zero for kubectl's files, which do not say.
	TakenAt time.Time
	// Skipped are the files of a folder that hold no Kubernetes object.
	Skipped []string

	mu      sync.RWMutex
	catalog cluster.Catalog
	tables  map[schema.GroupVersionKind]*table
	// captured is false for kubectl's files.
	captured bool
}

var _ cluster.Source = (*Snapshot)(nil)

// New returns a snapshot, taken now, that covers nothing yet.
func New(identity journal.Cluster, catalog cluster.Catalog) *Snapshot {
	return &Snapshot{
		Cluster: identity, TakenAt: time.Now().UTC().Truncate(time.Second),
		catalog: catalog, tables: map[schema.GroupVersionKind]*table{}, captured: true,
	}
}

// Resolve finds a resource by any of kubectl's spellings.
func (s *Snapshot) Resolve(_ context.Context, name string) (cluster.Resource, error) {
	resource, err := s.catalog.Resolve(name)
	if err != nil && !s.captured {
		err = fmt.Errorf("going by the snapshot's files, %w, and add its objects to them", err)
	}
	return resource, err
}

// Schema returns the fields that a resource has, or nil if that is not known.
func (s *Snapshot) Schema(_ context.Context, resource cluster.Resource) (*cluster.Schema, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.tables[resource.GVK()]; t != nil && t.schema != nil {
		return t.schema, nil
	}
	return cluster.BuiltinSchema(resource), nil
}

// Objects returns whole objects, without managedFields.
func (s *Snapshot) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	entries, err := s.find(q)
	if err != nil {
		return nil, err
	}
	return convertAll(ctx, entries, func(e *entry) (*cluster.Object, error) {
		object, err := e.object(q.Resource.GVK())
		if err == nil && q.NoStatus {
			delete(object.Object, "status")
		}
		return object, err
	})
}

// Typed returns trimmed built-in objects, which all callers share.
func (s *Snapshot) Typed(_ context.Context, q cluster.Query) ([]metav1.Object, error) {
	if !scheme.Scheme.Recognizes(q.Resource.GVK()) {
		return nil, fmt.Errorf("%s has no Go type", q.Resource.Name())
	}
	entries, err := s.find(q)
	if err != nil {
		return nil, err
	}
	objects := make([]metav1.Object, len(entries))
	for i, e := range entries {
		objects[i] = e.Object
	}
	return objects, nil
}

// Len returns the number of objects.
func (s *Snapshot) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n := 0
	for _, t := range s.tables {
		n += len(t.entries)
	}
	return n
}

func (s *Snapshot) find(q cluster.Query) ([]*entry, error) {
	if q.Resource == cluster.Secrets {
		return nil, fmt.Errorf("secrets are %w: a snapshot never holds any", cluster.ErrUnknowable)
	}
	if !q.Resource.Namespaced {
		q.Namespace = ""
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.tables[q.Resource.GVK()]; t.covers(q.Namespace) {
		return t.find(q), nil
	}
	// Without a conversion webhook, a custom resource's versions differ only in name.
	for _, served := range s.catalog {
		sameKind := served.Group == q.Resource.Group && served.Kind == q.Resource.Kind
		if t := s.tables[served.GVK()]; sameKind && served.IsCustom() && t.covers(q.Namespace) {
			return t.find(q), nil
		}
	}
	return nil, s.notCovered(q)
}

func (s *Snapshot) notCovered(q cluster.Query) error {
	name := q.Resource.Name()
	if !s.captured {
		return fmt.Errorf("%s are %w: the snapshot's files hold none; add the output of `kubectl get %s -A -o yaml`",
			name, cluster.ErrUnknowable, name)
	}
	if q.Namespace != "" {
		name += " in namespace " + q.Namespace
	}
	return fmt.Errorf("%s are %w: the snapshot does not cover them; take it with `runbook snapshot RUNBOOK` and the same parameters",
		name, cluster.ErrUnknowable)
}

// table returns the table of a kind, which it makes if need be.
func (s *Snapshot) table(kind schema.GroupVersionKind) *table {
	if s.tables[kind] == nil {
		s.tables[kind] = &table{}
	}
	return s.tables[kind]
}
