package effect

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// taintPatience is how long Kubernetes is given to act on a taint.
const taintPatience = 30 * time.Second

// A doom is a pod that a new NoExecute taint will have deleted, after a time.
type doom struct {
	pod   *corev1.Pod
	after time.Duration
}

// A tainting follows the pods that a round of writes makes Kubernetes delete. It is
// here rather than in the taint step since a patch or an undo can taint too.
type tainting struct {
	step *Step
	// writes and taints hold, by node, the write and the NoExecute taints that it adds.
	writes map[string]*write
	taints map[string][]corev1.Taint
	doomed []doom
	// stop gives the pods that have been on the nodes since before they were listed.
	stop func() []*corev1.Pod
}

func (s *Step) watchTaints(ctx context.Context, due []*write) (*tainting, error) {
	t := &tainting{step: s, writes: map[string]*write{}, taints: map[string][]corev1.Taint{}, stop: func() []*corev1.Pod { return nil }}
	for _, w := range due {
		if w.Ref.Resource != cluster.Nodes {
			continue
		}
		if added := schedule.NewlyEvicting(cluster.Taints(fieldsOf(w.before)), cluster.Taints(fieldsOf(w.after))); added != nil {
			t.writes[w.Ref.Name], t.taints[w.Ref.Name] = w, added
		}
	}
	if len(t.taints) == 0 {
		return t, nil
	}
	pods, err := cluster.List[*corev1.Pod](ctx, s.Reader, t.query())
	if s.Aside.Excuses(err) {
		return t, nil
	}
	if err != nil {
		return nil, err
	}
	t.condemn(slices.DeleteFunc(pods, workload.Terminating))
	t.stop, err = s.Aside.Follow(ctx, t.query())
	return t, err
}

func (t *tainting) query() cluster.Query {
	return cluster.Query{Resource: cluster.Pods, Nodes: slices.Sorted(maps.Keys(t.taints))}
}

// condemn adds those of the pods that the taints delete.
func (t *tainting) condemn(pods []*corev1.Pod) {
	for _, pod := range pods {
		evicted, after := schedule.Eviction(pod, t.taints[pod.Spec.NodeName])
		if evicted && !workload.Mirror(pod) {
			t.doomed = append(t.doomed, doom{pod, after})
		}
	}
}

func (t *tainting) intents(ctx context.Context) ([]ledger.Deed, error) {
	removals := make([]cluster.Removal, len(t.doomed))
	for i, d := range t.doomed {
		removals[i] = cluster.Removal{Pod: d.pod, Cause: cluster.ByTaint}
	}
	return t.step.intendRemovals(ctx, removals)
}

// announce returns attempts that only put the evictions in the journal. Kubernetes
// makes them, so their intents stay open until they are witnessed or settled.
func (t *tainting) announce(ctx context.Context) ([]Attempt, error) {
	intents, err := t.intents(ctx)
	attempts := make([]Attempt, len(intents))
	for i, intent := range intents {
		attempts[i] = Attempt{Intent: intent, Apply: func(context.Context, Writer) Outcome { return Outcome{Unknown: true} }}
	}
	return attempts, err
}

// witness waits until the taints that were stored have deleted their pods, and journals
// those. Later steps would otherwise judge pods that are as good as gone.
func (t *tainting) witness(ctx context.Context) error {
	maps.DeleteFunc(t.taints, func(node string, _ []corev1.Taint) bool { return t.writes[node].stored == nil })
	t.doomed = slices.DeleteFunc(t.doomed, func(d doom) bool { return t.taints[d.pod.Spec.NodeName] == nil })
	if err := t.witnessDoomed(ctx); err != nil {
		return err // what did go is settled later
	}
	// Others may have landed on the nodes since those were listed.
	t.doomed = nil
	t.condemn(slices.DeleteFunc(t.stop(), func(pod *corev1.Pod) bool { return t.step.Ledger.Doomed(pod.UID) }))
	return t.witnessDoomed(ctx)
}

func (t *tainting) witnessDoomed(ctx context.Context) error {
	if len(t.doomed) == 0 {
		return nil
	}
	intents, err := t.intents(ctx)
	if err != nil {
		return err
	}
	staying, err := t.awaitDeletions(ctx)
	if err != nil {
		return err
	}
	for i, d := range t.doomed {
		intents[i].Eviction.Possible = staying[d.pod.UID]
		intents[i].Eviction.After = text.OptionalDuration(d.after)
	}
	t.step.Witness(intents...)
	return nil
}

// awaitDeletions returns the pods that are left once those that tolerate nothing have gone.
func (t *tainting) awaitDeletions(ctx context.Context) (map[types.UID]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, taintPatience+time.Duration(len(t.doomed))*100*time.Millisecond)
	defer cancel()
	staying := map[types.UID]bool{}
	return staying, t.step.Await(ctx, func(ctx context.Context, from cluster.Reader) (cluster.Progress, error) {
		pods, err := cluster.List[*corev1.Pod](ctx, from, t.query())
		clear(staying)
		for _, pod := range pods {
			staying[pod.UID] = !workload.Terminating(pod)
		}
		p := cluster.Progress{Total: len(t.doomed)}
		for _, d := range t.doomed {
			if d.after == 0 && staying[d.pod.UID] {
				p.Wait("", "%s has not been deleted for the taint yet", cluster.Pods.Ref(d.pod))
			}
		}
		p.Ready = p.Total - len(p.Waiting)
		return p, err
	})
}
