// Package workload reads workloads with their pods, and judges them by those pods. It
// has the one definition of "available" and of "rolled out", says whether a workload is
// as well off as at its baseline, and what would free one that is stuck. It only reads.
package workload

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
)

// A Workload is a controller with its pods, or one pod standing for itself.
type Workload struct {
	Ref cluster.Ref
	// Object is nil if the workload does not exist.
	Object   metav1.Object
	Template *corev1.PodTemplateSpec
	Desired  int
	// Pods holds those that have not finished, the terminating ones included.
	Pods []*corev1.Pod

	// minReady is how long a pod must have been Ready to be available, and tolerated how
	// many pods a rollout may take away at a time.
	minReady  time.Duration
	tolerated int
	// interchangeable is set if scaling down removes the broken pods first.
	interchangeable bool
	// uncounted is set if the controller does not say how many pods it wants.
	uncounted bool
	// marooned holds the pods that are known to be on a node that is down or gone.
	marooned map[types.UID]bool
	// mayLinger is set if its terminating pods are not waited for.
	mayLinger bool
	// unseen is set until the controller has seen the latest spec.
	unseen  bool
	current func(*corev1.Pod) bool
	// held says why a pod will not be replaced by itself, or "".
	held     func(*corev1.Pod) string
	onDelete bool
	// trouble is the controller's own account of what is wrong.
	trouble string
	// vacant lists the nodes on which a DaemonSet lacks its pod, and evicted the
	// pods that it has on nodes where they may not stay.
	vacant  []string
	evicted map[types.UID]bool
}

// Placement returns the placement of the workload's template.
func (w *Workload) Placement() placement.Placement { return placement.Of(&w.Template.Spec) }

// IsCurrent reports whether a pod is of the workload's template.
func (w *Workload) IsCurrent(pod *corev1.Pod) bool { return w.current(pod) }

// noTemplate stands in for one that is not known. Like any template, it is never edited.
var noTemplate = &corev1.PodTemplateSpec{}

// Survey reads the workloads, in order. The requests that it makes grow with
// their namespaces, not with their number.
func Survey(ctx context.Context, s cluster.Source, refs []cluster.Ref) ([]*Workload, error) {
	workloads := make([]*Workload, len(refs))
	byNamespace := map[string][]*Workload{}
	for i, ref := range refs {
		workloads[i] = &Workload{
			Ref: ref, Template: noTemplate,
			current: func(*corev1.Pod) bool { return true }, held: func(*corev1.Pod) string { return "" },
		}
		byNamespace[ref.Namespace] = append(byNamespace[ref.Namespace], workloads[i])
	}
	surveys := map[string]*survey{}
	for _, ref := range refs {
		if namespace := ref.Namespace; surveys[namespace] == nil {
			surveys[namespace] = &survey{
				source: s, namespace: namespace, alone: len(byNamespace[namespace]) == 1, indexed: cluster.Indexes(ctx, s, namespace),
				read: map[cluster.Resource]*index{},
			}
		}
	}
	// All the workloads are read together, and then all that they own.
	for _, round := range []struct {
		asks func(*survey, *Workload) []cluster.Query
		does func(*survey, *Workload)
	}{{(*survey).itself, (*survey).locate}, {(*survey).belongings, (*survey).fill}} {
		together := cluster.Together(ctx, func() (queries []cluster.Query) {
			for _, w := range workloads {
				queries = append(queries, round.asks(surveys[w.Ref.Namespace], w)...)
			}
			return queries
		})
		for _, w := range workloads {
			in := surveys[w.Ref.Namespace]
			in.ctx = together
			round.does(in, w)
			if in.err != nil {
				return nil, in.err
			}
		}
	}
	for _, w := range workloads {
		if err := w.noteMarooned(ctx, s, Overdue); err != nil {
			return nil, err
		}
	}
	return workloads, nil
}

// A survey reads each resource of one namespace at most once, and keeps its
// first error.
type survey struct {
	ctx       context.Context
	source    cluster.Source
	namespace string
	// alone is set if there is one workload, whose selector can narrow the reads.
	alone bool
	// indexed is set if the source is better asked for each owner's objects.
	indexed  bool
	selector *metav1.LabelSelector
	read     map[cluster.Resource]*index
	err      error
}

// An index holds the answer to one list of a namespace, which is sorted by name.
type index struct {
	all     []metav1.Object
	byOwner map[types.UID][]metav1.Object
}

func (x *index) named(name string) metav1.Object {
	at, found := slices.BinarySearchFunc(x.all, name, func(object metav1.Object, name string) int { return cmp.Compare(object.GetName(), name) })
	if !found {
		return nil
	}
	return x.all[at]
}

func (x *index) ownedBy(uid types.UID) []metav1.Object {
	if x.byOwner == nil {
		x.byOwner = map[types.UID][]metav1.Object{}
		for _, object := range x.all {
			if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
				x.byOwner[owner.UID] = append(x.byOwner[owner.UID], object)
			}
		}
	}
	return x.byOwner[uid]
}

func (in *survey) list(q cluster.Query) *index {
	if in.read[q.Resource] != nil {
		return in.read[q.Resource]
	}
	x := &index{}
	in.read[q.Resource] = x
	if in.err == nil {
		x.all, in.err = in.source.Typed(in.ctx, q)
	}
	return x
}

func (in *survey) owned(resource cluster.Resource, owner metav1.Object) []metav1.Object {
	q := in.within(resource, in.selector)
	if !in.indexed || owner.GetUID() == "" {
		return in.list(q).ownedBy(owner.GetUID())
	}
	var objects []metav1.Object
	q.Controller = owner.GetUID()
	if in.err == nil {
		objects, in.err = in.source.Typed(in.ctx, q)
	}
	return objects
}

func (in *survey) within(resource cluster.Resource, own *metav1.LabelSelector) cluster.Query {
	q := cluster.Query{Resource: resource, Namespace: in.namespace}
	if in.alone {
		q.Selector = compile(own)
	}
	return q
}

// compile returns nil for a selector that is missing or invalid. Plain labels are spared
// the checks, which take longer than a read from memory.
func compile(selector *metav1.LabelSelector) labels.Selector {
	switch {
	case selector == nil:
		return nil
	case len(selector.MatchExpressions) == 0:
		return labels.SelectorFromValidatedSet(selector.MatchLabels)
	}
	compiled, _ := metav1.LabelSelectorAsSelector(selector)
	return compiled
}

func (in *survey) pods(owner metav1.Object) (pods []*corev1.Pod) {
	owned := in.owned(cluster.Pods, owner)
	pods = slices.Grow(pods, len(owned))
	for _, object := range owned {
		if pod := object.(*corev1.Pod); !Finished(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// find returns a workload's object. Any other controller than the three that have a Go
// type here is read whole, and counts as absent if it may not be read.
func (in *survey) find(ref cluster.Ref) metav1.Object {
	q := cluster.Query{Resource: ref.Resource, Namespace: in.namespace}
	if in.alone {
		q.Name = ref.Name
	}
	if ref.IsWorkload() || ref.Resource == cluster.Pods {
		return in.list(q).named(ref.Name)
	}
	q.Name, q.Optional = ref.Name, true
	objects, err := in.source.Objects(in.ctx, q)
	if !cluster.Unreadable(err) {
		in.err = cmp.Or(in.err, err)
	}
	if len(objects) == 0 {
		return nil
	}
	return objects[0]
}

func (in *survey) locate(w *Workload) { w.Object = in.find(w.Ref) }

// itself returns what locate will ask for.
func (in *survey) itself(w *Workload) []cluster.Query {
	if !w.Ref.IsWorkload() && w.Ref.Resource != cluster.Pods {
		return nil
	}
	q := cluster.Query{Resource: w.Ref.Resource, Namespace: in.namespace}
	if in.alone {
		q.Name = w.Ref.Name
	}
	return []cluster.Query{q}
}

// belongings returns what fill will ask for.
func (in *survey) belongings(w *Workload) []cluster.Query {
	switch object := w.Object.(type) {
	case *appsv1.Deployment:
		return []cluster.Query{in.within(cluster.ReplicaSets, object.Spec.Selector), in.within(cluster.Pods, object.Spec.Selector)}
	case *appsv1.StatefulSet:
		return []cluster.Query{in.within(cluster.Pods, object.Spec.Selector)}
	case *appsv1.DaemonSet:
		return []cluster.Query{in.within(cluster.Revisions, object.Spec.Selector), in.within(cluster.Pods, object.Spec.Selector)}
	}
	return nil
}

func (in *survey) fill(w *Workload) {
	in.selector = nil
	switch object := w.Object.(type) {
	case *cluster.Object:
		in.other(w, object)
	case *appsv1.Deployment:
		in.deployment(w, object)
	case *appsv1.StatefulSet:
		in.statefulSet(w, object)
	case *appsv1.DaemonSet:
		in.daemonSet(w, object)
	case *corev1.Pod:
		w.Template = &corev1.PodTemplateSpec{ObjectMeta: object.ObjectMeta, Spec: object.Spec}
		w.Desired = 1
		if !Finished(object) {
			w.Pods = []*corev1.Pod{object}
		}
	}
	if w.Object != nil {
		w.Ref.UID = w.Object.GetUID()
	}
	cluster.Sort(w.Pods)
}
