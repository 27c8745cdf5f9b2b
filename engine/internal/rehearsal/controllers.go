package rehearsal

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// controllers is the state of the models of the workload controllers.
type controllers struct {
	groups map[cluster.Key]*group
	// dirty holds the groups that their controller has yet to look at, and
	// stirred all that the step has concerned.
	dirty, stirred map[cluster.Key]*group
	// nodesBefore holds changed nodes as the controllers last saw them, and
	// nodesAtBegin as they were when the step began.
	nodesBefore, nodesAtBegin map[string]*corev1.Node
	// orphans are evicted pods that some controller which is not modelled replaces.
	orphans  []*corev1.Pod
	settling bool
}

func newControllers() controllers {
	return controllers{
		groups: map[cluster.Key]*group{}, dirty: map[cluster.Key]*group{}, stirred: map[cluster.Key]*group{},
		nodesBefore: map[string]*corev1.Node{}, nodesAtBegin: map[string]*corev1.Node{},
	}
}

// A group is the pods of one controller, or one pod without any, over the whole
// rehearsal.
type group struct {
	ref cluster.Ref
	// original is the template before the rehearsal changed it, and atBegin the
	// one before this step did; nil if unchanged.
	original, atBegin *corev1.PodTemplateSpec
	// revision is the name of the original template's revision.
	revision string
	// sibling is a real pod, which shows what admission adds to the template.
	sibling *corev1.Pod
	// departed holds the nodes of the real pods that went.
	departed []string
	// wasPending counts the pods that had no node before the rehearsal.
	wasPending int
	counted    bool
	// refusal is why admission refuses its pods, or "".
	refusal string
	// reason is why its pods find no node, as of the step reasonAt.
	reason, reasonAt string
	// untried is set while the template is new and no pod has been made from it.
	untried bool
	// created is set if the rehearsal made it, and displaced if it may evict its new pods again.
	created, displaced bool
}

func (c *Cluster) group(ref cluster.Ref) *group {
	if c.groups[ref.Key()] == nil {
		c.groups[ref.Key()] = &group{}
	}
	g := c.groups[ref.Key()]
	g.ref = ref
	return g
}

// stir has a workload's controller look at it.
func (c *Cluster) stir(g *group) {
	if c.stirred[g.ref.Key()] = g; g.ref.IsWorkload() {
		c.dirty[g.ref.Key()] = g
	}
}

func inOrder(groups map[cluster.Key]*group) []*group {
	return slices.SortedFunc(maps.Values(groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.ref.Namespace, b.ref.Namespace), cmp.Compare(a.ref.Name, b.ref.Name), cmp.Compare(a.ref.Kind, b.ref.Kind))
	})
}

// groupOf returns the group of a pod's topmost controller, or of the pod itself.
func (c *Cluster) groupOf(ctx context.Context, pod *corev1.Pod) *group {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return c.group(cluster.Pods.Ref(pod))
	}
	if owner.Kind == cluster.ReplicaSets.Kind && c.tolerate(c.load(ctx, cluster.ReplicaSets, pod.Namespace), "which Deployments pods belong to") {
		if set := get[*appsv1.ReplicaSet](&c.store, cluster.ReplicaSets, pod.Namespace, owner.Name); set != nil {
			owner = cmp.Or(metav1.GetControllerOfNoCopy(set), owner)
		}
	}
	ref := cluster.Ref{Resource: cluster.Resource{Kind: owner.Kind, Namespaced: true}, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}
	for _, resource := range cluster.Workloads {
		if owner.Kind == resource.Kind && owner.APIVersion == resource.APIVersion() {
			ref.Resource = resource
		}
	}
	return c.group(ref)
}

func templateOf(object metav1.Object) *corev1.PodTemplateSpec {
	switch object := object.(type) {
	case *appsv1.Deployment:
		return &object.Spec.Template
	case *appsv1.StatefulSet:
		return &object.Spec.Template
	case *appsv1.DaemonSet:
		return &object.Spec.Template
	}
	return nil
}

// changed stores a typed object that a step has written, and queues what follows.
func (c *Cluster) changed(ctx context.Context, ref cluster.Ref, was, is metav1.Object, admitted bool) error {
	n := name{Namespace: ref.Namespace, Name: ref.Name}
	switch {
	case ref.Resource == cluster.Pods:
		return c.podChanged(ctx, was, is, admitted)
	case ref.Resource == cluster.Nodes:
		c.nodeChanged(n, was, is)
		return nil
	case ref.IsWorkload():
		c.workloadChanged(ctx, ref, was, is)
	case ref.Resource == cluster.Namespaces && is == nil && c.load(ctx, cluster.Pods, ref.Name) == nil:
		for _, pod := range c.table(cluster.Pods).byNamespace[ref.Name] {
			if pod != nil {
				c.setPod(pod.(*corev1.Pod), nil)
			}
		}
	}
	c.put(ref.Resource, n, is)
	clear(c.budgets)
	c.tell(is)
	return nil
}

func (c *Cluster) nodeChanged(n name, was, is metav1.Object) {
	before, _ := was.(*corev1.Node)
	after, _ := is.(*corev1.Node)
	if before != nil && after != nil {
		after.Status = before.Status
	}
	if c.put(cluster.Nodes, n, is); after == nil && c.scheduler != nil {
		c.scheduler.RemoveNode(n.Name)
	}
	c.tell(is)
	if before != nil && after != nil && maps.Equal(before.Labels, after.Labels) && reflect.DeepEqual(before.Spec, after.Spec) {
		return
	}
	clear(c.eligible)
	for _, earlier := range []map[string]*corev1.Node{c.nodesBefore, c.nodesAtBegin} {
		if _, noted := earlier[n.Name]; !noted {
			earlier[n.Name] = before
		}
	}
}

func (c *Cluster) workloadChanged(ctx context.Context, ref cluster.Ref, was, is metav1.Object) {
	g := c.group(ref)
	if is == nil {
		if found, err := workload.Survey(ctx, raw{c}, []cluster.Ref{ref}); c.tolerate(err, "which pods go with a deleted workload") {
			for _, pod := range found[0].Pods {
				c.retire(g, pod)
			}
		}
		c.stirred[ref.Key()] = g
		return
	}
	if was == nil {
		g.created, g.counted = true, true
	} else if was.GetGeneration() == is.GetGeneration() {
		return
	} else if before := templateOf(was); !workload.SameTemplate(before, templateOf(is)) {
		g.original, g.atBegin, g.untried = cmp.Or(g.original, before), cmp.Or(g.atBegin, before), true
		if c.doubtful[ref.UID] == c.awaited[ref.UID] {
			delete(c.doubtful, ref.UID)
		}
	}
	if before, isSet := was.(*appsv1.StatefulSet); isSet {
		is.(*appsv1.StatefulSet).Status, g.revision = before.Status, cmp.Or(g.revision, before.Status.UpdateRevision)
	}
	c.stir(g)
}

func (c *Cluster) podChanged(ctx context.Context, was, is metav1.Object, admitted bool) error {
	before, _ := was.(*corev1.Pod)
	after, _ := is.(*corev1.Pod)
	switch {
	case after == nil:
		c.dismiss(ctx, before)
	case before != nil:
		after.Spec.NodeName, after.Status = before.Spec.NodeName, before.Status
		c.setPod(before, after)
	default:
		if !admitted {
			if err := c.admit(ctx, after); err != nil {
				return err
			}
		}
		g := c.groupOf(ctx, after)
		g.created, g.counted = true, true
		c.launch(ctx, g, after)
	}
	return nil
}

// settle runs the controllers until they have nothing left to do.
func (c *Cluster) settle(ctx context.Context) {
	if c.settling {
		return
	}
	c.settling = true
	defer func() { c.settling = false }()
	for len(c.nodesBefore)+len(c.dirty)+len(c.orphans) > 0 || c.freed {
		if len(c.nodesBefore) > 0 {
			c.followNodes(ctx)
		}
		// Those that have waited longest come first, as in the scheduler's queue.
		c.retryPending(ctx)
		orphans := c.orphans
		c.orphans = nil
		for _, pod := range orphans {
			c.clone(ctx, pod)
		}
		c.reconcileDirty(ctx)
	}
}

func (c *Cluster) reconcileDirty(ctx context.Context) {
	groups := inOrder(c.dirty)
	if clear(c.dirty); len(groups) == 0 {
		return
	}
	refs := make([]cluster.Ref, len(groups))
	for i, g := range groups {
		refs[i] = g.ref
	}
	able := c.startScheduler(ctx)
	workloads, err := workload.Survey(ctx, raw{c}, refs)
	if !c.tolerate(err, "what becomes of workloads' pods") || !able {
		for _, ref := range refs {
			c.distrust(ctx, ref, "the rehearsal could not read the nodes and pods")
		}
		return
	}
	// DaemonSets first: their pods have no other node to go to.
	for _, daemons := range []bool{true, false} {
		for i, w := range workloads {
			if w.Object != nil && daemons == (w.Ref.Resource == cluster.DaemonSets) {
				c.reconcile(ctx, groups[i], w)
			}
		}
	}
}

func (c *Cluster) reconcile(ctx context.Context, g *group, w *workload.Workload) {
	for _, pod := range w.Pods {
		if !Imagined(pod.UID) {
			if g.sibling = cmp.Or(g.sibling, pod); pod.Spec.NodeName == "" && !g.counted {
				g.wasPending++
			}
		}
	}
	g.counted, g.refusal, g.ref.UID = true, "", w.Ref.UID
	run := &reconciler{Cluster: c, ctx: ctx, group: g, pods: slices.Clone(w.Pods), desired: w.Desired}
	var status map[string]any
	var seen metav1.Object
	switch object := w.Object.(type) {
	case *appsv1.Deployment:
		seen, status = run.deployment(object, w)
	case *appsv1.StatefulSet:
		seen, status = run.statefulSet(object)
	case *appsv1.DaemonSet:
		seen, status = run.daemonSet(object)
	}
	status["observedGeneration"] = seen.GetGeneration()
	c.put(g.ref.Resource, nameOf(seen), seen)
	c.record(g.ref).status = status
	c.version++
}

// nudge has the controllers look at workloads that are waited for, which they
// may have been working on before the rehearsal began. It reports whether there
// were any that they had not.
func (c *Cluster) nudge(ctx context.Context, on []types.UID) bool {
	waited := map[types.UID]bool{}
	for _, uid := range on {
		waited[uid] = true
	}
	for _, resource := range cluster.Workloads {
		for _, objects := range c.table(resource).byNamespace {
			for _, object := range objects {
				if object != nil && waited[object.GetUID()] && c.doubtful[object.GetUID()] == "" {
					if g := c.group(resource.Ref(object)); !g.counted {
						c.stir(g)
					}
				}
			}
		}
	}
	nudged := len(c.dirty) > 0
	c.settle(ctx)
	return nudged
}
