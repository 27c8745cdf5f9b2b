package live

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// readsAtOnce bounds the requests of one batch.
const readsAtOnce = 100

// A reading is the answer to one feed.
type reading struct {
	objects []metav1.Object
	// version is the one to watch from, and empty for an object that was asked for by name.
	version string
	err     error
}

// A batch holds the readings of a cluster.Batch, each nil until it has been made.
type batch map[feed]*reading

// together returns the readings of a query's feeds. If the query is one of a batch, it reads
// all of the batch's feeds at once, less those that the caller has no need of.
func (c *Cluster) together(ctx context.Context, feeds []feed, needed func(feed) bool, read func(feed) reading) []reading {
	all := c.batchOf(ctx, feeds)
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for f, made := range all {
		if made == nil && needed(f) {
			answer := &reading{}
			all[f] = answer
			group.Go(func() error {
				*answer = read(f)
				return nil
			})
		}
	}
	_ = group.Wait() // each error is in its reading
	readings := make([]reading, len(feeds))
	for i, f := range feeds {
		readings[i] = *all[f]
	}
	return readings
}

// batchOf returns the context's batch if the feeds are in it, and else one of those alone.
func (c *Cluster) batchOf(ctx context.Context, feeds []feed) batch {
	if announced := cluster.BatchOf(ctx); announced != nil && len(feeds) > 0 {
		if announced.Answers == nil {
			all := batch{}
			for _, q := range announced.Queries() {
				for _, f := range c.feedsFor(q, feeds[0].form) {
					all[f] = nil
				}
			}
			announced.Answers = all
		}
		all := announced.Answers.(batch)
		if !slices.ContainsFunc(feeds, func(f feed) bool { _, has := all[f]; return !has }) {
			return all
		}
	}
	own := batch{}
	for _, f := range feeds {
		own[f] = nil
	}
	return own
}
