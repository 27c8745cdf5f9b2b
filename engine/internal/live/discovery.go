package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/text"
)

// publication is how long discovery and OpenAPI may lag behind a new CRD.
const publication = 10 * time.Second

func (c *Cluster) definedLately() bool {
	return time.Since(time.Unix(0, c.defined.Load())) < publication
}

// Catalog returns what the cluster serves.
func (c *Cluster) Catalog(ctx context.Context) (cluster.Catalog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.catalog != nil {
		return c.catalog, nil
	}
	groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, discovery.ToDiscoveryInterfaceWithContext(c.clients.Discovery()))
	// One broken aggregated API must not hide all the others.
	down, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, fmt.Errorf("discovering the cluster's resources: %w", err)
	}
	c.down = down
	served := map[string][]metav1.APIResource{}
	for _, list := range lists {
		served[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, v := range slices.Concat([]metav1.GroupVersionForDiscovery{group.PreferredVersion},
			slices.DeleteFunc(group.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v == group.PreferredVersion })) {
			for _, r := range served[v.GroupVersion] {
				if !strings.Contains(r.Name, "/") {
					c.catalog = append(c.catalog, cluster.Served{
						Resource: cluster.Resource{Group: group.Name, Version: v.Version, Plural: r.Name, Kind: r.Kind, Namespaced: r.Namespaced},
						Aliases:  append(r.ShortNames, r.SingularName),
					})
				}
			}
		}
	}
	return c.catalog, nil
}

// Resolve implements cluster.Source.
func (c *Cluster) Resolve(ctx context.Context, name string) (cluster.Resource, error) {
	for fresh := false; ; fresh = true {
		catalog, err := c.Catalog(ctx)
		if err != nil {
			return cluster.Resource{}, err
		}
		resource, err := catalog.Resolve(name)
		// Only a run that is under way can have caused a resource to appear.
		if err == nil || !c.transport.stored.Load() || fresh && (!c.definedLately() || backoff.Sleep(ctx, 200*time.Millisecond) != nil) {
			return resource, c.blameOutage(name, err)
		}
		c.mu.Lock()
		c.catalog = nil
		c.mu.Unlock()
	}
}

// blameOutage corrects the error of a resource that may only seem not to be served, since
// an aggregated API is down. If the name says that it is of that API, it is not absent.
func (c *Cluster) blameOutage(name string, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil || len(c.down) == 0 {
		return err
	}
	var down []string
	for api := range c.down {
		if strings.HasSuffix(strings.ToLower(name), "."+api.Group) {
			return fmt.Errorf("%s is of the API %s, which is installed but does not answer; `kubectl get apiservices` shows why", name, api)
		}
		down = append(down, api.String())
	}
	slices.Sort(down)
	return fmt.Errorf("%w. It may also be of %s, which does not answer", err, text.Fold(down, " or "))
}

// Schema implements cluster.Source.
func (c *Cluster) Schema(ctx context.Context, resource cluster.Resource) (*cluster.Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	apiVersion, kind := resource.APIVersion(), cluster.KindName(resource.APIVersion(), resource.Kind)
	for started := time.Now(); ; {
		if schema, settled := c.schemas[apiVersion][kind]; schema != nil {
			return schema, nil
		} else if settled {
			return cluster.BuiltinSchema(resource), nil
		}
		document, err := c.clients.Discovery().RESTClient().Get().AbsPath("/openapi/v3", apiPath(resource)).
			SetHeader("Accept", "application/json").Do(ctx).Raw()
		kinds := map[string]*cluster.Schema{}
		if err == nil {
			kinds, err = cluster.ParseOpenAPI(document)
		}
		if ignore(err, apierrors.IsNotFound, apierrors.IsForbidden, apierrors.IsServiceUnavailable) != nil {
			return nil, fmt.Errorf("reading the schema of %s: %w", resource.Name(), err)
		}
		// A CRD is served a moment before its schema is, whoever has created it.
		pending := kinds[kind] == nil && resource.IsCustom() && !apierrors.IsForbidden(err) && time.Since(started) < publication
		if pending && backoff.Sleep(ctx, 200*time.Millisecond) == nil {
			continue
		}
		if c.schemas[apiVersion] == nil {
			c.schemas[apiVersion] = map[string]*cluster.Schema{}
		}
		c.schemas[apiVersion][kind] = nil
		maps.Copy(c.schemas[apiVersion], kinds)
	}
}

func apiPath(resource cluster.Resource) string {
	if resource.Group == "" {
		return "/api/" + resource.Version
	}
	return "/apis/" + resource.APIVersion()
}
