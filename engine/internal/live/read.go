package live

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/cluster"
)

const (
	pageSize = 1000
	// Pods are asked for one node at a time for up to fewNodes, or while that takes
	// fewer requests than listing all, at about nodesPerPage nodes' pods to a page.
	fewNodes, nodesPerPage = 8, 32
)

// A feed is one list, or watch, that the server can be asked for.
type feed struct {
	resource                     cluster.Resource
	namespace, name, node, label string
	form                         form
	noStatus, managers           bool
}

// A form is the way in which a feed gives its objects.
type form int

const (
	asWhole form = iota // *cluster.Object
	asTyped             // the kind's Go type, trimmed
)

// feedsFor returns the feeds that between them hold a query's answer.
func (c *Cluster) feedsFor(q cluster.Query, as form) []feed {
	f := feed{resource: q.Resource, namespace: q.Namespace, name: q.Name, form: as, noStatus: q.NoStatus, managers: q.Managers}
	if q.Selector != nil {
		f.label = q.Selector.String()
	}
	if q.Nodes == nil || len(q.Nodes) > max(fewNodes, int(c.nodes.Load())/nodesPerPage) {
		return []feed{f}
	}
	feeds := make([]feed, len(q.Nodes))
	for i, node := range q.Nodes {
		f.node = node
		feeds[i] = f
	}
	return feeds
}

// binary reports whether the feed is read as protobuf. Objects that may be edited
// are read as JSON, so that fields newer than this program survive; nodes are
// the exception, as they are many and have no list that an edit could damage.
func (f feed) binary() bool { return f.form == asTyped || f.resource == cluster.Nodes }

func (f feed) options() metav1.ListOptions {
	picks := fields.Set{}
	if f.name != "" {
		picks["metadata.name"] = f.name
	}
	if f.node != "" {
		picks["spec.nodeName"] = f.node
	}
	return metav1.ListOptions{LabelSelector: f.label, FieldSelector: picks.String()}
}

func (c *Cluster) request(verb string, resource cluster.Resource, namespace string) *rest.Request {
	return c.protobuf.Verb(verb).AbsPath(apiPath(resource)).NamespaceIfScoped(namespace, namespace != "").Resource(resource.Plural)
}

func (c *Cluster) listRequest(f feed, options metav1.ListOptions) *rest.Request {
	return c.request("GET", f.resource, f.namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// lean is shape without the managedFields, unless the feed asks for them.
func (f feed) lean(received runtime.Object) (metav1.Object, error) {
	if object, ok := received.(metav1.Object); ok && f.form == asWhole && !f.managers {
		object.SetManagedFields(nil)
	}
	return f.shape(received)
}

// shape returns an object as the feed gives it.
func (f feed) shape(received runtime.Object) (metav1.Object, error) {
	object, err := meta.Accessor(received)
	if err != nil {
		return nil, err
	}
	if f.form == asTyped {
		cluster.Trim(object)
		return object, nil
	}
	if node, isNode := received.(*corev1.Node); isNode && f.noStatus {
		return cluster.BareNode(node)
	} else if isNode {
		return cluster.FromTyped(f.resource, node)
	}
	return object, nil
}

// list returns the objects that pass keep, and the version to watch from. It
// starts again if the server has forgotten where it was.
func (c *Cluster) list(ctx context.Context, f feed, keep func(metav1.Object) bool) (objects []metav1.Object, version string, err error) {
	for range 10 {
		var siblings cluster.Siblings
		objects = nil
		version, err = c.pages(ctx, f, func(item runtime.Object) error {
			object, err := f.lean(item)
			if err == nil && keep(object) {
				siblings.Share(object)
				objects = append(objects, object)
			}
			return err
		})
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			break
		}
	}
	if err != nil {
		return nil, "", fmt.Errorf("listing %s: %w", f.resource.Name(), err)
	}
	if n := int64(len(objects)); f.resource == cluster.Nodes && n > c.nodes.Load() {
		c.nodes.Store(n)
	}
	return objects, version, nil
}

// pages visits one page's items while the next is fetched.
func (c *Cluster) pages(ctx context.Context, f feed, visit func(runtime.Object) error) (version string, err error) {
	var visiting errgroup.Group
	visiting.SetLimit(1)
	options := f.options()
	for options.Limit = pageSize; ; {
		p, err := c.page(ctx, f, options)
		if err != nil {
			return "", cmp.Or(visiting.Wait(), err)
		}
		visiting.Go(func() error { return p.each(visit) })
		options.Continue = p.next
		if p.next == "" {
			return p.version, visiting.Wait()
		}
	}
}

func (c *Cluster) page(ctx context.Context, f feed, options metav1.ListOptions) (page, error) {
	if !f.binary() {
		list, err := c.dynamic.Resource(f.resource.GVR()).Namespace(f.namespace).List(ctx, options)
		if err != nil {
			return page{}, err
		}
		return pageOf(list)
	}
	answer, err := c.listRequest(f, options).Stream(ctx)
	if err != nil {
		return page{}, err
	}
	body, err := readBody(answer)
	if err != nil {
		return page{}, err
	}
	return splitPage(f.resource, body)
}

func (c *Cluster) watch(ctx context.Context, f feed, version string) (watch.Interface, error) {
	options := f.options()
	options.ResourceVersion, options.Watch, options.AllowWatchBookmarks = version, true, true
	options.TimeoutSeconds = new(int64(watchLife.Seconds()))
	if f.binary() {
		return c.listRequest(f, options).Watch(ctx)
	}
	return c.dynamic.Resource(f.resource.GVR()).Namespace(f.namespace).Watch(ctx, options)
}

func (c *Cluster) get(ctx context.Context, f feed) (_ metav1.Object, err error) {
	var received runtime.Object
	if f.binary() {
		received, err = c.request("GET", f.resource, f.namespace).Name(f.name).Do(ctx).Get()
	} else {
		received, err = c.dynamic.Resource(f.resource.GVR()).Namespace(f.namespace).Get(ctx, f.name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", cluster.Ref{Resource: f.resource, Namespace: f.namespace, Name: f.name}, err)
	}
	return f.shape(received)
}

func matcher(q cluster.Query) func(metav1.Object) bool {
	return func(object metav1.Object) bool { return q.Matches(object, cluster.NodeOf(object)) }
}

func (c *Cluster) read(ctx context.Context, q cluster.Query, as form) (all []metav1.Object, _ error) {
	onNodes := matcher(cluster.Query{Nodes: q.Nodes})
	readings := c.together(ctx, c.feedsFor(q, as), func(feed) bool { return true }, func(f feed) (r reading) {
		if f.name == "" || f.namespace == "" && f.resource.Namespaced {
			r.objects, r.version, r.err = c.list(ctx, f, onNodes)
			return r
		}
		object, err := c.getSoonest(ctx, f)
		if object != nil {
			r.objects = []metav1.Object{object}
		}
		return reading{objects: r.objects, err: err}
	})
	matches := matcher(q)
	for _, r := range readings {
		if r.err != nil {
			return nil, r.err
		}
		for _, object := range r.objects {
			if matches(object) {
				all = append(all, object)
			}
		}
	}
	cluster.Sort(all)
	return all, nil
}

// Typed implements cluster.Source.
func (c *Cluster) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	return c.read(ctx, q, asTyped)
}

// Objects implements cluster.Source.
func (c *Cluster) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	return whole(c.read(ctx, q, asWhole))
}

func whole(objects []metav1.Object, err error) ([]*cluster.Object, error) {
	list := make([]*cluster.Object, len(objects))
	for i, object := range objects {
		list[i] = object.(*cluster.Object)
	}
	return list, err
}
