package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Owned returns the workloads that an object owns at any depth; for a Namespace,
// those in it. An object that has no namespace is looked for in the given one,
// or everywhere.
func Owned(ctx context.Context, s cluster.Source, owner cluster.Ref, namespace string) ([]cluster.Ref, error) {
	switch {
	case owner.Resource == cluster.Namespaces:
		namespace = owner.Name
	case owner.Namespaced:
		namespace = owner.Namespace
	}
	search := ancestry{source: s, owner: owner, verdicts: map[types.UID]bool{owner.UID: true}}
	var owned []cluster.Ref
	for _, resource := range cluster.Workloads {
		objects, err := s.Typed(ctx, cluster.Query{Resource: resource, Namespace: namespace})
		if errors.Is(err, cluster.ErrUnknowable) {
			continue // a snapshot without any of this kind
		}
		for _, object := range objects {
			descends := owner.Resource == cluster.Namespaces
			if !descends && err == nil {
				descends, err = search.descends(ctx, object)
			}
			if descends {
				owned = append(owned, resource.Ref(object))
			}
		}
		if err != nil {
			return nil, fmt.Errorf("finding the workloads of %s: %w", owner, err)
		}
	}
	return owned, nil
}

// An ancestry follows ownerReferences upwards, to each owner once.
type ancestry struct {
	source   cluster.Source
	owner    cluster.Ref
	verdicts map[types.UID]bool
}

func (a ancestry) descends(ctx context.Context, object metav1.Object) (bool, error) {
	for _, parent := range object.GetOwnerReferences() {
		if _, visited := a.verdicts[parent.UID]; !visited {
			a.verdicts[parent.UID] = false // which also ends a cycle
			found, err := a.get(ctx, parent, object.GetNamespace())
			if found != nil {
				a.verdicts[parent.UID], err = a.descends(ctx, found)
			}
			if err != nil {
				return false, err
			}
		}
		if a.verdicts[parent.UID] {
			return true, nil
		}
	}
	return false, nil
}

func (a ancestry) get(ctx context.Context, parent metav1.OwnerReference, namespace string) (*cluster.Object, error) {
	resource, err := a.source.Resolve(ctx, cluster.KindName(parent.APIVersion, parent.Kind))
	if _, notServed := errors.AsType[*cluster.NotServedError](err); notServed {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if !resource.Namespaced {
		namespace = ""
	}
	found, err := cluster.Get(ctx, a.source, cluster.Ref{Resource: resource, Namespace: namespace, Name: parent.Name})
	if errors.Is(err, cluster.ErrUnknowable) {
		return nil, nil
	}
	return found, err
}

// Of returns, by the pod's UID, the controller that replaces each pod that has one. A Job
// is none, since its pods are meant to end.
func Of(ctx context.Context, s cluster.Source, pods []*corev1.Pod) (map[types.UID]cluster.Ref, error) {
	controllers := map[types.UID]cluster.Ref{}
	deployments, err := deploymentsOf(ctx, s, pods)
	if err != nil {
		return nil, err
	}
	resources := map[string]cluster.Resource{}
	for _, known := range append(slices.Clone(cluster.Workloads), cluster.ReplicaSets) {
		resources[cluster.KindName(known.APIVersion(), known.Kind)] = known
	}
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		owner = cmp.Or(deployments[owner.UID], owner)
		kind := cluster.KindName(owner.APIVersion, owner.Kind)
		if _, asked := resources[kind]; !asked {
			resources[kind], _ = s.Resolve(ctx, kind) // what is not served replaces nothing
		}
		if resource := resources[kind]; resource.Namespaced && resource.Group != batchv1.GroupName {
			controllers[pod.UID] = cluster.Ref{Resource: resource, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}
		}
	}
	return controllers, nil
}

// Among is Of for the pods that the baselines' Deployments had. It also returns the others.
func Among(baselines []Baseline, pods []*corev1.Pod) (controllers map[types.UID]cluster.Ref, others []*corev1.Pod) {
	wanted := map[types.UID]bool{}
	for _, pod := range pods {
		wanted[pod.UID] = true
	}
	controllers = map[types.UID]cluster.Ref{}
	for _, b := range baselines {
		for _, pod := range b.Pods {
			if wanted[pod.UID] && b.Workload.Resource == cluster.Deployments {
				controllers[pod.UID], wanted[pod.UID] = b.Workload, false
			}
		}
	}
	return controllers, slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !wanted[pod.UID] })
}

// deploymentsOf returns, by its UID, the Deployment of each of the pods' ReplicaSets that has one.
func deploymentsOf(ctx context.Context, s cluster.Source, pods []*corev1.Pod) (map[types.UID]*metav1.OwnerReference, error) {
	ctx = cluster.Together(ctx, func() (queries []cluster.Query) {
		for _, pod := range pods {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == cluster.ReplicaSets.Kind {
				queries = append(queries, cluster.Query{Resource: cluster.ReplicaSets, Namespace: pod.Namespace})
			}
		}
		return queries
	})
	deployments, listed := map[types.UID]*metav1.OwnerReference{}, map[string]*index{}
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil || owner.Kind != cluster.ReplicaSets.Kind {
			continue
		}
		if listed[pod.Namespace] == nil {
			sets, err := s.Typed(ctx, cluster.Query{Resource: cluster.ReplicaSets, Namespace: pod.Namespace})
			if err != nil && !errors.Is(err, cluster.ErrUnknowable) {
				return nil, err
			}
			listed[pod.Namespace] = &index{all: sets}
		}
		set := listed[pod.Namespace].named(owner.Name)
		if set == nil {
			continue
		}
		if parent := metav1.GetControllerOfNoCopy(set); parent != nil && parent.Kind == cluster.Deployments.Kind {
			deployments[set.GetUID()] = parent
		}
	}
	return deployments, nil
}

// Behind returns the workloads of the pods, once each.
func Behind(ctx context.Context, s cluster.Source, pods []*corev1.Pod) ([]cluster.Ref, error) {
	owners, err := Of(ctx, s, pods)
	var refs []cluster.Ref
	seen := map[cluster.Ref]bool{}
	for _, pod := range pods {
		if ref, has := owners[pod.UID]; has && !seen[ref] {
			refs, seen[ref] = append(refs, ref), true
		}
	}
	return refs, err
}
