package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Missing returns the permissions that we lack, sorted. It asks in the widest
// terms first, so that an administrator costs one request and a thousand named
// nodes cost no more than one.
func (c *Cluster) Missing(ctx context.Context, wanted []cluster.Access) ([]cluster.Access, error) {
	if time.Now().UnixNano() < c.almighty.Load() {
		return nil, nil
	}
	everything := cluster.Access{Verb: "*", Group: "*", Resource: "*"}
	widenings := []func(cluster.Access) cluster.Access{
		func(cluster.Access) cluster.Access { return everything },
		func(a cluster.Access) cluster.Access { a.Namespace, a.Name = "", ""; return a },
		func(a cluster.Access) cluster.Access { a.Name = ""; return a },
		func(a cluster.Access) cluster.Access { return a },
	}
	missing := slices.Clone(wanted)
	allowed := map[cluster.Access]bool{}
	for _, widen := range widenings {
		var questions []cluster.Access
		for _, access := range missing {
			if _, asked := allowed[widen(access)]; !asked {
				allowed[widen(access)], questions = false, append(questions, widen(access))
			}
		}
		if err := c.ask(ctx, questions, allowed); err != nil {
			return nil, fmt.Errorf("checking permissions: %w", err)
		}
		missing = slices.DeleteFunc(missing, func(a cluster.Access) bool { return allowed[widen(a)] })
	}
	if allowed[everything] {
		c.almighty.Store(time.Now().Add(10 * time.Second).UnixNano())
	}
	slices.SortFunc(missing, cluster.Access.Compare)
	return missing, nil
}

// May reports whether we have a permission. If that is not known, trying will show.
func (c *Cluster) May(ctx context.Context, access cluster.Access) bool {
	missing, _ := c.Missing(ctx, []cluster.Access{access})
	return len(missing) == 0
}

func (c *Cluster) ask(ctx context.Context, questions []cluster.Access, allowed map[cluster.Access]bool) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, a := range questions {
		group.Go(func() error {
			resource, subresource, _ := strings.Cut(a.Resource, "/")
			review, err := c.clients.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
					Verb: a.Verb, Group: a.Group, Resource: resource, Subresource: subresource, Namespace: a.Namespace, Name: a.Name,
				}},
			}, metav1.CreateOptions{})
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				allowed[a] = review.Status.Allowed
			}
			return err
		})
	}
	return group.Wait()
}
