package live

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Follow gathers each pod that a query picks from now on, however briefly, unless it
// was on its way out already. The function that it returns ends that, and gives the pods.
func (c *Cluster) Follow(ctx context.Context, q cluster.Query) (func() []*corev1.Pod, error) {
	var mu sync.Mutex
	seen := map[types.UID]*corev1.Pod{}
	following, cancel := context.WithCancel(ctx)
	w := c.newWatcher(following, func(object metav1.Object) {
		mu.Lock()
		defer mu.Unlock()
		if matcher(q)(object) && object.GetDeletionTimestamp() == nil {
			seen[object.GetUID()] = object.(*corev1.Pod)
		}
	})
	stop := func() []*corev1.Pod {
		cancel()
		w.running.Wait()
		pods := slices.Collect(maps.Values(seen))
		cluster.Sort(pods)
		return pods
	}
	if _, err := w.Typed(ctx, q); err != nil {
		stop()
		return nil, err
	}
	w.start()
	return stop, nil
}
