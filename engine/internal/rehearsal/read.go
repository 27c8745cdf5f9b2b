package rehearsal

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Doubts say why what a step has read may not be so in the run. Each is a reason,
// or "".
type Doubts struct {
	// Present is about an object that it found.
	Present string
	// Absent is about objects that it did not find, but that may be there by then.
	Absent string
	// Accepted is about a write that was played though the server refused its dry run.
	Accepted string
}

// Resolve implements cluster.Source.
func (c *Cluster) Resolve(ctx context.Context, name string) (cluster.Resource, error) {
	resource, err := c.store.Resolve(ctx, name)
	if err != nil {
		c.suspectAbsence("")
	}
	return resource, err
}

// Catalog returns what the real cluster serves.
func (c *Cluster) Catalog(ctx context.Context) (cluster.Catalog, error) {
	return cluster.CatalogOf(ctx, c.store.Source())
}

// Schema implements cluster.Source.
func (c *Cluster) Schema(ctx context.Context, resource cluster.Resource) (*cluster.Schema, error) {
	return c.store.Schema(ctx, resource)
}

// Typed implements cluster.Source.
func (c *Cluster) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	return observed(ctx, c, q, c.store.Typed)
}

// Objects implements cluster.Source.
func (c *Cluster) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	return observed(ctx, c, q, c.store.Objects)
}

// Indexes is for cluster.Indexes. A namespace with something doubtful in it has to be read whole,
// so that the step comes across that.
func (c *Cluster) Indexes(ctx context.Context, namespace string) bool {
	c.world.Settle(ctx)
	return c.doubts.Present != "" || c.world.Doubts.Spare(namespace, cluster.Pods, cluster.ReplicaSets, cluster.Revisions)
}

// observed reads as a step does: after the controllers have acted, and noting
// whatever is doubtful in the answer.
func observed[T metav1.Object](ctx context.Context, c *Cluster, q cluster.Query, read func(context.Context, cluster.Query) ([]T, error)) ([]T, error) {
	if slices.Contains([]cluster.Resource{cluster.Pods, cluster.ReplicaSets, cluster.Revisions}, q.Resource) || q.Resource.IsWorkload() {
		c.world.Settle(ctx)
	}
	objects, err := read(ctx, q)
	if len(objects) == 0 || q.Name == "" || q.Resource.IsCustom() {
		c.suspectAbsence(q.Namespace)
	}
	for i := 0; i < len(objects) && c.doubts.Present == ""; i++ {
		c.doubts.Present = c.world.Doubts.About(objects[i])
	}
	return objects, err
}

func (c *Cluster) suspectAbsence(namespace string) {
	if c.doubts.Absent == "" {
		c.doubts.Absent = c.world.Doubts.Absence(namespace)
	}
}

// PossibleNodes implements cluster.Reader.
func (c *Cluster) PossibleNodes(pod *corev1.Pod) []string {
	return c.world.Scheduler.PossibleNodes(pod)
}

// DoubtNode notes that a step depends on which node a pod is on.
func (c *Cluster) DoubtNode(pod types.UID) {
	if c.world.Scheduler.HasChoice(pod) {
		c.doubts.Present = cmp.Or(c.doubts.Present, "it depends on which of several nodes the scheduler picks")
	}
}

// Admit implements cluster.Reader.
func (c *Cluster) Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	pod = pod.DeepCopy()
	c.probeKnown = c.store.Load(ctx, cluster.Namespaces, "") == nil
	if err := c.world.Admit(ctx, pod); err != nil {
		return nil, apierrors.NewForbidden(cluster.Pods.GVR().GroupResource(), pod.Name, err)
	}
	return pod, nil
}
