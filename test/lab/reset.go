package lab

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
)

var (
	namespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")
	crdResource       = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

type objectKey struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

type leftover struct {
	objectKey
	hasFinalizers bool
}

// Reset stops the operators and removes every object that was not there when
// the lab started. It does the namespace controller's and the garbage
// collector's work itself, because they take many seconds.
func (l *Lab) Reset(ctx context.Context) error {
	if err := l.plane.failure(); err != nil {
		return err
	}
	l.stopStandIns()
	if l.Kubelet != nil {
		l.Kubelet.reset()
	}
	// A controller can replace what one pass removes.
	err := poll(ctx, time.Minute, func(ctx context.Context) error {
		leftovers, err := l.sweeper.leftovers(ctx)
		if err != nil || len(leftovers) == 0 {
			return cmp.Or(err, l.sweeper.resetSystemNamespaces(ctx))
		}
		first := leftovers[0]
		return cmp.Or(l.sweeper.purge(ctx, leftovers), fmt.Errorf("%s %s/%s is still there", first.resource.Resource, first.namespace, first.name))
	})
	l.Audit.start = l.Audit.Mark()
	return err
}

// A sweeper removes what a test has left in a cluster.
type sweeper struct {
	own      clients
	baseline map[objectKey]bool
}

func (s *sweeper) recordBaseline(ctx context.Context) error {
	objects, err := s.leftovers(ctx)
	s.baseline = map[objectKey]bool{}
	for _, object := range objects {
		s.baseline[object.objectKey] = true
	}
	return err
}

// leftovers lists the objects that are not part of an empty cluster.
func (s *sweeper) leftovers(ctx context.Context) ([]leftover, error) {
	lists, err := s.own.typed.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(
		discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	var (
		mu    sync.Mutex
		found []leftover
		group errgroup.Group
	)
	for resource := range resources {
		if resource.Group == "events.k8s.io" || resource.Group == "flowcontrol.apiserver.k8s.io" || resource.Resource == "ipaddresses" {
			continue // another view of core objects, or the API server's own
		}
		group.Go(func() error {
			list, err := s.own.metadata.Resource(resource).List(ctx, metav1.ListOptions{
				LabelSelector: "!kube-aggregator.kubernetes.io/automanaged,!apiserver.kubernetes.io/identity",
			})
			if err != nil {
				return ignoreNotFound(err)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, item := range list.Items {
				if key := (objectKey{resource, item.Namespace, item.Name}); !s.baseline[key] {
					found = append(found, leftover{key, len(item.Finalizers) > 0})
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return found, err
}

// purgeStage orders the removal: first what could refuse the rest, then the
// namespaces, so that nothing is created in them, and owners before their pods.
func purgeStage(resource schema.GroupVersionResource) int {
	switch {
	case resource.Group == "admissionregistration.k8s.io":
		return 0
	case resource == namespaceResource:
		return 1
	case resource.Resource == "deployments" || resource.Resource == "cronjobs":
		return 2
	case resource.Resource == "pods" || resource.Resource == "nodes" || resource == crdResource:
		return lastPurgeStage
	default:
		return 3
	}
}

const lastPurgeStage = 4

func (s *sweeper) purge(ctx context.Context, leftovers []leftover) error {
	var failure error
	for stage := range lastPurgeStage + 1 {
		var group errgroup.Group
		group.SetLimit(16)
		for _, object := range leftovers {
			if purgeStage(object.resource) == stage {
				group.Go(func() error { return ignoreNotFound(s.remove(ctx, object)) })
			}
		}
		failure = cmp.Or(failure, group.Wait())
	}
	if failure != nil {
		return failure
	}
	for _, object := range leftovers {
		if object.resource != namespaceResource {
			continue
		}
		// The first deletion only marked it.
		if err := s.own.typed.CoreV1().Namespaces().Delete(ctx, object.name, metav1.DeleteOptions{}); ignoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// finalizeNamespace keeps the namespace controller off a namespace. It deletes by
// name, and would go on in the next test's namespace of the same name.
func (s *sweeper) finalizeNamespace(ctx context.Context, name string) error {
	namespaces := s.own.typed.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	namespace.Spec.Finalizers = nil
	_, err = namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{})
	return err
}

func (s *sweeper) remove(ctx context.Context, object leftover) error {
	if object.resource == namespaceResource {
		if err := s.finalizeNamespace(ctx, object.name); err != nil {
			return err
		}
	}
	client := s.own.metadata.Resource(object.resource).Namespace(object.namespace)
	err := client.Delete(ctx, object.name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		PropagationPolicy:  new(metav1.DeletePropagationBackground),
	})
	// A CRD's finalizer is what clears its objects out of etcd.
	if err != nil || !object.hasFinalizers || object.resource == crdResource {
		return err
	}
	_, err = client.Patch(ctx, object.name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	return err
}

// resetSystemNamespaces takes off the labels and annotations that a test added.
func (s *sweeper) resetSystemNamespaces(ctx context.Context) error {
	namespaces := s.own.typed.CoreV1().Namespaces()
	list, err := namespaces.List(ctx, metav1.ListOptions{
		LabelSelector: corev1.LabelMetadataName + " in (" + strings.Join(systemNamespaces, ",") + ")",
	})
	if err != nil {
		return err
	}
	for _, namespace := range slices.DeleteFunc(list.Items, isPristine) {
		namespace.Labels, namespace.Annotations = nil, nil
		if _, err := namespaces.Update(ctx, &namespace, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// isPristine allows for the label that holds a namespace's name.
func isPristine(namespace corev1.Namespace) bool {
	return len(namespace.Labels) == 1 && len(namespace.Annotations) == 0
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
