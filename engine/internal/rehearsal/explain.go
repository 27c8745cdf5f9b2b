package rehearsal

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
func (c *Cluster) Explain(ctx context.Context, ref cluster.Ref) (*Explanation, error) {
	found, err := workload.Survey(ctx, raw{c}, []cluster.Ref{ref})
	if err != nil {
		return nil, err
	}
	w := found[0]
	if w.Object == nil {
		return nil, fmt.Errorf("%s: not found; check the name and the namespace", ref)
	}
	if !c.startScheduler(ctx) {
		return nil, cmp.Or(c.failure, errors.New("cannot tell "+strings.Join(c.gaps, "; ")))
	}
	e := &Explanation{Object: w.Ref}
	pod, isPod := w.Object.(*corev1.Pod)
	if i := slices.IndexFunc(w.Pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == "" }); !isPod && i >= 0 {
		pod = w.Pods[i]
	}
	if pod != nil {
		e.Pod, e.Node = pod.Name, pod.Spec.NodeName
	} else {
		pod, e.Admission = c.nextPod(ctx, w)
	}
	fit := c.fit(ctx, pod)
	e.Groups, e.Unmodelled = fit.Explain(), slices.Concat(fit.Unmodelled(), c.gaps)
	if fit.MayPreempt() {
		e.Unmodelled = append(e.Unmodelled, "it may get a node by preempting pods of lower priority")
	}
	return e, c.failure
}

// nextPod returns the pod that a workload would make, and what admission does to it.
func (c *Cluster) nextPod(ctx context.Context, w *workload.Workload) (*corev1.Pod, []string) {
	g := c.group(w.Ref)
	for _, pod := range w.Pods {
		// A DaemonSet's next pod takes the place of the one on its node.
		if g.sibling = pod; w.Ref.Resource == cluster.DaemonSets {
			c.setPod(pod, nil)
		}
	}
	pod := c.draft(g, w.Template, w.Object, w.Ref.Resource)
	if w.Ref.Resource == cluster.DaemonSets {
		pod.Spec.Tolerations = schedule.DaemonTolerations(&w.Template.Spec)
	}
	if err := c.admit(ctx, pod); err != nil {
		return pod, []string{"admission refuses the pod: " + err.Error()}
	}
	added := placement.Labels(maps.Clone(pod.Spec.NodeSelector))
	if maps.DeleteFunc(added, func(key, _ string) bool { _, own := w.Template.Spec.NodeSelector[key]; return own }); len(added) > 0 {
		return pod, []string{"admission adds the node selector " + added.String()}
	}
	return pod, nil
}
