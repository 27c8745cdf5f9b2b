package step

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Verify checks the nodes that pods are on.
type Verify struct {
	WorkloadTarget
	OnNodes    placement.Selector `json:"onNodes" doc:"Every pod's node must have these labels."`
	NotOnNodes placement.Selector `json:"notOnNodes" doc:"No pod's node may have these labels."`
	Each       spec.Expr          `json:"each" sees:"pod node" doc:"Must hold for every pod and its node."`
}

// Check demands something to verify.
func (v *Verify) Check(given spec.Given) error {
	if given("onNodes", "notOnNodes", "each") == 0 {
		return errors.New("there is nothing to verify; give onNodes, notOnNodes or each")
	}
	return v.Target.Check(given)
}

// Run implements Action.
func (v *Verify) Run(ctx context.Context, r Runner) (Outputs, error) {
	workloads, err := v.scheduled(ctx, r)
	if err != nil || len(workloads) == 0 && v.Optional {
		return nil, err
	}
	var pods []*corev1.Pod
	var faults []string
	for _, w := range workloads {
		for _, pod := range w.Pods {
			if pod.Spec.NodeName == "" && !workload.Terminating(pod) {
				faults = append(faults, workload.Trouble(pod))
			}
		}
		placed := slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" || workload.Terminating(pod) })
		pods = append(pods, placed...)
		if len(placed) == 0 && w.Desired > 0 {
			faults = append(faults, fmt.Sprintf("%s has no running pod", w.Ref))
		}
	}
	if len(pods) == 0 && faults == nil {
		faults = []string{"there is no pod to verify"}
	}
	nodes, whole, err := v.read(ctx, r, pods)
	if err != nil {
		return nil, err
	}
	var saw []Observation
	var open []string
	for i, pod := range pods {
		if v.Each.IsSet() && whole[i] == nil {
			continue // it has gone since, as when an autoscaler removes it
		}
		name, possible := cluster.Pods.Ref(pod).String(), r.PossibleNodes(pod)
		var wrong []string
		for _, node := range possible {
			fault, err := v.fault(whole[i], nodes[node], node)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			} else if fault != "" {
				wrong = append(wrong, fault)
			}
		}
		saw = append(saw, Observation{Of: name, Name: "node", Value: text.Fold(possible, " or ")})
		if len(wrong) == len(possible) {
			faults = append(faults, name+" is on "+wrong[0])
		} else if wrong != nil {
			open = append(open, name+" may be on "+wrong[0])
		}
	}
	if saw == nil && faults == nil {
		faults = []string{"every pod went while it was being checked"}
	}
	r.Asserted(Assertion{That: v.claim(), Passed: faults == nil && open == nil, Saw: saw})
	if faults != nil {
		return nil, unmet("%s", text.Fold(faults, "\n"))
	} else if open != nil {
		return nil, fmt.Errorf("%s; where the scheduler puts it is %w", open[0], cluster.ErrUnknowable)
	}
	return nil, nil
}

// scheduled surveys the target once the scheduler has tried each of its pods.
func (v *Verify) scheduled(ctx context.Context, r Runner) ([]*workload.Workload, error) {
	workloads, err := v.survey(ctx, r)
	if err != nil || untried(workloads).Done() {
		return workloads, err
	}
	refs := cluster.RefsOf(workloads, func(w *workload.Workload) cluster.Ref { return w.Ref })
	err = r.Await(ctx, func(ctx context.Context, from cluster.Reader) (_ cluster.Progress, err error) {
		workloads, err = workload.Survey(ctx, from, refs)
		return untried(workloads), err
	})
	return workloads, err
}

func untried(workloads []*workload.Workload) (p cluster.Progress) {
	for _, w := range workloads {
		for _, pod := range w.Pods {
			if workload.Untried(pod) {
				p.Wait(pod.UID, "%s", workload.Trouble(pod))
			}
		}
	}
	return p
}

// read returns the pods' nodes by name and, if `each` needs them, the whole pods.
func (v *Verify) read(ctx context.Context, r Runner, pods []*corev1.Pod) (map[string]*cluster.Object, []*cluster.Object, error) {
	nodes := map[string]*cluster.Object{}
	var nodeRefs, podRefs []cluster.Ref
	for _, pod := range pods {
		podRefs = append(podRefs, cluster.Pods.Ref(pod))
		for _, name := range r.PossibleNodes(pod) {
			if _, seen := nodes[name]; !seen {
				nodes[name], nodeRefs = nil, append(nodeRefs, cluster.Ref{Resource: cluster.Nodes, Name: name})
			}
		}
	}
	objects, err := cluster.GetAll(ctx, r, nodeRefs, detailFor(v.Each))
	for i, node := range objects {
		nodes[nodeRefs[i].Name] = node
	}
	if err != nil || !v.Each.IsSet() {
		return nodes, make([]*cluster.Object, len(pods)), err
	}
	objects, err = cluster.GetAll(ctx, r, podRefs, cluster.WithStatus)
	return nodes, objects, err
}

// fault says what is wrong with the pod being on that node, or "".
func (v *Verify) fault(pod, node *cluster.Object, name string) (string, error) {
	if node == nil {
		return name + ", which no longer exists", nil
	}
	switch set := labels.Set(node.GetLabels()); {
	case v.OnNodes.Selector != nil && !v.OnNodes.Matches(set):
		return fmt.Sprintf("%s, which does not match %s", name, v.OnNodes), nil
	case v.NotOnNodes.Selector != nil && v.NotOnNodes.Matches(set):
		return fmt.Sprintf("%s, which matches %s", name, v.NotOnNodes), nil
	case !v.Each.IsSet():
		return "", nil
	}
	if cluster.NodeOf(pod) != name {
		pod = pod.DeepCopy()
		pod.Object["spec"].(map[string]any)["nodeName"] = name
	}
	scope := v.Each.Scope.With("pod", pod.Object).With("node", node.Object)
	if holds, err := v.Each.Holds(scope); holds || err != nil {
		return "", err
	}
	return name + ", where " + falsehood(v.Each, observe("", v.Each, scope)), nil
}

func (v *Verify) claim() string {
	var parts []string
	if v.OnNodes.Selector != nil {
		parts = append(parts, "every pod is on nodes with "+v.OnNodes.String())
	}
	if v.NotOnNodes.Selector != nil {
		parts = append(parts, "no pod is on nodes with "+v.NotOnNodes.String())
	}
	if v.Each.IsSet() {
		parts = append(parts, v.Each.String())
	}
	return strings.Join(parts, "; ")
}
