package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

// Operator is a running stand-in for an operator. It acts whenever the spec of
// one of its custom resources or of a workload changes.
type Operator struct {
	lab       *Lab
	client    clients
	sources   []definition
	reconcile func(context.Context, snapshot) error
	wake      chan struct{}
	// downstream acts on the custom resources that this operator writes.
	downstream *Operator

	mu        sync.Mutex // held while the operator acts
	delay     time.Duration
	paused    bool
	revisions map[types.UID]string
	changedAt time.Time
}

// snapshot holds an operator's custom resources by kind.
type snapshot map[string][]unstructured.Unstructured

var errHeld = errors.New("the operator is paused or delayed")

// SetDelay makes the operator act that long after the latest change to one of
// its custom resources.
func (o *Operator) SetDelay(delay time.Duration) { o.set(func() { o.delay = delay }) }

// Pause stops the operator. It writes nothing once Pause has returned.
func (o *Operator) Pause() { o.set(func() { o.paused = true }) }

// Resume lets a paused operator catch up.
func (o *Operator) Resume() { o.set(func() { o.paused = false }) }

// WaitSettled waits until the operator has acted on its resources as they are
// now, and every workload in the namespace has rolled out.
func (o *Operator) WaitSettled(t testing.TB, namespace string) {
	t.Helper()
	must(t, o.settle(t.Context(), namespace))
}

// Sync waits until the operator has acted on its resources as they are now.
func (o *Operator) Sync(t testing.TB) {
	t.Helper()
	must(t, o.sync(t.Context()))
}

// SyncOperators is [Operator.Sync] for every operator of the lab.
func (l *Lab) SyncOperators(t testing.TB) {
	t.Helper()
	l.mu.Lock()
	operators := slices.Clone(l.operators)
	l.mu.Unlock()
	for _, o := range operators {
		o.Sync(t)
	}
}

func (o *Operator) sync(ctx context.Context) error {
	if err := poll(ctx, patience, o.act); err != nil || o.downstream == nil {
		return err
	}
	return o.downstream.sync(ctx)
}

func (o *Operator) settle(ctx context.Context, namespace string) error {
	if err := o.sync(ctx); err != nil {
		return err
	}
	return poll(ctx, patience, func(ctx context.Context) error { return o.lab.Settled(ctx, namespace) })
}

func (o *Operator) set(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
	o.nudge()
}

func (o *Operator) nudge() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// newOperator makes an operator whose writes have name as their field manager.
func (l *Lab) newOperator(name string, sources ...definition) (*Operator, error) {
	client, err := l.plane.machineryClients(name)
	return &Operator{lab: l, client: client, sources: sources, wake: make(chan struct{}, 1)}, err
}

// start runs the operator until the lab is reset or stopped.
func (o *Operator) start(reconcile func(context.Context, snapshot) error) error {
	o.reconcile = reconcile
	ctx, cancel := context.WithCancel(context.Background())
	var loop sync.WaitGroup
	o.lab.onReset(func() { cancel(); loop.Wait() })
	o.lab.mu.Lock()
	o.lab.operators = append(o.lab.operators, o)
	o.lab.mu.Unlock()

	watched := []schema.GroupVersionResource{deployments, statefulSets, daemonSets}
	for _, source := range o.sources {
		watched = append(watched, source.resource())
	}
	for _, resource := range watched {
		informer := metadatainformer.NewFilteredMetadataInformer(o.client.metadata, resource, metav1.NamespaceAll, 0, nil, nil).Informer()
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { o.nudge() },
			DeleteFunc: func(any) { o.nudge() },
			UpdateFunc: func(before, after any) {
				if revisionOf(before.(metav1.Object)) != revisionOf(after.(metav1.Object)) {
					o.nudge()
				}
			},
		}); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
	}
	loop.Go(func() { o.run(ctx) })
	return nil
}

func (o *Operator) run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.wake:
		case <-retry:
		}
		retry = nil
		if o.act(ctx) != nil {
			retry = time.After(200 * time.Millisecond)
		}
	}
}

// act reconciles once. It reads past the informers, so that no cache can hide
// a change from the delay.
func (o *Operator) act(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.paused {
		return errHeld
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	found, revisions := snapshot{}, map[types.UID]string{}
	for _, source := range o.sources {
		list, err := o.client.dynamic.Resource(source.resource()).List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("%s: %w", source.plural, err)
		}
		found[source.kind] = list.Items
		for _, item := range list.Items {
			revisions[item.GetUID()] = revisionOf(&item)
		}
	}
	if !maps.Equal(revisions, o.revisions) {
		o.revisions, o.changedAt = revisions, time.Now()
	}
	if time.Since(o.changedAt) < o.delay {
		return errHeld
	}
	return o.reconcile(ctx, found)
}

// revisionOf changes with an object's spec, or with any of one that has no generation, such as a ConfigMap.
func revisionOf(object metav1.Object) string {
	if object.GetGeneration() == 0 {
		return object.GetResourceVersion()
	}
	return fmt.Sprint(object.GetGeneration())
}

// specOf reads a custom resource's spec.
func specOf[Spec any](object *unstructured.Unstructured) (Spec, error) {
	var spec Spec
	content, err := json.Marshal(object.Object["spec"])
	if err == nil {
		err = json.Unmarshal(content, &spec)
	}
	if err != nil {
		return spec, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return spec, nil
}
