package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// admission is what the model has found out about the cluster's admission plugins.
type admission struct {
	// tolerationsOn says whether PodTolerationRestriction is on; nil until asked.
	tolerationsOn *bool
	// clusterSelector is OpenShift's default node selector; nil until read.
	clusterSelector *placement.Labels
}

// draft makes a pod from a template. Where the containers are those of a real
// pod of the group, it takes that pod's, with whatever webhooks have added.
func (c *Cluster) draft(g *group, template *corev1.PodTemplateSpec, owner metav1.Object, of cluster.Resource) *corev1.Pod {
	uid := c.newUID()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: fmt.Sprint(g.ref.Name, "-new-", c.version), UID: uid, Labels: maps.Collect(maps.All(template.Labels)),
		Annotations: template.Annotations, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, of.GVK())},
	}}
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
		pod.Spec.Containers = withResourcesOf(sibling.Spec.Containers, pod.Spec.Containers)
		pod.Spec.InitContainers, pod.Spec.Overhead = withResourcesOf(sibling.Spec.InitContainers, pod.Spec.InitContainers), sibling.Spec.Overhead
	}
	return pod
}

// withResourcesOf adds to a template's containers the requests and the sidecars
// that a real pod has got.
func withResourcesOf(real, own []corev1.Container) []corev1.Container {
	containers := slices.Clone(own)
	for _, container := range real {
		i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == container.Name })
		if i < 0 {
			containers = append(containers, container)
		} else if containers[i].Resources.Requests == nil && containers[i].Resources.Limits == nil {
			containers[i].Resources = container.Resources
		}
	}
	return containers
}

// Admit implements cluster.Reader.
func (c *Cluster) Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	pod = pod.DeepCopy()
	// With the plugin known to be off, or the pod refused, waiting will not help.
	err := c.admit(ctx, pod)
	c.doomed[cluster.ProbeUID] = err != nil || c.tolerationsOn != nil && !*c.tolerationsOn
	if err != nil {
		return nil, apierrors.NewForbidden(cluster.Pods.GVR().GroupResource(), pod.Name, err)
	}
	return pod, nil
}

// admit adds the namespace's and the cluster's defaults to a pod, and fails
// where admission would. It replaces the pod's maps and lists, which it may share.
func (c *Cluster) admit(ctx context.Context, pod *corev1.Pod) error {
	var annotations map[string]string
	if c.tolerate(c.load(ctx, cluster.Namespaces, ""), "the defaults that namespaces give their pods") {
		if namespace := get[*corev1.Namespace](&c.store, cluster.Namespaces, "", pod.Namespace); namespace != nil {
			annotations = namespace.Annotations
		}
	}
	if err := c.admitSelector(ctx, pod, annotations); err != nil {
		return err
	}
	if err := c.admitTolerations(ctx, pod, annotations); err != nil {
		return err
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !schedule.Tolerates(pod.Spec.Tolerations, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute}) {
			pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
	c.admitRequests(ctx, pod)
	return nil
}

func (c *Cluster) admitSelector(ctx context.Context, pod *corev1.Pod, annotations map[string]string) error {
	key := placement.SelectorAnnotation(annotations)
	text, own := annotations[key]
	var selector placement.Labels
	if err := selector.Parse(text); err != nil {
		return fmt.Errorf("the annotation %s of namespace %s is not a node selector: %w", key, pod.Namespace, err)
	}
	if _, hasOpenShift := annotations[placement.OpenShiftSelector]; !hasOpenShift && !own {
		selector, key = c.defaultSelector(ctx), "the cluster's default"
	} else if key == placement.KubernetesSelector && len(selector) > 0 {
		c.assume("The PodNodeSelector admission plugin is on.")
	}
	if len(selector) == 0 {
		return nil
	}
	for _, label := range slices.Sorted(maps.Keys(selector)) {
		if value, has := pod.Spec.NodeSelector[label]; has && value != selector[label] {
			return fmt.Errorf("its nodeSelector %s=%s conflicts with %s=%s in the node selector of namespace %s (%s)", label, value, label, selector[label], pod.Namespace, key)
		}
	}
	pod.Spec.NodeSelector = maps.Collect(maps.All(pod.Spec.NodeSelector))
	maps.Copy(pod.Spec.NodeSelector, selector)
	return nil
}

func (c *Cluster) defaultSelector(ctx context.Context) placement.Labels {
	if c.clusterSelector == nil {
		c.clusterSelector = &placement.Labels{}
		for _, scheduler := range c.custom(ctx, schedulers, "OpenShift's default node selector") {
			if text, _ := change.Keys("spec", "defaultNodeSelector").Get(scheduler.Object).(string); scheduler.GetName() == "cluster" {
				_ = c.clusterSelector.Parse(text) // OpenShift has checked it
			}
		}
	}
	return *c.clusterSelector
}

// custom returns the objects of a resource that not every cluster has.
func (c *Cluster) custom(ctx context.Context, named cluster.Resource, without string) []*cluster.Object {
	resource, err := c.source.Resolve(ctx, named.Name())
	if !c.tolerate(err, without) {
		return nil
	}
	objects, err := raw{c}.Objects(ctx, cluster.Query{Resource: resource})
	c.tolerate(err, without)
	return objects
}

func (c *Cluster) admitTolerations(ctx context.Context, pod *corev1.Pod, annotations map[string]string) error {
	if annotations[placement.DefaultTolerations]+annotations[placement.TolerationsWhitelist] == "" || !c.restrictsTolerations(ctx, pod.Namespace) {
		return nil
	}
	defaults, err := placement.TolerationsIn(annotations, placement.DefaultTolerations)
	if err != nil {
		return fmt.Errorf("namespace %s: %w", pod.Namespace, err)
	}
	for _, t := range defaults {
		pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), corev1.Toleration(t))
	}
	allowed, err := placement.TolerationsIn(annotations, placement.TolerationsWhitelist)
	if err != nil || len(allowed) == 0 {
		return err
	}
	for _, t := range pod.Spec.Tolerations {
		covers := func(a placement.Toleration) bool {
			narrower := t.Operator != corev1.TolerationOpExists || a.Operator == corev1.TolerationOpExists
			return narrower && schedule.Tolerates([]corev1.Toleration{corev1.Toleration(a)}, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
		if !slices.ContainsFunc(allowed, covers) {
			return fmt.Errorf("its toleration of %q is not in the annotation %s of namespace %s", t.Key, placement.TolerationsWhitelist, pod.Namespace)
		}
	}
	return nil
}

// restrictsTolerations asks the server. The plugin gives itself away by having
// every pod with requests tolerate memory pressure.
func (c *Cluster) restrictsTolerations(ctx context.Context, namespace string) bool {
	if c.tolerationsOn != nil {
		return *c.tolerationsOn
	}
	c.tolerationsOn = new(true)
	for _, namespace := range []string{namespace, metav1.NamespaceDefault} {
		if c.server == nil {
			break
		}
		if pod, err := c.server.Admit(ctx, cluster.Probe(namespace)); err == nil {
			*c.tolerationsOn = slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == corev1.TaintNodeMemoryPressure })
			return *c.tolerationsOn
		}
	}
	c.assume("The PodTolerationRestriction admission plugin is on.")
	return true
}

// admitRequests gives containers their LimitRange's default requests.
func (c *Cluster) admitRequests(ctx context.Context, pod *corev1.Pod) {
	if c.load(ctx, cluster.LimitRanges, "") != nil {
		return // a real sibling has had them already
	}
	for _, object := range c.table(cluster.LimitRanges).byNamespace[pod.Namespace] {
		for _, limit := range cmp.Or(asLimitRange(object), &corev1.LimitRange{}).Spec.Limits {
			if limit.Type != corev1.LimitTypeContainer {
				continue
			}
			pod.Spec.Containers = slices.Clone(pod.Spec.Containers)
			for i, container := range pod.Spec.Containers {
				requests := maps.Collect(maps.All(limit.DefaultRequest))
				maps.Copy(requests, container.Resources.Limits)
				maps.Copy(requests, container.Resources.Requests)
				pod.Spec.Containers[i].Resources.Requests = requests
			}
		}
	}
}

func asLimitRange(object metav1.Object) *corev1.LimitRange {
	limits, _ := object.(*corev1.LimitRange)
	return limits
}
