package live

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/cluster"
)

const (
	// tick is how often a condition is asked although nothing changed, so that it
	// can ask again for an eviction. It costs no request.
	tick = 500 * time.Millisecond
	// watchLife is when a watch is renewed, in case it has died silently.
	watchLife = time.Minute
	// A watch that has lasted steadyWatch is renewed without a pause.
	steadyWatch = 5 * time.Second
)

// Await implements cluster.Cluster. The condition reads from caches that watches
// keep current. Caches of different resources can be of different moments, so a
// verdict counts only if it is made of fresh reads, as the first one is, or if such reads agree.
func (c *Cluster) Await(ctx context.Context, condition cluster.Condition) (cluster.Progress, error) {
	watching, stop := context.WithCancel(ctx)
	w := c.newWatcher(watching, func(metav1.Object) {})
	defer w.running.Wait()
	defer stop()
	var last cluster.Progress
	for reader, first := cluster.Reader(w), true; ; first = false {
		started := time.Now()
		p, err := condition(ctx, reader)
		if err == nil && !p.Done() {
			last = p
		}
		fresh := reader == c || first && err == nil
		switch settled := err == nil && p.Done() || err != nil && !Transient(err); {
		case settled && fresh && (err == nil || ctx.Err() == nil):
			return p, err
		case ctx.Err() != nil:
			return last, ctx.Err()
		case settled:
			reader = c
			continue
		}
		w.start()
		// A burst of events is worth one look, and looking takes at most half the time. The
		// first look does not count, since its time goes to the server's answers.
		if !first {
			_ = backoff.Sleep(ctx, min(max(time.Since(started), 10*time.Millisecond), tick))
		}
		select {
		case <-ctx.Done():
		case <-w.changed:
		case <-time.After(tick):
		}
		reader = w
	}
}

// A watcher is a Reader that watches whatever it is asked for.
type watcher struct {
	*Cluster
	ctx     context.Context
	caches  map[feed]*cache
	changed chan struct{}
	running sync.WaitGroup
	// saw is told of each object that is put in a cache.
	saw func(metav1.Object)
}

func (c *Cluster) newWatcher(ctx context.Context, saw func(metav1.Object)) *watcher {
	return &watcher{Cluster: c, ctx: ctx, caches: map[feed]*cache{}, changed: make(chan struct{}, 1), saw: saw}
}

type cache struct {
	mu      sync.Mutex
	objects map[types.NamespacedName]metav1.Object
	// version is that of the first list, from which it is watched.
	version string
	watched bool
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (w *watcher) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	return w.read(ctx, q, asTyped)
}

func (w *watcher) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	return whole(w.read(ctx, q, asWhole))
}

func (w *watcher) read(ctx context.Context, q cluster.Query, as form) (all []metav1.Object, _ error) {
	feeds := w.feedsFor(q, as)
	uncached := func(f feed) bool { return w.caches[f] == nil }
	missing := slices.DeleteFunc(slices.Clone(feeds), func(f feed) bool { return !uncached(f) })
	for i, r := range w.together(ctx, missing, uncached, func(f feed) reading { return w.listAll(ctx, f) }) {
		if r.err != nil {
			return nil, r.err
		}
		held := &cache{version: r.version}
		w.replace(held, r.objects)
		w.caches[missing[i]] = held
	}
	matches := matcher(q)
	for _, f := range feeds {
		held := w.caches[f]
		held.mu.Lock()
		for _, object := range held.objects {
			if matches(object) {
				all = append(all, object)
			}
		}
		held.mu.Unlock()
	}
	cluster.Sort(all)
	return all, nil
}

// start watches all that has been read since it was last called.
func (w *watcher) start() {
	for f, held := range w.caches {
		if !held.watched {
			held.watched = true
			w.running.Go(func() { w.follow(f, held, held.version) })
		}
	}
}

func (w *watcher) listAll(ctx context.Context, f feed) (r reading) {
	r.objects, r.version, r.err = w.list(ctx, f, func(metav1.Object) bool { return true })
	return r
}

func (w *watcher) replace(held *cache, objects []metav1.Object) {
	w.update(held, func() {
		held.objects = make(map[types.NamespacedName]metav1.Object, len(objects))
		for _, object := range objects {
			w.saw(object)
			held.objects[nameOf(object)] = object
		}
	})
}

func (w *watcher) update(held *cache, edit func()) {
	held.mu.Lock()
	edit()
	held.mu.Unlock()
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// follow keeps a cache current until the wait ends. A watch that closes is taken
// up where it was; one that fails, for whatever reason, starts from a new list.
func (w *watcher) follow(f feed, held *cache, version string) {
	var pauses backoff.Backoff
	for w.ctx.Err() == nil {
		started := time.Now()
		if version == "" {
			if r := w.listAll(w.ctx, f); r.err == nil { // or it is tried again in the next round
				version = r.version
				w.replace(held, r.objects)
			}
		}
		if version != "" {
			version = w.stream(f, held, version)
		}
		if time.Since(started) > steadyWatch {
			pauses = backoff.Backoff{}
		} else if pauses.Wait(w.ctx) != nil {
			return
		}
	}
}

// stream applies one watch's events, and returns the version to go on from, or "".
func (w *watcher) stream(f feed, held *cache, version string) string {
	ctx, cancel := context.WithTimeout(w.ctx, watchLife+5*time.Second)
	defer cancel()
	events, err := w.watch(ctx, f, version)
	if err != nil {
		return ""
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return ""
		}
		object, err := f.lean(event.Object)
		if err != nil {
			return ""
		}
		version = object.GetResourceVersion()
		switch event.Type {
		case watch.Deleted:
			w.update(held, func() { delete(held.objects, nameOf(object)) })
		case watch.Added, watch.Modified:
			w.saw(object)
			w.update(held, func() { held.objects[nameOf(object)] = object })
		}
	}
	return version
}
