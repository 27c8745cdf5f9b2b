package verdicts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/runbook/runbook/test/lab"
)

// An object is named as the program's results name it: "deployment shop/web".
type object struct{ kind, namespace, name string }

func (o object) String() string {
	return o.kind + " " + strings.TrimPrefix(o.namespace+"/"+o.name, "/")
}

func nodeNamed(name string) object { return object{kind: "node", name: name} }

func objectOf(kind string, meta metav1.Object) object {
	return object{kind, meta.GetNamespace(), meta.GetName()}
}

// A reading is the cluster at one moment. It is all that the oracle knows of it.
type reading struct {
	at        time.Time
	nodes     []corev1.Node
	pods      []corev1.Pod
	workloads []workload
	budgets   []policyv1.PodDisruptionBudget
	facts     facts
}

// A workload is an owner of pods that no other workload owns, or a pod without an owner.
type workload struct {
	object
	selector labels.Selector
	template corev1.PodSpec
	wants    int
	minReady time.Duration
	// behind is set while its controller has not seen its spec.
	behind bool
	// failed is set on a Job that has given up.
	failed bool
}

func (w workload) owns(pod *corev1.Pod) bool {
	return pod.Namespace == w.namespace && w.selector.Matches(labels.Set(pod.Labels))
}

func (r *reading) workload(o object) (workload, bool) {
	i := slices.IndexFunc(r.workloads, func(w workload) bool { return w.object == o })
	if i < 0 {
		return workload{}, false
	}
	return r.workloads[i], true
}

// podsOf returns the workload's pods that have neither ended nor been deleted.
func (r *reading) podsOf(w workload) (pods []*corev1.Pod) {
	for i := range r.pods {
		if pod := &r.pods[i]; w.owns(pod) && live(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// has reports whether that very pod has neither ended nor been deleted.
func (r *reading) has(was *corev1.Pod) bool {
	return slices.ContainsFunc(r.pods, func(pod corev1.Pod) bool { return pod.UID == was.UID && live(&pod) })
}

// available counts from the pods, since a workload's status may be late.
func (r *reading) available(w workload) (count int) {
	for _, pod := range r.podsOf(w) {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && !c.LastTransitionTime.Add(w.minReady).After(r.at)
		}) {
			count++
		}
	}
	return count
}

// alive reports whether the node exists and answers.
func (r *reading) alive(name string) bool {
	return slices.ContainsFunc(r.nodes, func(node corev1.Node) bool {
		return node.Name == name && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	})
}

// daemonNodes returns the live nodes on which a DaemonSet with that template wants a pod.
func (r *reading) daemonNodes(template corev1.PodSpec) (names []string) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: template})
	keepsOff := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !managed(*taint)
	}
	for i := range r.nodes {
		node := &r.nodes[i]
		matches, _ := affinity.Match(node) // the API server has validated the terms
		_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, template.Tolerations, keepsOff, false)
		if matches && !repelled && r.alive(node.Name) {
			names = append(names, node.Name)
		}
	}
	return names
}

// managed reports whether the taint is the node controller's.
func managed(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, "node.kubernetes.io/") }

func live(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func serving(pod *corev1.Pod) bool { return live(pod) && lab.IsReady(pod) }

func unschedulable(pod *corev1.Pod) bool {
	return live(pod) && pod.Spec.NodeName == "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// read lists the pods first, so that they are as close as can be to the verdict that is being judged.
func read(ctx context.Context, client kubernetes.Interface) (*reading, error) {
	core, all := client.CoreV1(), metav1.ListOptions{}
	pods, podErr := core.Pods("").List(ctx, all)
	r := &reading{at: time.Now(), facts: facts{}}
	nodes, nodeErr := core.Nodes().List(ctx, all)
	namespaces, namespaceErr := core.Namespaces().List(ctx, all)
	configMaps, configMapErr := core.ConfigMaps(shop).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"})
	claims, claimErr := core.PersistentVolumeClaims("").List(ctx, all)
	budgets, budgetErr := client.PolicyV1().PodDisruptionBudgets("").List(ctx, all)
	if err := errors.Join(podErr, nodeErr, namespaceErr, configMapErr, claimErr, budgetErr); err != nil {
		return nil, err
	}
	r.pods, r.nodes, r.budgets = pods.Items, nodes.Items, budgets.Items
	for i := range r.nodes {
		r.facts.addNode(&r.nodes[i])
	}
	for i := range namespaces.Items {
		r.facts.addNamespace(&namespaces.Items[i])
	}
	for _, configMap := range configMaps.Items {
		r.facts.addAll(r.facts.addObject("configmap", &configMap), "data", configMap.Data)
	}
	for _, claim := range claims.Items {
		r.facts[fact{objectOf("persistentvolumeclaim", &claim), exists}] = yes
	}
	for _, pod := range r.pods {
		if len(pod.OwnerReferences) == 0 {
			r.workloads = append(r.workloads, workload{object: objectOf("pod", &pod), selector: labels.SelectorFromSet(pod.Labels), template: pod.Spec, wants: 1})
		}
	}
	return r, r.readOwners(ctx, client)
}

func (r *reading) readOwners(ctx context.Context, client kubernetes.Interface) error {
	apps, all := client.AppsV1(), metav1.ListOptions{}
	deployments, deploymentErr := apps.Deployments("").List(ctx, all)
	statefulSets, statefulErr := apps.StatefulSets("").List(ctx, all)
	daemonSets, daemonErr := apps.DaemonSets("").List(ctx, all)
	replicaSets, replicaErr := apps.ReplicaSets("").List(ctx, all)
	controllers, controllerErr := client.CoreV1().ReplicationControllers("").List(ctx, all)
	jobs, jobErr := client.BatchV1().Jobs("").List(ctx, metav1.ListOptions{LabelSelector: "!runbook.dev/run"}) // a run's own are no workloads
	if err := errors.Join(deploymentErr, statefulErr, daemonErr, replicaErr, controllerErr, jobErr); err != nil {
		return err
	}
	for _, d := range deployments.Items {
		r.add(owner{"deployment", &d, d.Spec.Selector.MatchLabels, d.Spec.Template.Spec, d.Spec.Replicas, d.Spec.MinReadySeconds, d.Status.ObservedGeneration})
	}
	for _, s := range statefulSets.Items {
		r.add(owner{"statefulset", &s, s.Spec.Selector.MatchLabels, s.Spec.Template.Spec, s.Spec.Replicas, s.Spec.MinReadySeconds, s.Status.ObservedGeneration})
	}
	for _, d := range daemonSets.Items {
		r.add(owner{"daemonset", &d, d.Spec.Selector.MatchLabels, d.Spec.Template.Spec, nil, d.Spec.MinReadySeconds, d.Status.ObservedGeneration})
	}
	for _, s := range replicaSets.Items {
		if len(s.OwnerReferences) == 0 {
			r.add(owner{"replicaset", &s, s.Spec.Selector.MatchLabels, s.Spec.Template.Spec, s.Spec.Replicas, s.Spec.MinReadySeconds, s.Status.ObservedGeneration})
		}
	}
	for _, c := range controllers.Items {
		r.add(owner{"replicationcontroller", &c, c.Spec.Selector, c.Spec.Template.Spec, c.Spec.Replicas, c.Spec.MinReadySeconds, c.Status.ObservedGeneration})
	}
	for _, job := range jobs.Items {
		r.workloads = append(r.workloads, workload{
			object: objectOf("job", &job), selector: labels.SelectorFromSet(job.Spec.Selector.MatchLabels), template: job.Spec.Template.Spec,
			wants: 1, failed: job.Status.Failed > *job.Spec.BackoffLimit,
		})
	}
	return nil
}

// An owner is what the kinds that keep pods running have in common.
type owner struct {
	kind            string
	meta            metav1.Object
	selector        map[string]string
	template        corev1.PodSpec
	replicas        *int32 // nil for a DaemonSet
	minReadySeconds int32
	observed        int64
}

func (r *reading) add(o owner) {
	w := workload{
		object: r.facts.addObject(o.kind, o.meta), selector: labels.SelectorFromSet(o.selector), template: o.template,
		minReady: time.Duration(o.minReadySeconds) * time.Second, behind: o.observed < o.meta.GetGeneration(),
	}
	r.facts.addTemplate(w.object, o.template)
	if o.replicas == nil {
		w.wants = len(r.daemonNodes(o.template))
	} else {
		w.wants = int(*o.replicas)
		r.facts[fact{w.object, "replicas"}] = strconv.Itoa(w.wants)
	}
	r.workloads = append(r.workloads, w)
}

// String lists where each workload's pods are, and marks those that are not Ready.
func (r *reading) String() string {
	var text strings.Builder
	for _, w := range r.workloads {
		fmt.Fprintf(&text, "  %s, %d of %d available:", w.object, r.available(w), w.wants)
		for _, pod := range r.podsOf(w) {
			fmt.Fprintf(&text, " %s@%s", pod.Name, cmp.Or(pod.Spec.NodeName, "nowhere"))
			if !serving(pod) {
				text.WriteString("(not Ready)")
			}
		}
		text.WriteString("\n")
	}
	return text.String()
}
