package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

var (
	deployments  = appsv1.SchemeGroupVersion.WithResource("deployments")
	statefulSets = appsv1.SchemeGroupVersion.WithResource("statefulsets")
	daemonSets   = appsv1.SchemeGroupVersion.WithResource("daemonsets")

	workloadKinds = map[schema.GroupVersionResource]string{deployments: "Deployment", statefulSets: "StatefulSet", daemonSets: "DaemonSet"}
)

// workload is what an operator wants a workload to be. It has no labels, so
// that only its owner reference leads to it.
type workload struct {
	objectKey
	owner *unstructured.Unstructured
	spec  any // points to the spec of its kind
}

// An initialSpec is given to a Deployment when it is created, and never again.
type initialSpec struct {
	appsv1.DeploymentSpec `json:",inline"`
}

// podsOf gives the selector and template of pods that one label tells apart.
func podsOf(label, value string, spec corev1.PodSpec) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	return &metav1.LabelSelector{MatchLabels: map[string]string{label: value}},
		corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{label: value}}, Spec: spec}
}

// spreadByHost keeps the selected pods on different nodes.
func spreadByHost(selector *metav1.LabelSelector) *corev1.PodAntiAffinity {
	return &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{LabelSelector: selector, TopologyKey: corev1.LabelHostname},
	}}
}

func controlledBy(owner *unstructured.Unstructured) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
}

// converge makes the workloads that belong to owners of a kind exactly those
// wanted. It replaces their specs whole, which undoes direct edits, and removes
// the rest itself, as the garbage collector is slow to learn of a new CRD.
func (o *Operator) converge(ctx context.Context, ownerKind string, wanted []workload) error {
	existing := map[objectKey]bool{}
	for resource := range workloadKinds {
		list, err := o.client.metadata.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			if owner := metav1.GetControllerOf(&item); owner != nil && owner.Kind == ownerKind {
				existing[objectKey{resource, item.Namespace, item.Name}] = true
			}
		}
	}
	var failures []error
	for _, w := range wanted {
		write := o.create
		if existing[w.objectKey] {
			write = o.update
		}
		if err := write(ctx, w); err != nil {
			failures = append(failures, fmt.Errorf("%s %s/%s: %w", workloadKinds[w.resource], w.namespace, w.name, err))
		}
		delete(existing, w.objectKey)
	}
	for key := range existing {
		err := o.client.metadata.Resource(key.resource).Namespace(key.namespace).Delete(ctx, key.name, metav1.DeleteOptions{})
		failures = append(failures, ignoreNotFound(err))
	}
	return errors.Join(failures...)
}

func (o *Operator) create(ctx context.Context, w workload) error {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(w.spec)
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{Object: tree{"spec": spec}}
	object.SetGroupVersionKind(w.resource.GroupVersion().WithKind(workloadKinds[w.resource]))
	object.SetName(w.name)
	object.SetOwnerReferences(controlledBy(w.owner))
	_, err = o.client.dynamic.Resource(w.resource).Namespace(w.namespace).Create(ctx, object, metav1.CreateOptions{})
	return err
}

func (o *Operator) update(ctx context.Context, w workload) error {
	if _, once := w.spec.(*initialSpec); once {
		return nil
	}
	return o.replace(ctx, w.objectKey, tree{"/spec": w.spec, "/metadata/ownerReferences": controlledBy(w.owner)})
}

// replace sets fields by their JSON pointers. The API server stores nothing if
// they already have those values.
func (o *Operator) replace(ctx context.Context, key objectKey, fields tree) error {
	var operations []tree
	for path, value := range fields {
		operations = append(operations, tree{"op": "add", "path": path, "value": value})
	}
	return o.patch(ctx, key, types.JSONPatchType, operations)
}

func (o *Operator) patch(ctx context.Context, key objectKey, kind types.PatchType, patch any, subresources ...string) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = o.client.metadata.Resource(key.resource).Namespace(key.namespace).
		Patch(ctx, key.name, kind, body, metav1.PatchOptions{}, subresources...)
	return err
}
