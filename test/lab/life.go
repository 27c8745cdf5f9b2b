package lab

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

var (
	podResource  = corev1.SchemeGroupVersion.WithResource("pods")
	nodeResource = corev1.SchemeGroupVersion.WithResource("nodes")
)

// beat is how often a fixture that polls looks at the cluster.
const beat = 200 * time.Millisecond

// Life gives a test what real clusters have and a tidy lab lacks: nodes that
// die, autoscalers, quotas, webhooks and other writers. All of it ends with the
// test, and costs a test that does not ask for it nothing.
type Life struct {
	lab *Lab
	t   testing.TB
}

// Life returns the fixtures of the test that holds the lab.
func (l *Lab) Life(t testing.TB) Life { return Life{l, t} }

// background runs work until the test ends, the lab is reset or stop is called.
// Stopping waits for work to return.
func (f Life) background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	f.lab.onReset(stop)
	f.t.Cleanup(stop)
	return stop
}

// repeat calls act on every beat. Like a controller, it tries again after an error.
func (f Life) repeat(act func(context.Context) error) (stop func()) {
	return f.background(func(ctx context.Context) {
		ticker := time.NewTicker(beat)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				_ = act(ctx)
			}
		}
	})
}

// watch calls see with every object of the resource, and again whenever one changes.
func (f Life) watch(resource schema.GroupVersionResource, see func(context.Context, *unstructured.Unstructured)) (stop func()) {
	f.t.Helper()
	informer := dynamicinformer.NewFilteredDynamicInformer(f.lab.own.dynamic, resource, metav1.NamespaceAll, 0, nil, nil).Informer()
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { see(f.t.Context(), object.(*unstructured.Unstructured)) },
		UpdateFunc: func(_, object any) { see(f.t.Context(), object.(*unstructured.Unstructured)) },
	})
	must(f.t, err)
	stop = f.background(informer.RunWithContext)
	Eventually(f.t, func() error {
		if !handler.HasSynced() {
			return fmt.Errorf("the watch of %s has not begun", resource.Resource)
		}
		return nil
	})
	return stop
}

// When calls act once, as soon as an object of the resource is seen to match.
// It is how something happens in the middle of a run, which goes on meanwhile.
// The channel is closed when act has returned, or has failed the test.
func (f Life) When(resource schema.GroupVersionResource, match func(*unstructured.Unstructured) bool, act func()) <-chan struct{} {
	f.t.Helper()
	seen, done := make(chan struct{}), make(chan struct{})
	notify := sync.OnceFunc(func() { close(seen) })
	stopWatching := f.watch(resource, func(_ context.Context, object *unstructured.Unstructured) {
		if match(object) {
			notify()
		}
	})
	f.background(func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-seen:
			defer close(done)
			defer stopWatching()
			act()
		}
	})
	return done
}
