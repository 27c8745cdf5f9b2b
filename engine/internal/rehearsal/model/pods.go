package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// Pods takes pods through their lives, from a template to their end.
type Pods struct {
	world *World
	// ailing holds the new pods that do not become Ready, since none with their containers is.
	ailing map[types.UID]bool
}

// draft makes a pod from a template. Where the containers are those of a real
// pod of the group, it takes that pod's, with whatever webhooks have added.
func (p *Pods) draft(ctx context.Context, g *group, template *corev1.PodTemplateSpec, owner metav1.Object, of cluster.Resource) *corev1.Pod {
	uid := p.world.Store.NewUID()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: fmt.Sprint(g.ref.Name, "-new-", p.world.Store.Version()), UID: uid,
		Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: g.referencesTo(owner, of),
	}}
	if of != cluster.ReplicaSets { // other controllers add labels of their own
		pod.Labels = maps.Collect(maps.All(template.Labels))
	}
	if of != cluster.StatefulSets {
		pod.GenerateName = owner.GetName() + "-"
	}
	g.untried = false
	sibling, original := g.sibling, cmp.Or(g.original, template)
	if sibling == nil {
		return pod
	}
	if sibling.Spec.PriorityClassName == pod.Spec.PriorityClassName || pod.Spec.PriorityClassName == "" {
		pod.Spec.Priority, pod.Spec.PreemptionPolicy = sibling.Spec.Priority, sibling.Spec.PreemptionPolicy
	}
	if original == template || apiequality.Semantic.DeepEqual(original.Spec.Containers, template.Spec.Containers) {
		pod.Spec.Containers = withSidecarsOf(sibling.Spec.Containers, pod.Spec.Containers)
		pod.Spec.InitContainers = withSidecarsOf(sibling.Spec.InitContainers, pod.Spec.InitContainers)
		pod.Spec.Overhead = sibling.Spec.Overhead
		if g.wasAiling && g.wasReady == 0 {
			p.ailing[uid] = true
		}
		// What a LimitRange gave the sibling is not what it gives now.
		if len(limitsIn(ctx, p.world, pod.Namespace)) == 0 {
			takeResources(sibling.Spec.Containers, pod.Spec.Containers)
			takeResources(sibling.Spec.InitContainers, pod.Spec.InitContainers)
		}
	}
	return pod
}

// withSidecarsOf returns a copy of a template's containers, with those that only a real pod has.
func withSidecarsOf(real, own []corev1.Container) []corev1.Container {
	containers := slices.Clone(own)
	for _, container := range real {
		if indexOf(own, container.Name) < 0 {
			containers = append(containers, container)
		}
	}
	return containers
}

// takeResources gives the containers that name no resources those that a real pod has got.
func takeResources(real, own []corev1.Container) {
	for _, container := range real {
		if resources := &own[indexOf(own, container.Name)].Resources; resources.Requests == nil && resources.Limits == nil {
			*resources = container.Resources
		}
	}
}

func indexOf(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
}

// launch adds a pod that has been admitted, finds it a node if there is one, and
// returns it as it then is.
func (p *Pods) launch(ctx context.Context, g *group, pod *corev1.Pod) *corev1.Pod {
	w := p.world
	w.Report.Assume("A pod that gets a node becomes Ready, and one that is deleted goes.")
	w.groups.concern(g)
	node := pod.Spec.NodeName
	pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
	w.Store.PutPod(pod)
	switch {
	case node != "":
		return p.bind(pod, node) // it bypasses the scheduler
	case !w.Scheduler.start(ctx):
		w.Doubts.Distrust(ctx, g.ref, unreadable)
		return pod
	}
	return w.Scheduler.place(ctx, g, pod)
}

const unreadable = "the rehearsal could not read the nodes and pods"

// bind starts a pod on a node.
func (p *Pods) bind(pod *corev1.Pod, node string) *corev1.Pod {
	bound := *pod
	bound.Spec.NodeName, bound.Status = node, running
	if p.ailing[pod.UID] {
		bound.Status = ailing
	}
	p.world.Store.PutPod(&bound)
	return &bound
}

var running = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
	{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: corev1.ConditionTrue},
}}

var ailing = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
	{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
	{Type: corev1.PodReady, Status: corev1.ConditionFalse, Message: "it has the containers of the present pods, of which none is Ready"},
}}

// Lose is take for a pod that was read elsewhere. It does nothing if the copy lacks it.
func (p *Pods) Lose(ctx context.Context, pod *corev1.Pod, how End) {
	if !p.world.load(ctx, cluster.Pods, pod.Namespace, "the pods that would be removed") {
		return
	}
	if own := store.Get[*corev1.Pod](p.world.Store, cluster.Pods, pod.Namespace, pod.Name); own != nil {
		p.take(ctx, own, how)
	}
}

// take ends a pod that its controller wants, and has the controller look again.
func (p *Pods) take(ctx context.Context, pod *corev1.Pod, how End) {
	g := p.world.groups.of(ctx, pod)
	p.end(g, pod, how)
	p.world.stir(g)
}

// end removes a pod, and has its group remember it.
func (p *Pods) end(g *group, pod *corev1.Pod, how End) {
	if !store.Imagined(pod.UID) {
		g.sibling = pod
		if pod.Spec.NodeName != "" {
			g.departed = append(g.departed, pod.Spec.NodeName)
		}
		g.count(p.world, pod)
	}
	p.remove(pod, how)
}

func (p *Pods) remove(pod *corev1.Pod, how End) {
	p.world.Store.RemovePod(pod)
	p.world.log = append(p.world.log, Change{Ref: cluster.Pods.Ref(pod), Was: pod, End: how})
}

// commit carries out a step's own write to a pod.
func (p *Pods) commit(ctx context.Context, c Commit, changed Change) error {
	before, _ := changed.Was.(*corev1.Pod)
	after, _ := changed.Is.(*corev1.Pod)
	switch {
	case after == nil:
		p.take(ctx, before, Deleted)
	case before != nil:
		after.Spec.NodeName, after.Status = before.Spec.NodeName, before.Status
		p.world.Store.PutPod(after)
	default:
		if !c.Admitted {
			if err := p.world.Admit(ctx, after); err != nil {
				return err
			}
		}
		g := p.world.groups.of(ctx, after)
		g.created, g.counted = true, true
		p.launch(ctx, g, after)
	}
	return nil
}

// volumes returns the volumes that a pod's claims are bound to.
func (p *Pods) volumes(ctx context.Context, pod *corev1.Pod) (volumes []*corev1.PersistentVolume) {
	for _, claim := range p.claims(ctx, pod) {
		if volume := p.volumeOf(ctx, claim); volume != nil {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

// volumeOf returns the volume that a claim is bound to, or nil.
func (p *Pods) volumeOf(ctx context.Context, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	if claim.Spec.VolumeName == "" || !p.world.load(ctx, cluster.Volumes, "", "pods' volumes") {
		return nil
	}
	return store.Get[*corev1.PersistentVolume](p.world.Store, cluster.Volumes, "", claim.Spec.VolumeName)
}

// claims returns those of a pod's claims that exist.
func (p *Pods) claims(ctx context.Context, pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil || !p.world.loadAround(ctx, cluster.Claims, pod.Namespace, "pods' volume claims") {
			continue
		}
		if claim := store.Get[*corev1.PersistentVolumeClaim](p.world.Store, cluster.Claims, pod.Namespace, v.PersistentVolumeClaim.ClaimName); claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims
}
