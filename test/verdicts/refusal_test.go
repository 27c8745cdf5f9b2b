package verdicts

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/test/drive"
)

// lasting is how long a pod must wait for a node before that counts as harm. A
// shorter wait is a pod that leaves making room for the one that comes.
const lasting = 2 * time.Second

// A forcing is what the oracle has seen of a refused run that was forced, and not rolled back.
type forcing struct {
	aftermath
	// failed is set if the run did not succeed, and failedSteps holds the keys of the steps to blame.
	failed      bool
	failedSteps []string
	// unevictable holds the pods whose eviction the API server refused.
	unevictable []object
	// uncreatable holds the controllers that could not create a pod.
	uncreatable []object
}

// judgeRefusal returns the harms that the plan named if none of them came about.
func (f forcing) judgeRefusal(plan *drive.Result) []string {
	var faults []string
	for _, finding := range plan.Findings {
		if !finding.Blocks {
			continue
		}
		if f.cameAbout(finding) {
			return nil
		}
		faults = append(faults, fmt.Sprintf("%s did not come about: %s: %s", finding.Kind, finding.Object, finding.Cause))
	}
	for _, key := range failedSteps(plan) {
		if slices.Contains(f.failedSteps, key) {
			return nil
		}
		faults = append(faults, fmt.Sprintf("step %s did not fail", key))
	}
	if faults == nil && !f.failed {
		return []string{"the run succeeded, though the plan said: " + plan.Reason}
	}
	return faults
}

func failedSteps(result *drive.Result) (keys []string) {
	for _, step := range result.Steps {
		if step.Status == "failed" && !step.Undo {
			keys = append(keys, step.Key)
		}
	}
	return keys
}

func namedBy(finding drive.Finding) object {
	return object{strings.ToLower(finding.Object.Kind), finding.Object.Namespace, finding.Object.Name}
}

func (f forcing) cameAbout(finding drive.Finding) bool {
	named := namedBy(finding)
	for i := range f.before.budgets {
		if budget := &f.before.budgets[i]; objectOf("poddisruptionbudget", budget) == named {
			return f.offended(budget)
		}
	}
	w, isWorkload := f.behind(named)
	switch {
	case !isWorkload:
		// A quota, a claim or a node: it must have stopped the run, or kept some workload's pods out.
		return slices.Contains(f.failedSteps, finding.Step) || slices.ContainsFunc(f.atRest.workloads, f.keptOut)
	case finding.Kind == "pending":
		return f.keptOut(w)
	case finding.Kind == "stranded" && w.kind == "daemonset":
		return len(f.atRest.daemonNodes(w.template)) < len(f.before.daemonNodes(w.template))
	default:
		return f.keptOut(w) || f.loss(w, f.atRest) != ""
	}
}

// behind returns the workload of that name, or the one that owns the pod of that name.
func (f forcing) behind(named object) (workload, bool) {
	for _, w := range slices.Concat(f.before.workloads, f.atRest.workloads) {
		if w.object == named || slices.ContainsFunc(f.before.podsOf(w), func(pod *corev1.Pod) bool { return objectOf("pod", pod) == named }) {
			return w, true
		}
	}
	return workload{}, false
}

// keptOut reports whether a new pod of the workload found no node, or was refused at admission.
func (f forcing) keptOut(w workload) bool {
	isNew := func(pod *corev1.Pod) bool {
		return w.owns(pod) && !slices.ContainsFunc(f.before.pods, func(old corev1.Pod) bool { return old.UID == pod.UID })
	}
	waits := slices.ContainsFunc(f.atRest.podsOf(w), func(pod *corev1.Pod) bool { return isNew(pod) && unschedulable(pod) })
	if waits || f.history.longestWait(f.atRest.at, isNew) >= lasting {
		return true
	}
	// A Deployment's pods are created by ReplicaSets that are named after it.
	refused := slices.ContainsFunc(f.uncreatable, func(o object) bool {
		return o.namespace == w.namespace && (o.name == w.name || strings.HasPrefix(o.name, w.name+"-"))
	})
	now, _ := f.atRest.workload(w.object)
	short := len(f.atRest.podsOf(w)) < now.wants
	stale := rolledOut(func(o object) bool { return o == w.object })(f.before, f.atRest) != nil
	return refused && (f.failed || short || stale)
}

// offended reports whether the budget stopped the run, or had fewer healthy pods than it demands.
func (f forcing) offended(budget *policyv1.PodDisruptionBudget) bool {
	covers := func(pod *corev1.Pod) bool {
		return pod.Namespace == budget.Namespace && labels.SelectorFromSet(budget.Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels))
	}
	stopped := f.failed && slices.ContainsFunc(f.history, func(seen sighting) bool {
		return covers(seen.pod) && slices.Contains(f.unevictable, objectOf("pod", seen.pod))
	})
	// A budget that cannot be computed has no figures, and allows no disruption.
	floor := min(budget.Status.DesiredHealthy, budget.Status.CurrentHealthy)
	if budget.Status.ExpectedPods == 0 {
		floor = int32(len(slices.DeleteFunc(slices.Clone(f.before.pods), func(pod corev1.Pod) bool { return !covers(&pod) || !serving(&pod) })))
	}
	return stopped || f.history.fewestServing(f.before.at, covers) < int(floor)
}
