package model

import (
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Forever is long enough for every toleration to run out.
const Forever = time.Duration(math.MaxInt64)

// An Admitter returns a pod as the real cluster's admission would store it, and
// stores nothing.
type Admitter interface {
	Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error)
}

// A World is a copy of a cluster with models that act on it. It tells each model
// what has changed, and holds what they have in common.
type World struct {
	Store     *store.Store
	Report    *Report
	Doubts    *Doubts
	Pods      *Pods
	Scheduler *Scheduler
	Budgets   *Budgets

	groups *groups
	server Admitter // nil offline
	models []Model
	reads  []cluster.Resource
	// log holds the changes since the last review, and seen how many of them each
	// model has been told of.
	log  Changes
	seen []int
}

// NewWorld sets the models to work on a copy. The server may be nil.
func NewWorld(copied *store.Store, server Admitter, models ...Model) *World {
	w := &World{Store: copied, server: server, models: models, reads: Reads(models...), seen: make([]int, len(models))}
	w.Doubts = newDoubts(copied)
	w.Report = newReport(w.Doubts)
	w.Pods = &Pods{world: w, ailing: map[types.UID]bool{}}
	w.Scheduler, w.Budgets, w.groups = newScheduler(w), newBudgets(w), newGroups(w)
	return w
}

// Settle runs the controllers until they have nothing left to do.
func (w *World) Settle(ctx context.Context) {
	for slices.ContainsFunc(w.seen, func(seen int) bool { return seen < len(w.log) }) {
		for i, m := range w.models {
			changed := w.log[w.seen[i]:]
			w.seen[i] = len(w.log)
			if m.Reconcile != nil && len(changed) > 0 {
				m.Reconcile(ctx, w, changed)
			}
		}
	}
}

// Review settles, and looks for harm in all that has changed since the last review.
func (w *World) Review(ctx context.Context) {
	w.Settle(ctx)
	changed := w.log
	w.log = nil
	clear(w.seen)
	for _, m := range w.models {
		if m.Review != nil {
			m.Review(ctx, w, changed)
		}
	}
	w.groups.endStep()
}

// Elapse lets time pass, and reports whether anything came of that.
func (w *World) Elapse(ctx context.Context, d time.Duration) (eventful bool) {
	for _, m := range w.models {
		if m.Elapse != nil && m.Elapse(ctx, w, d) {
			eventful = true
		}
	}
	return eventful
}

// Stuck has the models report why a wait for these pods and workloads gets no
// further, and returns whether it is sure to fail.
func (w *World) Stuck(ctx context.Context, on []types.UID) (certain bool) {
	for _, m := range w.models {
		if m.Stuck != nil && m.Stuck(ctx, w, on) {
			certain = true
		}
	}
	return certain
}

// Admit adds to a pod what admission would, or says why it is refused.
func (w *World) Admit(ctx context.Context, pod *corev1.Pod) error {
	for _, m := range w.models {
		if m.Admit == nil {
			continue
		}
		if err := m.Admit(ctx, w, pod); err != nil {
			return err
		}
	}
	return nil
}

// Nudge has the controllers look at workloads that are waited for, which they
// may have been working on before the rehearsal began. It reports whether there
// were any that they had not.
func (w *World) Nudge(ctx context.Context, on []types.UID) (nudged bool) {
	waited := map[types.UID]bool{}
	for _, uid := range on {
		waited[uid] = true
	}
	for _, resource := range cluster.Workloads {
		for object := range store.In[metav1.Object](w.Store, resource, "") {
			if !waited[object.GetUID()] || w.Doubts.Has(object.GetUID()) {
				continue
			}
			if g := w.groups.get(resource.Ref(object)); !g.counted {
				w.stir(g)
				nudged = true
			}
		}
	}
	w.Settle(ctx)
	return nudged
}

// stir has a group's controller look at it.
func (w *World) stir(g *group) {
	w.groups.concern(g)
	if g.ref.Resource != cluster.Pods {
		w.log = append(w.log, Change{Ref: g.ref})
	}
}

// load reads a resource of a namespace, or of all, and reports whether it could. If
// not, the plan says that it could not check what is named.
func (w *World) load(ctx context.Context, resource cluster.Resource, namespace, what string) bool {
	return w.Report.tolerate(w.Store.Load(ctx, resource, namespace), what)
}

// loadAround is load for a resource that is small enough to read for all namespaces at once. A
// user who may not do that gets the one namespace.
func (w *World) loadAround(ctx context.Context, resource cluster.Resource, namespace, what string) bool {
	if !apierrors.IsForbidden(w.Store.Load(ctx, resource, "")) {
		namespace = ""
	}
	return w.load(ctx, resource, namespace, what)
}

// custom returns the objects of a resource that not every cluster has.
func (w *World) custom(ctx context.Context, named cluster.Resource, what string) []*cluster.Object {
	resource, err := w.Store.Source().Resolve(ctx, named.Name())
	if !w.Report.tolerate(err, what) {
		return nil
	}
	objects, err := w.Store.Objects(ctx, cluster.Query{Resource: resource})
	w.Report.tolerate(err, what)
	return objects
}

// namespaceAnnotations returns those by which a namespace gives its pods defaults.
func (w *World) namespaceAnnotations(ctx context.Context, name string) map[string]string {
	if !w.load(ctx, cluster.Namespaces, "", "the defaults that namespaces give their pods") {
		return nil
	}
	if namespace := store.Get[*corev1.Namespace](w.Store, cluster.Namespaces, "", name); namespace != nil {
		return namespace.Annotations
	}
	return nil
}

// isDown reports whether a node exists, and says that it is not Ready.
func (w *World) isDown(name string) bool {
	node := store.Get[*corev1.Node](w.Store, cluster.Nodes, "", name)
	return node != nil && workload.Down(node)
}

// isEnding reports whether a namespace is being deleted.
func (w *World) isEnding(ctx context.Context, name string) bool {
	_ = w.Store.Load(ctx, cluster.Namespaces, "") // admission says so if they are missing
	namespace := store.Get[*corev1.Namespace](w.Store, cluster.Namespaces, "", name)
	return namespace != nil && namespace.DeletionTimestamp != nil
}
