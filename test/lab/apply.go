package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
)

// Apply is [Lab.ApplyYAML] for a test.
func (l *Lab) Apply(t testing.TB, manifests string) {
	t.Helper()
	must(t, l.ApplyYAML(t.Context(), manifests))
}

// ApplyYAML applies YAML documents in order, on the server's side, with force
// and strict validation, as the field manager "lab". A missing namespace is
// created, and a CRD is being served when the call returns.
func (l *Lab) ApplyYAML(ctx context.Context, manifests string) error {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		var content map[string]any
		if err := decoder.Decode(&content); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("manifest: %w", err)
		}
		if len(content) == 0 {
			continue
		}
		object := &unstructured.Unstructured{Object: content}
		if err := l.own.apply(ctx, object); err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

// RunKubectl runs kubectl as [Admin] and returns its standard output.
func (l *Lab) RunKubectl(t testing.TB, args ...string) string {
	t.Helper()
	flags := []string{"--kubeconfig", l.Kubeconfig, "--cache-dir", t.TempDir()}
	cmd := exec.CommandContext(t.Context(), l.Kubectl, append(flags, args...)...)
	cmd.Env = append(os.Environ(), "KUBERC=off")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(output)
}

func (c clients) apply(ctx context.Context, object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	resource, err := c.resourceOf(kind)
	if err != nil {
		return err
	}
	namespace := ""
	if resource.Namespaced {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
		if err := c.ensureNamespace(ctx, namespace); err != nil {
			return err
		}
	}
	client := c.dynamic.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(namespace)
	if kind.Kind == "CustomResourceDefinition" {
		return c.applyCRD(ctx, client, object)
	}
	return serverSideApply(ctx, client, object)
}

func serverSideApply(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	body, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, object.GetName(), types.ApplyPatchType, body,
		metav1.PatchOptions{FieldManager: "lab", Force: new(true), FieldValidation: metav1.FieldValidationStrict})
	return err
}

func (c clients) applyCRD(ctx context.Context, client dynamic.ResourceInterface, crd *unstructured.Unstructured) error {
	// Creating is far cheaper than applying for a schema of megabytes.
	_, err := client.Create(ctx, crd, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsAlreadyExists(err) {
		err = retry.RetryOnConflict(retry.DefaultRetry, func() error { return serverSideApply(ctx, client, crd) })
	}
	if err != nil {
		return err
	}
	plural, group, _ := strings.Cut(crd.GetName(), ".")
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	return poll(ctx, time.Minute, func(ctx context.Context) error {
		_, served, err := c.typed.Discovery().ServerGroupsAndResources()
		if err != nil {
			return err
		}
		for _, version := range versions.([]any) {
			version := version.(map[string]any)
			if version["served"] != true {
				continue
			}
			resource := schema.GroupVersionResource{Group: group, Version: version["name"].(string), Resource: plural}
			if !isListed(served, resource) {
				return fmt.Errorf("%s is not in discovery", resource)
			}
			if _, err := c.metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
				return err
			}
		}
		return nil
	})
}

func isListed(served []*metav1.APIResourceList, resource schema.GroupVersionResource) bool {
	return slices.ContainsFunc(served, func(list *metav1.APIResourceList) bool {
		return list.GroupVersion == resource.GroupVersion().String() &&
			slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
	})
}

func (c clients) resourceOf(kind schema.GroupVersionKind) (metav1.APIResource, error) {
	list, err := c.typed.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err != nil {
		return metav1.APIResource{}, fmt.Errorf("apiVersion %s: %w", kind.GroupVersion(), err)
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return resource, nil
		}
	}
	return metav1.APIResource{}, fmt.Errorf("apiVersion %s has no such kind", kind.GroupVersion())
}

// ensureNamespace returns when pods can be created in the namespace.
func (c clients) ensureNamespace(ctx context.Context, name string) error {
	core := c.typed.CoreV1()
	if _, err := core.ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	// Admission reads namespaces from a cache, which may still hold an earlier one of this name.
	return poll(ctx, 30*time.Second, func(ctx context.Context) error {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		if _, err := core.ServiceAccounts(name).Create(ctx, account, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
}
