package faults_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A rival is another writer, who keeps adding taints to the nodes. They are
// PreferNoSchedule, so they keep no pod off, but they share the run's list.
type rival struct {
	nodes corev1client.NodeInterface

	mu      sync.Mutex
	serial  int
	added   map[string][]string // the keys that the API server accepted, by node
	crossed map[string]bool
}

func newRival(nodes corev1client.NodeInterface) *rival {
	return &rival{nodes: nodes, added: map[string][]string{}, crossed: map[string]bool{}}
}

// start taints the nodes in turn until stop is called.
func (r *rival) start(ctx context.Context, names []string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		pace := time.NewTicker(150 * time.Millisecond)
		defer pace.Stop()
		for i := 0; ctx.Err() == nil; i++ {
			r.mu.Lock()
			r.taint(ctx, names[i%len(names)])
			r.mu.Unlock()
			<-pace.C
		}
	})
	return func() { cancel(); running.Wait() }
}

// cross taints a node between the program's read and its write, every other time,
// so that the two meet however fast the machine is.
func (r *rival) cross(ctx context.Context, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.crossed[name] = !r.crossed[name]
	if r.crossed[name] {
		r.taint(ctx, name)
	}
}

// taint may fail, as in a conflict or an outage. Then nothing is owed to it.
func (r *rival) taint(ctx context.Context, name string) {
	node, err := r.nodes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return
	}
	r.serial++
	key := fmt.Sprint(foreignPrefix, r.serial)
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
	if _, err := r.nodes.Update(ctx, node, metav1.UpdateOptions{FieldManager: "rival"}); err == nil {
		r.added[name] = append(r.added[name], key)
	}
}

// forget runs remove, which deletes a node, and gives up the taints that it had.
func (r *rival) forget(name string, remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	remove()
	delete(r.added, name)
}

// mustHaveLostNothing returns how many taints it checked.
func (r *rival) mustHaveLostNothing(t *testing.T) (count int) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, keys := range r.added {
		node, err := r.nodes.Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		for _, key := range keys {
			count++
			if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }) {
				t.Errorf("node %s has lost the other writer's taint %s", name, key)
			}
		}
	}
	return count
}
