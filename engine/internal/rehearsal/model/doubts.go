package model

import (
	"cmp"
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Doubts holds the reasons why parts of the copy may not be so in the run.
type Doubts struct {
	store *store.Store
	// doubtful says why an object's state is not known, and murky why a namespace,
	// or with "" any, may have objects that the copy lacks.
	doubtful map[types.UID]string
	murky    map[string]string
	// awaited says why checks on an object cannot be trusted, though what the run
	// does to it can still be foreseen.
	awaited map[types.UID]string
	// beyondNodes is set once anything but a node is awaited.
	beyondNodes bool
}

func newDoubts(copied *store.Store) *Doubts {
	return &Doubts{store: copied, doubtful: map[types.UID]string{}, murky: map[string]string{}, awaited: map[types.UID]string{}}
}

// Has reports whether an object's state is not known.
func (d *Doubts) Has(uid types.UID) bool { return d.doubtful[uid] != "" }

// About says why a check on an object cannot be trusted, or "".
func (d *Doubts) About(object metav1.Object) string {
	if len(d.doubtful)+len(d.awaited) == 0 {
		return ""
	}
	why := cmp.Or(d.doubtful[object.GetUID()], d.awaited[object.GetUID()])
	for _, owner := range object.GetOwnerReferences() {
		why = cmp.Or(why, d.doubtful[owner.UID])
	}
	return why
}

// Spare reports whether there is no doubt about any object that is loaded of a namespace.
func (d *Doubts) Spare(namespace string, resources ...cluster.Resource) bool {
	if len(d.doubtful) == 0 && !d.beyondNodes {
		return true
	}
	for _, resource := range resources {
		for object := range store.In[metav1.Object](d.store, resource, namespace) {
			if d.About(object) != "" {
				return false
			}
		}
	}
	return true
}

// Absence says why a namespace, or with "" any, may have more objects, or "".
func (d *Doubts) Absence(namespace string) string {
	why := cmp.Or(d.murky[namespace], d.murky[""])
	if why == "" && namespace == "" && len(d.murky) > 0 {
		return d.murky[slices.Min(slices.Collect(maps.Keys(d.murky)))]
	}
	return why
}

// SuspectMore notes that a namespace may come to have objects that the copy lacks.
func (d *Doubts) SuspectMore(namespace, why string) { d.murky[namespace] = why }

// Obscure marks an object whose effects are not modelled, and all that it owns.
func (d *Doubts) Obscure(ctx context.Context, ref cluster.Ref, why string) {
	d.doubtful[ref.UID] = why
	d.SuspectMore(ref.Namespace, why)
	if store.Imagined(ref.UID) || !ref.IsCustom() {
		return
	}
	owned, _ := workload.Owned(ctx, d.store, ref, "") // what cannot be read cannot be trusted by mistake
	for _, w := range owned {
		d.Distrust(ctx, w, why)
	}
}

// Distrust marks a workload, and through its ReplicaSets its pods.
func (d *Doubts) Distrust(ctx context.Context, ref cluster.Ref, why string) {
	if d.Has(ref.UID) {
		return
	}
	d.doubtful[ref.UID] = why
	if ref.Resource != cluster.Deployments || d.store.Load(ctx, cluster.ReplicaSets, ref.Namespace) != nil {
		return
	}
	for set := range store.In[*appsv1.ReplicaSet](d.store, cluster.ReplicaSets, ref.Namespace) {
		if owner := metav1.GetControllerOfNoCopy(set); owner != nil && owner.UID == ref.UID {
			d.doubtful[set.UID] = why
		}
	}
}

// StopWaiting notes what an unmet wait leaves open. Where the pods of a rollout
// that is stuck end up is not known either, until their template changes again.
func (d *Doubts) StopWaiting(p cluster.Progress, why string) {
	for _, uid := range slices.Concat(p.On, p.Awaits) {
		d.awaited[uid] = why
		d.beyondNodes = d.beyondNodes || uid != "" && !d.isNode(uid)
	}
	for _, uid := range p.On {
		d.doubtful[uid] = cmp.Or(d.doubtful[uid], why)
	}
	delete(d.awaited, "")
	delete(d.doubtful, "")
}

func (d *Doubts) isNode(uid types.UID) bool {
	for node := range store.In[metav1.Object](d.store, cluster.Nodes, "") {
		if node.GetUID() == uid {
			return true
		}
	}
	return false
}

// startAfresh forgets that a workload's last rollout was stuck.
func (d *Doubts) startAfresh(uid types.UID) {
	if d.doubtful[uid] == d.awaited[uid] {
		delete(d.doubtful, uid)
	}
}
