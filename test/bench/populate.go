package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// populate creates a fleet, with the status that controllers and kubelets would write.
func (c *cluster) populate(ctx context.Context, f fleet) error {
	if err := c.addNodes(ctx, 0, f.nodes()); err != nil {
		return err
	}
	for i := range f.namespaces() {
		if _, err := c.client.CoreV1().Namespaces().Create(ctx, namespace(i), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return inParallel(ctx, f.apps(), func(ctx context.Context, i int) error { return c.addApp(ctx, f, app(i)) })
}

func (c *cluster) addApp(ctx context.Context, f fleet, a app) error {
	deployment := a.deployment()
	in := deployment.Namespace
	if err := create(ctx, c.client.AppsV1().Deployments(in), deployment); err != nil {
		return err
	}
	set := a.replicaSet(deployment)
	if err := create(ctx, c.client.AppsV1().ReplicaSets(in), set); err != nil {
		return err
	}
	for i := range replicas {
		if err := create(ctx, c.client.CoreV1().Pods(in), f.pod(a, set, i)); err != nil {
			return err
		}
	}
	if budget := a.budget(); budget != nil {
		return create(ctx, c.client.PolicyV1().PodDisruptionBudgets(in), budget)
	}
	return nil
}

// A creator is the client of one resource that has a status.
type creator[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	UpdateStatus(context.Context, T, metav1.UpdateOptions) (T, error)
}

// create stores an object and then its status, and gives it the server's UID.
func create[T metav1.Object](ctx context.Context, client creator[T], object T) error {
	stored, err := client.Create(ctx, object, metav1.CreateOptions{})
	if err == nil {
		object.SetUID(stored.GetUID())
		object.SetResourceVersion(stored.GetResourceVersion())
		_, err = client.UpdateStatus(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("creating %s: %w", object.GetName(), err)
	}
	return nil
}

// save writes a fleet as a List in JSON, one object to a line.
func (f fleet) save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, mebibyte) // keeps the first error for Flush
	encoder, separator := json.NewEncoder(out), ""
	add := func(object metav1.Object) {
		fmt.Fprint(out, separator)
		if separator = ","; err == nil {
			err = encoder.Encode(object)
		}
	}
	fmt.Fprintln(out, `{"apiVersion":"v1","kind":"List","items":[`)
	for i := range f.nodes() {
		add(node(i))
	}
	for i := range f.namespaces() {
		add(namespace(i))
	}
	for a := range app(f.apps()) {
		deployment := a.deployment()
		set := a.replicaSet(deployment)
		add(deployment)
		add(set)
		for i := range replicas {
			add(f.pod(a, set, i))
		}
		if budget := a.budget(); budget != nil {
			add(budget)
		}
	}
	fmt.Fprintln(out, "]}")
	return errors.Join(err, out.Flush(), file.Close())
}
