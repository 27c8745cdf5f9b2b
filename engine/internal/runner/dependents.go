package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// stores are the resources whose contents an owner's controller may not be able to make again.
var stores = []cluster.Resource{cluster.ConfigMaps, cluster.Secrets, cluster.Claims}

// An ownedStore is an object of one of those, and its owners.
type ownedStore struct {
	cluster.Ref
	owners []metav1.OwnerReference
}

// noteDependents adds to each deletion the stores that the garbage collector will
// delete with it, as far as they may be listed.
func (r *stepRun) noteDependents(ctx context.Context, due []*attempt) error {
	deletions := slices.DeleteFunc(slices.Clone(due), func(a *attempt) bool { return a.intent.Op != journal.Delete })
	if r.reversed || len(deletions) == 0 {
		return nil
	}
	deleted := map[types.UID]bool{}
	for _, t := range r.trails {
		deleted[t.ref.UID] = isDeletion(t.writes[len(t.writes)-1])
	}
	for _, a := range deletions {
		if deleted[a.intent.Object.UID] = true; a.Ref.Resource == cluster.Pods || !a.Ref.Namespaced && !a.Ref.IsCustom() {
			continue
		}
		owned, err := r.storesIn(ctx, a.Ref.Namespace)
		if err != nil {
			return err
		}
		for _, store := range owned {
			its := slices.ContainsFunc(store.owners, func(owner metav1.OwnerReference) bool { return owner.UID == a.intent.Object.UID })
			kept := slices.ContainsFunc(store.owners, func(owner metav1.OwnerReference) bool { return !deleted[owner.UID] })
			if its && !kept && !deleted[store.UID] {
				a.intent.Dependents = append(a.intent.Dependents, store.Ref)
				r.notice("deleting %s also deletes %s, which a rollback does not bring back", a.Ref, store.Ref)
			}
		}
	}
	return nil
}

// storesIn lists those of a namespace, or of all, once in a step.
func (r *stepRun) storesIn(ctx context.Context, namespace string) ([]ownedStore, error) {
	owned, listed := r.stores[namespace]
	if listed {
		return owned, nil
	}
	for _, resource := range stores {
		// A Job's role is not widened to Secrets, or to every namespace, for this.
		if resource != cluster.Secrets && namespace != "" {
			r.needs().want(resource, namespace, "get", "list")
		} else if !r.may(ctx, resource.Access("list", namespace, "")) {
			continue
		}
		objects, err := r.cluster.Objects(ctx, cluster.Query{Resource: resource, Namespace: namespace})
		if err != nil && !apierrors.IsForbidden(err) && !errors.Is(err, cluster.ErrUnknowable) {
			return nil, err
		}
		for _, object := range objects {
			if owners := object.GetOwnerReferences(); owners != nil {
				owned = append(owned, ownedStore{resource.Ref(object), owners})
			}
		}
	}
	r.stores[namespace] = owned
	return owned, nil
}

// lostDependents lists those that have gone with their owner. One that its
// controller has made again counts as back, unless it is a claim.
func (b *rollback) lostDependents(ctx context.Context, t *trail) (lost []journal.Leftover, _ error) {
	for _, w := range t.writes {
		for _, ref := range w.Dependents {
			live, err := cluster.Get(ctx, b.cluster, ref)
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, cmp.Or(context.Cause(ctx), err)
			}
			// One that is still there has an owner that is not, and is about to go.
			if live == nil || live.GetUID() == ref.UID || ref.Resource == cluster.Claims {
				lost = append(lost, journal.Leftover{
					Object: ref, Reason: "it goes with its owner, " + t.ref.String() + ", which the run deleted", Remedy: "restore it from a backup, unless a controller makes it again",
				})
			}
		}
	}
	return lost, nil
}
