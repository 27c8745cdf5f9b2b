package model

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// limitRanges gives containers their LimitRange's defaults, and holds pods to its bounds.
func limitRanges() Model {
	return Model{Reads: []cluster.Resource{cluster.LimitRanges}, Admit: admitLimits, Vet: vetLimits}
}

func limitsIn(ctx context.Context, w *World, namespace string) []*corev1.LimitRange {
	_ = w.Store.Load(ctx, cluster.LimitRanges, "") // without them, a real sibling has had them already
	ranges := slices.Collect(store.In[*corev1.LimitRange](w.Store, cluster.LimitRanges, namespace))
	cluster.Sort(ranges)
	return ranges
}

func admitLimits(ctx context.Context, w *World, pod *corev1.Pod) error {
	for _, limits := range limitsIn(ctx, w, pod.Namespace) {
		for _, limit := range limits.Spec.Limits {
			if limit.Type == corev1.LimitTypeContainer {
				pod.Spec.Containers = withDefaults(pod.Spec.Containers, limit)
				pod.Spec.InitContainers = withDefaults(pod.Spec.InitContainers, limit)
			}
		}
	}
	return nil
}

// withDefaults fills resources in. A container's own limit is its default request.
func withDefaults(containers []corev1.Container, limit corev1.LimitRangeItem) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		own := &containers[i].Resources
		own.Requests = overlaid(limit.DefaultRequest, own.Limits, own.Requests)
		own.Limits = overlaid(limit.Default, own.Limits)
	}
	return containers
}

// overlaid merges lists, of which the later wins.
func overlaid(lists ...corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	for _, list := range lists {
		maps.Copy(merged, list)
	}
	return merged
}

// resourcesOf returns what a whole pod requests, and is limited to.
func resourcesOf(pod *corev1.Pod) corev1.ResourceRequirements {
	defaulted := *pod
	defaulted.Spec.Containers = withDefaults(pod.Spec.Containers, corev1.LimitRangeItem{})
	defaulted.Spec.InitContainers = withDefaults(pod.Spec.InitContainers, corev1.LimitRangeItem{})
	return corev1.ResourceRequirements{
		Requests: resourcehelper.PodRequests(&defaulted, resourcehelper.PodResourcesOptions{}),
		Limits:   resourcehelper.PodLimits(&defaulted, resourcehelper.PodResourcesOptions{}),
	}
}

func vetLimits(ctx context.Context, w *World, pod *corev1.Pod) *Obstacle {
	for _, limits := range limitsIn(ctx, w, pod.Namespace) {
		for _, limit := range limits.Spec.Limits {
			if breach := podBreach(pod, limit); breach != "" {
				return refusal(fmt.Sprintf("under %s, %s", cluster.LimitRanges.Ref(limits), breach), "change its resources, or the LimitRange first")
			}
		}
	}
	return nil
}

func podBreach(pod *corev1.Pod, limit corev1.LimitRangeItem) string {
	if limit.Type == corev1.LimitTypePod {
		return breach("the pod", resourcesOf(pod), limit)
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if found := breach("container "+c.Name, c.Resources, limit); found != "" && limit.Type == corev1.LimitTypeContainer {
			return found
		}
	}
	return ""
}

// breach says which of the bounds some resources are beyond, or "".
func breach(who string, has corev1.ResourceRequirements, bounds corev1.LimitRangeItem) string {
	for _, name := range slices.Sorted(maps.Keys(overlaid(bounds.Min, bounds.Max, bounds.MaxLimitRequestRatio, bounds.Default))) {
		request := has.Requests[name]
		limit, limited := has.Limits[name]
		least := bounds.Min[name]
		most, capped := bounds.Max[name]
		ratio, tied := bounds.MaxLimitRequestRatio[name]
		switch {
		case request.Cmp(least) < 0:
			return fmt.Sprintf("%s requests %s of %s, and the minimum is %s", who, &request, name, &least)
		case (capped || tied) && !limited:
			return fmt.Sprintf("%s must have a limit of %s", who, name)
		case capped && limit.Cmp(most) > 0:
			return fmt.Sprintf("%s is limited to %s of %s, and the maximum is %s", who, &limit, name, &most)
		case limited && request.Cmp(limit) > 0:
			return fmt.Sprintf("%s requests %s of %s, which is above its default limit of %s", who, &request, name, &limit)
		case tied && limit.AsApproximateFloat64() > ratio.AsApproximateFloat64()*request.AsApproximateFloat64()*(1+1e-9):
			return fmt.Sprintf("%s has a limit of %s that is more than %s times its request", who, name, &ratio)
		}
	}
	return ""
}
