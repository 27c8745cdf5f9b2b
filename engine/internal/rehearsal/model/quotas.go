package model

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// quotas refuses the pods for which a ResourceQuota has no room.
func quotas() Model {
	return Model{Reads: []cluster.Resource{cluster.Quotas}, Vet: (&quotaPlugin{}).vet}
}

type quotaPlugin struct {
	// used holds, by namespace, what pods take of each quota that has been asked about. An
	// edited quota is another pointer, and so is counted anew.
	used map[string]map[*corev1.ResourceQuota]corev1.ResourceList
}

func (p *quotaPlugin) vet(ctx context.Context, w *World, pod *corev1.Pod) *Obstacle {
	w.loadAround(ctx, cluster.Quotas, pod.Namespace, "resource quotas")
	all := slices.Collect(store.In[*corev1.ResourceQuota](w.Store, cluster.Quotas, pod.Namespace))
	cluster.Sort(all)
	for _, quota := range all {
		ref, asked := cluster.Quotas.Ref(quota), charge(pod, quota)
		if len(asked) == 0 || !w.load(ctx, cluster.Pods, pod.Namespace, "resource quotas") {
			continue
		}
		if name := unstated(pod, quota); name != "" {
			return refusal(fmt.Sprintf("%s demands that every container state %s", ref, name), "give its containers resources, or the namespace a LimitRange")
		}
		used := p.usage(w, quota)
		for _, name := range slices.Sorted(maps.Keys(asked)) {
			hard, taken, more := quota.Spec.Hard[name], used[name], asked[name]
			total := taken.DeepCopy()
			total.Add(more)
			if !more.IsZero() && total.Cmp(hard) > 0 {
				why := fmt.Sprintf("%s allows %s of %s, of which %s would be in use, and a pod needs %s", ref, &hard, name, &taken, &more)
				return refusal(why, "raise the quota first, or let a rollout do without a surge, with maxUnavailable: 1")
			}
		}
	}
	return nil
}

func (p *quotaPlugin) usage(w *World, quota *corev1.ResourceQuota) corev1.ResourceList {
	if p.used == nil {
		p.used = map[string]map[*corev1.ResourceQuota]corev1.ResourceList{}
		w.Store.Watch(p.follow)
	}
	if p.used[quota.Namespace] == nil {
		p.used[quota.Namespace] = map[*corev1.ResourceQuota]corev1.ResourceList{}
	}
	counted := p.used[quota.Namespace]
	if counted[quota] == nil {
		counted[quota] = corev1.ResourceList{}
		for pod := range store.In[*corev1.Pod](w.Store, cluster.Pods, quota.Namespace) {
			book(counted[quota], charge(pod, quota), (*resource.Quantity).Add)
		}
	}
	return counted[quota]
}

// follow keeps the sums up with the copy.
func (p *quotaPlugin) follow(was, is metav1.Object) {
	if pod, isPod := was.(*corev1.Pod); isPod {
		for quota, used := range p.used[pod.Namespace] {
			book(used, charge(pod, quota), (*resource.Quantity).Sub)
		}
	}
	if pod, isPod := is.(*corev1.Pod); isPod {
		for quota, used := range p.used[pod.Namespace] {
			book(used, charge(pod, quota), (*resource.Quantity).Add)
		}
	}
}

func book(sums, amounts corev1.ResourceList, operation func(*resource.Quantity, resource.Quantity)) {
	for name, amount := range amounts {
		sum := sums[name]
		operation(&sum, amount)
		sums[name] = sum
	}
}

// charge returns what a pod takes of each amount that a quota limits.
func charge(pod *corev1.Pod, quota *corev1.ResourceQuota) corev1.ResourceList {
	if !inScope(pod, quota) {
		return nil
	}
	one := *resource.NewQuantity(1, resource.DecimalSI)
	takes := corev1.ResourceList{"count/pods": one}
	if !workload.Finished(pod) {
		takes[corev1.ResourcePods] = one
		whole := resourcesOf(pod)
		for name, amount := range whole.Requests {
			takes[name], takes["requests."+name] = amount, amount
		}
		for name, amount := range whole.Limits {
			takes["limits."+name] = amount
		}
	}
	charged := corev1.ResourceList{}
	for name := range quota.Spec.Hard {
		charged[name] = takes[name]
	}
	return charged
}

// unstated returns an amount of CPU or memory that the quota limits and a container leaves open.
func unstated(pod *corev1.Pod, quota *corev1.ResourceQuota) corev1.ResourceName {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return ""
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			_, limited := c.Resources.Limits[name]
			_, requested := c.Resources.Requests[name]
			_, countsLimits := quota.Spec.Hard["limits."+name]
			_, countsRequests := quota.Spec.Hard["requests."+name]
			_, countsPlain := quota.Spec.Hard[name]
			switch {
			case limited:
			case countsLimits:
				return "limits." + name
			case !requested && (countsRequests || countsPlain):
				return "requests." + name
			}
		}
	}
	return ""
}

func inScope(pod *corev1.Pod, quota *corev1.ResourceQuota) bool {
	required := slices.Clone(ptr.Deref(quota.Spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions)
	for _, scope := range quota.Spec.Scopes {
		required = append(required, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	return !slices.ContainsFunc(required, func(r corev1.ScopedResourceSelectorRequirement) bool { return !meetsScope(pod, r) })
}

func meetsScope(pod *corev1.Pod, r corev1.ScopedResourceSelectorRequirement) bool {
	switch r.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return bestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !bestEffort(pod)
	case corev1.ResourceQuotaScopePriorityClass:
		return meetsPriority(pod.Spec.PriorityClassName, r)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return looksAcrossNamespaces(ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}))
	}
	return false
}

func bestEffort(pod *corev1.Pod) bool {
	requests := resourcesOf(pod).Requests
	return requests.Cpu().IsZero() && requests.Memory().IsZero()
}

func meetsPriority(class string, r corev1.ScopedResourceSelectorRequirement) bool {
	switch r.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(r.Values, class)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(r.Values, class)
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	}
	return class != ""
}

func looksAcrossNamespaces(affinity corev1.Affinity) bool {
	with := ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{})
	apart := ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	terms := slices.Concat(with.RequiredDuringSchedulingIgnoredDuringExecution, apart.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, weighted := range slices.Concat(with.PreferredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution) {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil })
}
