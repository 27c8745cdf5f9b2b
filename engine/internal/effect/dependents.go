package effect

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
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
func (s *Step) noteDependents(ctx context.Context, due []*write) error {
	deletions := slices.DeleteFunc(slices.Clone(due), func(w *write) bool { return w.intent.Op != journal.Delete })
	if len(deletions) == 0 {
		return nil
	}
	deleted := map[types.UID]bool{}
	for _, t := range s.Ledger.Trails {
		deleted[t.Ref.UID] = t.Last().IsDeletion()
	}
	for _, w := range deletions {
		deleted[w.intent.Object.UID] = true
		if w.Ref.Resource == cluster.Pods || !w.Ref.Namespaced && !w.Ref.IsCustom() {
			continue
		}
		owned, err := s.storesIn(ctx, w.Ref.Namespace)
		if err != nil {
			return err
		}
		for _, store := range owned {
			its := slices.ContainsFunc(store.owners, func(owner metav1.OwnerReference) bool { return owner.UID == w.intent.Object.UID })
			kept := slices.ContainsFunc(store.owners, func(owner metav1.OwnerReference) bool { return !deleted[owner.UID] })
			if its && w.Orphan {
				s.Warn("%s stays, but no longer belongs to %s; a rollback leaves it to that object's controller to adopt it", store.Ref, w.Ref)
			} else if its && !kept && !deleted[store.UID] {
				w.intent.Dependents = append(w.intent.Dependents, store.Ref)
				s.Warn("deleting %s also deletes %s, which a rollback does not bring back", w.Ref, store.Ref)
			}
		}
	}
	return nil
}

// storesIn lists those of a namespace, or of all, once in a step.
func (s *Step) storesIn(ctx context.Context, namespace string) ([]ownedStore, error) {
	owned, listed := s.stores[namespace]
	if listed {
		return owned, nil
	}
	for _, resource := range stores {
		list := s.Reader.Objects
		if resource == cluster.Secrets || namespace == "" {
			list = s.listIfAllowed
		}
		objects, err := list(ctx, cluster.Query{Resource: resource, Namespace: namespace, Optional: true})
		if err != nil && !cluster.Unreadable(err) {
			return nil, err
		}
		for _, object := range objects {
			if owners := object.GetOwnerReferences(); owners != nil {
				owned = append(owned, ownedStore{resource.Ref(object), owners})
			}
		}
	}
	s.stores[namespace] = owned
	return owned, nil
}

// lostDependents lists those that have gone with their owner. One that its
// controller has made again counts as back, unless it is a claim.
func lostDependents(ctx context.Context, source cluster.Source, t *ledger.Trail) (lost []journal.Leftover, _ error) {
	for _, w := range t.Writes {
		for _, ref := range w.Dependents {
			live, err := cluster.Get(ctx, source, ref)
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
			// One that is still there has an owner that is not, and is about to go.
			if live == nil || live.GetUID() == ref.UID || ref.Resource == cluster.Claims {
				lost = append(lost, journal.Leftover{
					Object: ref, Reason: "it goes with its owner, " + t.Ref.String() + ", which the run deleted",
					Remedy: "restore it from a backup, unless a controller makes it again",
				})
			}
		}
	}
	return lost, nil
}
