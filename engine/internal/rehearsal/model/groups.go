package model

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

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
	// references are the ownerReferences of the latest new pod.
	references []metav1.OwnerReference
	// departed holds the nodes of the real pods that went.
	departed []string
	// wasPending counts the pods that had no node before the rehearsal, once counted.
	wasPending int
	counted    bool
	// wasReady counts the real pods that were Ready, once counted, and ready all that are.
	wasReady, ready int
	// wasAiling is set if a real pod was not Ready on a node that is up, once counted.
	wasAiling bool
	// obstacle is what keeps it from getting on, or nil.
	obstacle *Obstacle
	// reason is why its pods find no node, as of the step reasonAt.
	reason, reasonAt string
	// untried is set while the template is new and no pod has been made from it.
	untried bool
	// created and edited are set if a step has done that to it, and displaced if one may
	// evict its new pods again.
	created, edited, displaced bool
}

// count notes how a real pod was doing, unless the group has been counted.
func (g *group) count(w *World, pod *corev1.Pod) {
	saysUnready := func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionFalse
	}
	switch {
	case g.counted:
	case workload.Ready(pod):
		g.wasReady++
	case slices.ContainsFunc(pod.Status.Conditions, saysUnready) && !w.isDown(pod.Spec.NodeName):
		g.wasAiling = true
	}
}

// referencesTo returns the ownerReferences of a new pod, which those of one owner share.
func (g *group) referencesTo(owner metav1.Object, of cluster.Resource) []metav1.OwnerReference {
	if len(g.references) == 0 || g.references[0].UID != owner.GetUID() {
		g.references = []metav1.OwnerReference{*metav1.NewControllerRef(owner, of.GVK())}
	}
	return g.references
}

// groups holds every group that a model has met.
type groups struct {
	world *World
	all   map[cluster.Key]*group
	// inStep holds those that the present step has concerned.
	inStep map[cluster.Key]*group
	// obstructed holds the workloads that have an obstacle.
	obstructed map[cluster.Key]*group
}

func newGroups(w *World) *groups {
	return &groups{world: w, all: map[cluster.Key]*group{}, inStep: map[cluster.Key]*group{}, obstructed: map[cluster.Key]*group{}}
}

func (gs *groups) get(ref cluster.Ref) *group {
	if gs.all[ref.Key()] == nil {
		gs.all[ref.Key()] = &group{}
	}
	g := gs.all[ref.Key()]
	g.ref = ref
	return g
}

// of returns the group of a pod's topmost controller, or of the pod itself.
func (gs *groups) of(ctx context.Context, pod *corev1.Pod) *group {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return gs.get(cluster.Pods.Ref(pod))
	}
	if owner.Kind == cluster.ReplicaSets.Kind && gs.world.load(ctx, cluster.ReplicaSets, pod.Namespace, "which Deployments pods belong to") {
		if set := store.Get[*appsv1.ReplicaSet](gs.world.Store, cluster.ReplicaSets, pod.Namespace, owner.Name); set != nil {
			owner = cmp.Or(metav1.GetControllerOfNoCopy(set), owner)
		}
	}
	ref := cluster.Ref{Resource: cluster.Resource{Kind: owner.Kind, Namespaced: true}, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}
	for _, resource := range cluster.Workloads {
		if owner.Kind == resource.Kind && owner.APIVersion == resource.APIVersion() {
			ref.Resource = resource
		}
	}
	return gs.get(ref)
}

func (gs *groups) concern(g *group) { gs.inStep[g.ref.Key()] = g }

// obstruct notes a workload's obstacle, or with nil that it has none. One that no edit
// has led to, and that has cost no pod, was there before the run.
func (gs *groups) obstruct(g *group, obstacle *Obstacle) {
	if obstacle == nil || !g.edited && g.ready >= g.wasReady {
		g.obstacle = nil
		delete(gs.obstructed, g.ref.Key())
		return
	}
	g.obstacle = obstacle
	gs.obstructed[g.ref.Key()] = g
}

// concerned returns the groups that the step has concerned, in order.
func (gs *groups) concerned() []*group { return inOrder(gs.inStep) }

func (gs *groups) endStep() {
	for _, g := range gs.inStep {
		g.atBegin = nil
	}
	clear(gs.inStep)
}

func inOrder(groups map[cluster.Key]*group) []*group {
	return slices.SortedFunc(maps.Values(groups), func(a, b *group) int { return compareRefs(a.ref, b.ref) })
}

// noteEdit remembers what a workload was before a step created or edited it.
func (gs *groups) noteEdit(c Change) {
	g := gs.get(c.Ref)
	if !concernsControllers(c) {
		return
	}
	gs.concern(g)
	g.edited = true
	if c.Was == nil {
		g.created, g.counted = true, true
		return
	}
	if before := templateOf(c.Was); !workload.SameTemplate(before, templateOf(c.Is)) {
		g.original, g.atBegin, g.untried = cmp.Or(g.original, before), cmp.Or(g.atBegin, before), true
		gs.world.Doubts.startAfresh(c.Ref.UID)
	}
	if before, isSet := c.Was.(*appsv1.StatefulSet); isSet {
		c.Is.(*appsv1.StatefulSet).Status = before.Status
		g.revision = cmp.Or(g.revision, before.Status.UpdateRevision)
	}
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

const revisionLabel = appsv1.ControllerRevisionHashLabelKey

// revisionOf names a template's revision. The original template keeps its own,
// so that pods which never left count as current again after a rollback.
func (g *group) revisionOf(template *corev1.PodTemplateSpec) string {
	if g.revision != "" && (g.original == nil || workload.SameTemplate(g.original, template)) {
		return g.revision
	}
	hash := fnv.New32a()
	fmt.Fprint(hash, template.String())
	return fmt.Sprintf("%s%x", store.ImaginedPrefix, hash.Sum32())
}
