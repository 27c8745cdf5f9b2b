package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var budgets = policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")

// An operand is a Deployment or a StatefulSet that an operator steers, and need not own.
type operand struct {
	objectKey
	labels   map[string]string
	owner    *unstructured.Unstructured // may be nil
	replicas int32
	pod      corev1.PodSpec
	strategy appsv1.DeploymentStrategy
	// budget is that of its PodDisruptionBudget, without the selector; nil if it has none.
	budget *policyv1.PodDisruptionBudgetSpec
	// revision, if set, is a label that tells the pods of one template from another's.
	revision string
}

const revisionLabel = "lab.runbook.test/revision"

func newOperand(resource schema.GroupVersionResource, namespace, name string, replicas int32) operand {
	return operand{objectKey: objectKey{resource, namespace, name}, replicas: replicas, pod: corev1.PodSpec{
		Containers:   []corev1.Container{{Name: "main", Image: name}},
		NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
	}}
}

// keepApart gives each pod a node to itself.
func (o *operand) keepApart() {
	peers := map[string]string{"app": o.name}
	if o.revision != "" {
		peers[revisionLabel] = o.revision
	}
	o.pod.Affinity = &corev1.Affinity{PodAntiAffinity: spreadByHost(&metav1.LabelSelector{MatchLabels: peers})}
}

func rolling(unavailable, surge string) appsv1.DeploymentStrategy {
	return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxUnavailable: new(intstr.Parse(unavailable)), MaxSurge: new(intstr.Parse(surge)),
	}}
}

func keeping(pods int32) *policyv1.PodDisruptionBudgetSpec {
	return &policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(pods))}
}

// specs returns those of the workload and of its budget.
func (o operand) specs() map[objectKey]any {
	selector, template := podsOf("app", o.name, o.pod)
	if o.revision != "" {
		template.Labels[revisionLabel] = o.revision
	}
	specs := map[objectKey]any{o.objectKey: &appsv1.DeploymentSpec{Replicas: &o.replicas, Selector: selector, Template: template, Strategy: o.strategy}}
	if o.resource == statefulSets {
		specs[o.objectKey] = &appsv1.StatefulSetSpec{
			Replicas: &o.replicas, Selector: selector, Template: template, ServiceName: o.name, PodManagementPolicy: appsv1.ParallelPodManagement,
		}
	}
	if o.budget != nil {
		budget := *o.budget
		budget.Selector = selector
		specs[objectKey{budgets, o.namespace, o.name}] = &budget
	}
	return specs
}

// An operandKeeper makes the operands exactly those wanted, and undoes direct edits to them.
type operandKeeper struct {
	*Operator
	// written holds each object's spec and generation as they were last written.
	written map[objectKey]string
}

// reconcile changes nothing while a component's settings cannot be read, as the real operators do.
func (k *operandKeeper) reconcile(ctx context.Context, components []Component, found snapshot) error {
	var operands []operand
	for _, c := range components {
		more, err := c.operands(found)
		if err != nil {
			return err
		}
		operands = append(operands, more...)
	}
	generations, err := k.generations(ctx)
	if err != nil {
		return err
	}
	var failures []error
	wanted := map[objectKey]bool{}
	for _, o := range operands {
		for key, spec := range o.specs() {
			wanted[key] = true
			failures = append(failures, k.ensure(ctx, o, key, spec, generations[key]))
		}
	}
	for key := range k.written {
		if !wanted[key] {
			err := k.client.metadata.Resource(key.resource).Namespace(key.namespace).Delete(ctx, key.name, metav1.DeleteOptions{})
			failures = append(failures, ignoreNotFound(err))
			delete(k.written, key)
		}
	}
	return errors.Join(failures...)
}

func (k *operandKeeper) generations(ctx context.Context) (map[objectKey]int64, error) {
	generations := map[objectKey]int64{}
	for _, resource := range []schema.GroupVersionResource{deployments, statefulSets, budgets} {
		list, err := k.client.metadata.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			generations[objectKey{resource, item.Namespace, item.Name}] = item.Generation
		}
	}
	return generations, nil
}

func (k *operandKeeper) ensure(ctx context.Context, of operand, key objectKey, spec any, generation int64) error {
	text, err := json.Marshal(spec)
	if err != nil || k.written[key] == fmt.Sprint(generation, string(text)) {
		return err
	}
	client := k.client.dynamic.Resource(key.resource).Namespace(key.namespace)
	object, err := client.Get(ctx, key.name, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	if isNew {
		object, err = of.blank(key), k.client.ensureNamespace(ctx, key.namespace)
	}
	if err != nil {
		return err
	}
	object.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		return err
	}
	if isNew {
		object, err = client.Create(ctx, object, metav1.CreateOptions{})
	} else {
		object, err = client.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("%s %s/%s: %w", key.resource.Resource, key.namespace, key.name, err)
	}
	k.written[key] = fmt.Sprint(object.GetGeneration(), string(text))
	return nil
}

// blank returns the workload or its budget without a spec.
func (o operand) blank(key objectKey) *unstructured.Unstructured {
	kind := workloadKinds[key.resource]
	if key.resource == budgets {
		kind = "PodDisruptionBudget"
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(key.resource.GroupVersion().WithKind(kind))
	object.SetName(key.name)
	object.SetLabels(o.labels)
	if o.owner != nil {
		object.SetOwnerReferences(controlledBy(o.owner))
	}
	return object
}

// replaceIn overwrites a pod's defaults with each field that is given.
func (p nodePlacement) replaceIn(pod *corev1.PodSpec) {
	if len(p.NodeSelector) > 0 {
		pod.NodeSelector = p.NodeSelector
	}
	if len(p.Tolerations) > 0 {
		pod.Tolerations = p.Tolerations
	}
}
