package runner

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/snapshot"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Snapshot saves what a rehearsal needs: what the models read, the custom
// resources that own workloads and, given a runbook, whatever that reads.
func Snapshot(ctx context.Context, config *rest.Config, inv *spec.Invocation, opts Options) (*snapshot.Snapshot, error) {
	p, err := visit(ctx, snapshotCommand, Target{Config: config}, opts)
	if err != nil {
		return nil, err
	}
	catalog, err := p.site.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	reads := &tap{Source: p.site}
	for _, access := range rehearsal.Reads {
		if resource, err := catalog.Resolve(access.Resource + "." + access.Group); err == nil && access.Name == "" {
			reads.note(cluster.Query{Resource: resource})
		}
	}
	if inv != nil {
		p.inv, p.stage.Source = inv, reads
		_, _ = p.rehearse(ctx, plan.Terms{}) // only what it reads is of use
	}
	saved := snapshot.New(p.identity, catalog)
	// The list grows while it is walked: by owners, and by their owners.
	for i := 0; i < len(reads.scopes); i++ {
		q := reads.scopes[i]
		err := saved.Capture(ctx, p.site, q.Resource, q.Namespace)
		if apierrors.IsForbidden(err) {
			p.notice("left out of the snapshot: " + err.Error())
			continue
		}
		if err == nil && (q.Resource.IsWorkload() || q.Resource.IsCustom()) {
			err = reads.noteOwners(ctx, saved, catalog, q)
		}
		if err != nil && !errors.Is(err, cluster.ErrUnknowable) {
			return nil, err
		}
	}
	return saved, nil
}

// A tap notes which resources are read, and in which namespaces.
type tap struct {
	cluster.Source
	scopes []cluster.Query
}

func (t *tap) note(q cluster.Query) {
	covered := func(s cluster.Query) bool {
		return s.Resource == q.Resource && (s.Namespace == "" || s.Namespace == q.Namespace)
	}
	if q.Resource != cluster.Secrets && !slices.ContainsFunc(t.scopes, covered) {
		t.scopes = append(t.scopes, cluster.Query{Resource: q.Resource, Namespace: q.Namespace})
	}
}

// noteOwners notes each owner's whole API group, where an operator keeps its defaults.
func (t *tap) noteOwners(ctx context.Context, from cluster.Source, catalog cluster.Catalog, q cluster.Query) error {
	objects, err := from.Objects(ctx, q)
	for _, object := range objects {
		for _, reference := range object.GetOwnerReferences() {
			owner, unknown := catalog.Resolve(cluster.KindName(reference.APIVersion, reference.Kind))
			for _, served := range catalog {
				preferred, _ := catalog.Resolve(served.Name()) // it is in the catalog
				if unknown == nil && owner.IsCustom() && served.Group == owner.Group && (served.Resource == owner || served.Resource == preferred) {
					t.note(cluster.Query{Resource: served.Resource, Namespace: namespaceFor(served.Resource, object)})
				}
			}
		}
	}
	return err
}

func namespaceFor(resource cluster.Resource, beside metav1.Object) string {
	if resource.Namespaced {
		return beside.GetNamespace()
	}
	return ""
}

func (t *tap) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	if q.Resource != cluster.ConfigMaps || q.Name != rehearsal.AutoscalerStatus {
		t.note(q)
	}
	return t.Source.Objects(ctx, q)
}

func (t *tap) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	t.note(q)
	return t.Source.Typed(ctx, q)
}
