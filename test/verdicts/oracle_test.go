package verdicts

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// An aftermath is what the oracle has seen of a command that claims to have
// succeeded, or to have rolled back.
type aftermath struct {
	// before was read before the run, atExit as the command ended, and atRest
	// once the controllers had nothing more to do.
	before, atExit, atRest *reading
	history                history
	// others holds what other people and controllers have done since before.
	others []edit
	// mayLose is set if the user has accepted the loss of what no controller brings back.
	mayLose bool
	// retired is a node that the runbook itself deletes, which excuses no loss.
	retired string
}

// A claim is something that a step promises about pods. It returns how that is untrue.
type claim func(before, now *reading) []string

// judgeSuccess returns the ways in which "succeeded" is untrue.
func (a aftermath) judgeSuccess(asked []edit, claims []claim) []string {
	faults := a.judge(a.before.facts.after(asked...))
	for _, c := range claims {
		faults = append(faults, c(a.before, a.atRest)...)
	}
	return faults
}

// judgeRollback returns the ways in which "rolled back" is untrue.
func (a aftermath) judgeRollback() []string {
	faults := a.judge(a.before.facts)
	for _, w := range a.before.workloads {
		for _, pod := range a.atRest.podsOf(w) {
			// A Deployment that is short of pods removes none, not even a broken one.
			kept := w.kind == "deployment" && a.before.available(w) < w.wants && !serving(pod)
			if image(pod.Spec) != image(w.template) && a.atRest.alive(pod.Spec.NodeName) && !kept {
				faults = append(faults, fmt.Sprintf("%s: %s still runs %s", w.object, pod.Name, image(pod.Spec)))
			}
		}
	}
	return faults
}

// judgeReaders returns the pods that a run has started with its settings, and that its rollback has left.
func (a aftermath) judgeReaders(picks func(*corev1.Pod) bool, afterRun *reading) []string {
	if picks == nil {
		return nil
	}
	return replaced(func(pod *corev1.Pod) bool { return picks(pod) && !a.before.has(pod) })(afterRun, a.atRest)
}

func (a aftermath) judge(want facts) []string {
	faults := want.after(a.others...).unmet(a.atRest.facts)
	for _, w := range a.before.workloads {
		if loss := a.loss(w, a.atRest); loss != "" {
			faults = append(faults, fmt.Sprintf("%s %s", w.object, loss))
		} else if loss := a.loss(w, a.atExit); loss != "" {
			faults = append(faults, fmt.Sprintf("%s %s when the command ended, and recovered later", w.object, loss))
		}
	}
	return faults
}

// loss says how the workload is worse off now, or "". The facts judge whether
// it should exist and how many pods it should want.
func (a aftermath) loss(was workload, now *reading) string {
	w, found := now.workload(was.object)
	irreplaceable := was.kind == "pod" || was.kind == "job"
	excused := a.lostWithNodes(was, now)
	switch {
	case irreplaceable && (a.mayLose || excused > 0):
		return ""
	case was.kind == "job":
		if w.failed && !was.failed {
			return "had failed for good"
		}
		return ""
	case was.kind == "pod" && !found:
		return "was gone"
	case !found:
		return ""
	}
	had, has := a.before.available(was), now.available(w)
	if has+excused >= min(had, w.wants) {
		return ""
	}
	return fmt.Sprintf("had %d available pods instead of %d", has, min(had, w.wants))
}

// lostWithNodes counts the workload's pods on nodes that have died or left since the beginning.
func (a aftermath) lostWithNodes(w workload, now *reading) int {
	lost := sets.New[types.UID]()
	for _, seen := range a.history {
		if node := seen.pod.Spec.NodeName; w.owns(seen.pod) && node != a.retired && a.before.alive(node) && !now.alive(node) {
			lost.Insert(seen.pod.UID)
		}
	}
	return lost.Len()
}

func image(pod corev1.PodSpec) string { return pod.Containers[0].Image }

// replaced claims that none of the picked pods is left.
func replaced(picks func(*corev1.Pod) bool) claim {
	return func(before, now *reading) (faults []string) {
		for i := range before.pods {
			was := &before.pods[i]
			if now.has(was) && picks(was) && now.alive(was.Spec.NodeName) {
				faults = append(faults, fmt.Sprintf("pod %s/%s is still on %s", was.Namespace, was.Name, was.Spec.NodeName))
			}
		}
		return faults
	}
}

// spared claims that the picked pods run on.
func spared(picks func(*corev1.Pod) bool) claim {
	return func(before, now *reading) (faults []string) {
		for i := range before.pods {
			if was := &before.pods[i]; picks(was) && live(was) && now.alive(was.Spec.NodeName) && !now.has(was) {
				faults = append(faults, fmt.Sprintf("pod %s/%s is gone", was.Namespace, was.Name))
			}
		}
		return faults
	}
}

// rolledOut claims that the pods of the picked workloads have their template's image and node selector.
func rolledOut(picks func(object) bool) claim {
	return func(_, now *reading) (faults []string) {
		for _, w := range now.workloads {
			if !picks(w.object) {
				continue
			}
			for _, pod := range now.podsOf(w) {
				// A DaemonSet neither updates nor removes a pod behind a NoSchedule taint.
				reachable := now.alive(pod.Spec.NodeName) && (w.kind != "daemonset" || slices.Contains(now.daemonNodes(w.template), pod.Spec.NodeName))
				current := image(pod.Spec) == image(w.template) && labels.SelectorFromSet(w.template.NodeSelector).Matches(labels.Set(pod.Spec.NodeSelector))
				if reachable && !current {
					faults = append(faults, fmt.Sprintf("%s: %s is of an old template", w.object, pod.Name))
				}
			}
		}
		return faults
	}
}

// placedOn claims that the pods of the picked workloads are on nodes with the label.
func placedOn(key, value string, picks func(object) bool) claim {
	return func(_, now *reading) (faults []string) {
		for _, w := range now.workloads {
			for _, pod := range now.podsOf(w) {
				has, labelled := now.facts[fact{nodeNamed(pod.Spec.NodeName), "label " + key}]
				if picks(w.object) && now.alive(pod.Spec.NodeName) && (!labelled || has != value) {
					faults = append(faults, fmt.Sprintf("%s: %s is on %s, which lacks %s=%s", w.object, pod.Name, pod.Spec.NodeName, key, value))
				}
			}
		}
		return faults
	}
}
