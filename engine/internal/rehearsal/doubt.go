package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Doubts say why what a step has read may not be so in the run. Each is a reason,
// or "".
type Doubts struct {
	// Present is about an object that it found.
	Present string
	// Absent is about objects that it did not find, but that may be there by then.
	Absent string
}

type doubting struct {
	doubts Doubts
	// doubtful says why an object's state is not known, and murky why a namespace,
	// or with "" any, may have objects that the copy lacks.
	doubtful map[types.UID]string
	murky    map[string]string
	// awaited says why checks on an object cannot be trusted, though what the run
	// does to it can still be foreseen.
	awaited map[types.UID]string
	// doomed holds the pods and workloads that are sure never to get any further.
	doomed map[types.UID]bool
}

func newDoubting() doubting {
	return doubting{doubtful: map[types.UID]string{}, murky: map[string]string{}, awaited: map[types.UID]string{}, doomed: map[types.UID]bool{}}
}

func (c *Cluster) doubtAbout(object metav1.Object) string {
	why := cmp.Or(c.doubtful[object.GetUID()], c.awaited[object.GetUID()])
	for _, owner := range object.GetOwnerReferences() {
		why = cmp.Or(why, c.doubtful[owner.UID])
	}
	return why
}

// stopWaiting notes what an unmet wait leaves open. Where the pods of a rollout
// that is stuck end up is not known either, until their template changes again.
func (c *Cluster) stopWaiting(p cluster.Progress) {
	why := fmt.Sprintf("step %s waits for something that is not modelled", c.step)
	for _, uid := range slices.Concat(p.On, p.Awaits) {
		c.awaited[uid] = why
	}
	for _, uid := range p.On {
		c.doubtful[uid] = cmp.Or(c.doubtful[uid], why)
	}
	delete(c.awaited, "")
	delete(c.doubtful, "")
}

func (c *Cluster) suspectAbsence(namespace string) {
	c.doubts.Absent = cmp.Or(c.doubts.Absent, c.murky[namespace], c.murky[""])
	if namespace == "" && c.doubts.Absent == "" && len(c.murky) > 0 {
		c.doubts.Absent = c.murky[slices.Min(slices.Collect(maps.Keys(c.murky)))]
	}
}

// obscure marks an object whose effects are not modelled, and all that it owns.
func (c *Cluster) obscure(ctx context.Context, ref cluster.Ref, why string) {
	c.doubtful[ref.UID], c.murky[ref.Namespace] = why, why
	if Imagined(ref.UID) || !ref.IsCustom() {
		return
	}
	owned, _ := workload.Owned(ctx, raw{c}, ref, "") // what cannot be read cannot be trusted by mistake
	for _, w := range owned {
		c.distrust(ctx, w, why)
	}
}

// distrust marks a workload, and through its ReplicaSets its pods.
func (c *Cluster) distrust(ctx context.Context, ref cluster.Ref, why string) {
	if c.doubtful[ref.UID] != "" {
		return
	}
	if c.doubtful[ref.UID] = why; ref.Resource == cluster.Deployments {
		for _, set := range c.setsOf(ctx, ref) {
			c.doubtful[set.UID] = why
		}
	}
}

// DoubtNode notes that a step depends on which node a pod is on.
func (c *Cluster) DoubtNode(pod types.UID) {
	if set := c.possible[pod]; set != nil && len(set.names) > 1 {
		c.doubts.Present = cmp.Or(c.doubts.Present, "it depends on which of several nodes the scheduler picks")
	}
}
