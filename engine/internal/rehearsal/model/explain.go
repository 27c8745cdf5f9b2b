package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/workload"
)

// An Explanation says, node by node, where a pod fits and why it does not.
type Explanation struct {
	Object cluster.Ref `json:"object"`
	// Pod is the pod that is explained, and Node the one that it is on. Both are
	// empty where it is the next pod that a workload would make.
	Pod  string `json:"pod,omitempty"`
	Node string `json:"node,omitempty"`
	// Admission says what admission adds to that pod, or why it refuses it.
	Admission []string `json:"admission,omitempty"`
	// Unmodelled says why the answer may be wrong.
	Unmodelled []string         `json:"unmodelled,omitempty"`
	Groups     []schedule.Group `json:"groups"`
}

// Explain explains a pod. For a workload it takes one that has no node, or else
// the next that it would make.
func (w *World) Explain(ctx context.Context, ref cluster.Ref) (*Explanation, error) {
	all, err := workload.Survey(ctx, w.Store, []cluster.Ref{ref})
	if err != nil {
		return nil, err
	}
	found := all[0]
	if found.Object == nil {
		return nil, fmt.Errorf("%s: not found; check the name and the namespace", ref)
	}
	if !w.Scheduler.start(ctx) {
		return nil, cmp.Or(w.Report.Err(), errors.New("cannot tell "+strings.Join(w.Report.Gaps(), "; ")))
	}
	e := &Explanation{Object: found.Ref}
	pod, isPod := found.Object.(*corev1.Pod)
	if i := slices.IndexFunc(found.Pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == "" }); !isPod && i >= 0 {
		pod = found.Pods[i]
	}
	if pod != nil {
		e.Pod, e.Node = pod.Name, pod.Spec.NodeName
	} else {
		pod, e.Admission = w.nextPod(ctx, found)
	}
	fit := w.Scheduler.fit(ctx, pod)
	e.Groups, e.Unmodelled = fit.Explain(), slices.Concat(fit.Unmodelled(), w.Report.Gaps())
	if fit.MayPreempt() {
		e.Unmodelled = append(e.Unmodelled, "it may get a node by preempting pods of lower priority")
	}
	return e, w.Report.Err()
}

// nextPod returns the pod that a workload would make, and what admission does to it.
func (w *World) nextPod(ctx context.Context, found *workload.Workload) (*corev1.Pod, []string) {
	g := w.groups.get(found.Ref)
	for _, pod := range found.Pods {
		g.sibling = pod
		// A DaemonSet's next pod takes the place of the one on its node.
		if found.Ref.Resource == cluster.DaemonSets {
			w.Store.RemovePod(pod)
		}
	}
	pod := w.Pods.draft(ctx, g, found.Template, found.Object, found.Ref.Resource)
	if found.Ref.Resource == cluster.DaemonSets {
		pod.Spec.Tolerations = schedule.DaemonTolerations(&found.Template.Spec)
	}
	if err := w.Admit(ctx, pod); err != nil {
		return pod, []string{"admission refuses the pod: " + err.Error()}
	}
	if obstacle := w.Vet(ctx, pod); obstacle != nil {
		return pod, []string{obstacle.Cause}
	}
	added := placement.Labels(maps.Clone(pod.Spec.NodeSelector))
	for key := range found.Template.Spec.NodeSelector {
		delete(added, key)
	}
	if len(added) > 0 {
		return pod, []string{"admission adds the node selector " + added.String()}
	}
	return pod, nil
}
