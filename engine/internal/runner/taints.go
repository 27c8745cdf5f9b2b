package runner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A doom is a pod that a new NoExecute taint will have deleted, after a time.
type doom struct {
	pod   *corev1.Pod
	after time.Duration
}

// doomedBy journals the pods that the writes will make Kubernetes delete. It is
// here rather than in the taint step since a patch or a rollback can taint too.
func (r *stepRun) doomedBy(ctx context.Context, due []*attempt) ([]doom, error) {
	taints := map[string][]corev1.Taint{}
	for _, a := range due {
		if a.Ref.Resource != cluster.Nodes {
			continue
		}
		if added := schedule.NewlyEvicting(step.Taints(fieldsOf(a.before)), step.Taints(fieldsOf(a.after))); added != nil {
			taints[a.Ref.Name] = added
		}
	}
	if len(taints) == 0 {
		return nil, nil
	}
	pods, err := cluster.List[*corev1.Pod](ctx, r.reader, cluster.Query{Resource: cluster.Pods, Nodes: slices.Sorted(maps.Keys(taints))})
	if r.watcher != nil && (errors.Is(err, cluster.ErrUnknowable) || apierrors.IsForbidden(err)) {
		return nil, nil // the rehearsal says that it could not look
	}
	var doomed []doom
	var removals []cluster.Removal
	var victims []*corev1.Pod
	for _, pod := range pods {
		if evicted, after := schedule.Eviction(pod, taints[pod.Spec.NodeName]); evicted && !workload.Terminating(pod) && !workload.Mirror(pod) {
			doomed, victims = append(doomed, doom{pod, after}), append(victims, pod)
			removals = append(removals, cluster.Removal{Pod: pod, Cause: cluster.ByTaint})
		}
	}
	if err == nil {
		err = r.announce(ctx, removals)
	}
	if err != nil || r.reversed {
		return doomed, err
	}
	owners, err := workload.Behind(ctx, r.reader, victims)
	if err == nil {
		_, err = r.Affects(ctx, owners)
	}
	return doomed, err
}

// taintPatience is how long Kubernetes is given to act on a taint.
const taintPatience = 30 * time.Second

// witness waits until the taints have deleted their pods, and journals those.
// Later steps would otherwise judge pods that are as good as gone.
func (r *stepRun) witness(ctx context.Context, doomed []doom, due []*attempt) error {
	tainted := map[string]bool{}
	for _, a := range due {
		if len(a.stored.Fields) > 0 {
			tainted[a.Ref.Name] = true
		}
	}
	if doomed = slices.DeleteFunc(doomed, func(d doom) bool { return !tainted[d.pod.Spec.NodeName] }); len(doomed) == 0 {
		return nil
	}
	staying := map[types.UID]bool{}
	patient, cancel := context.WithTimeout(ctx, taintPatience+time.Duration(len(doomed))*100*time.Millisecond)
	defer cancel()
	err := r.Await(patient, func(ctx context.Context, from cluster.Reader) (cluster.Progress, error) {
		pods, err := cluster.List[*corev1.Pod](ctx, from, cluster.Query{Resource: cluster.Pods, Nodes: slices.Sorted(maps.Keys(tainted))})
		clear(staying)
		for _, pod := range pods {
			staying[pod.UID] = !workload.Terminating(pod)
		}
		p := cluster.Progress{Total: len(doomed)}
		for _, d := range doomed {
			if d.after == 0 && staying[d.pod.UID] {
				p.Wait("", "%s has not been deleted for the taint yet", cluster.Pods.Ref(d.pod))
			}
		}
		p.Ready = p.Total - len(p.Waiting)
		return p, err
	})
	if err != nil {
		return err // what did go is settled later
	}
	evictions := make([]journal.Eviction, len(doomed))
	for i, d := range doomed {
		evictions[i] = r.evicting[d.pod.UID]
		evictions[i].After, evictions[i].Possible = durationText(d.after), staying[d.pod.UID]
	}
	r.record(journal.Record{Type: journal.Evicted, StepKey: r.entry.Key, Evictions: evictions})
	return nil
}
