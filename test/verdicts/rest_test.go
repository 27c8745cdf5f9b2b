package verdicts

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/lab"
)

const (
	// slowly is how long a slow pod takes to start or to end.
	slowly = 400 * time.Millisecond
	// quiet is how long no pod may have changed in a cluster at rest.
	quiet = slowly + 200*time.Millisecond
)

func (tr *trial) read() *reading {
	r, err := read(tr.t.Context(), tr.lab.Client)
	must(tr.t, err)
	return r
}

// rest waits until nothing is under way, no pod has changed for a while since
// that time, and the checks hold.
func (tr *trial) rest(since time.Time, checks ...func(*reading) error) (r *reading) {
	tr.t.Helper()
	stirred := func() bool { return min(time.Since(since), time.Since(tr.recorder.lastChange())) < quiet }
	lab.Eventually(tr.t, func() error {
		if stirred() {
			return errors.New("the pods keep changing")
		}
		r = tr.read()
		for _, check := range append(checks, still) {
			if err := check(r); err != nil {
				return fmt.Errorf("%w in\n%s", err, r)
			}
		}
		if stirred() {
			return errors.New("the pods keep changing")
		}
		return nil
	})
	return r
}

// still returns what a controller, the scheduler or a kubelet has yet to do.
func still(r *reading) error {
	for _, w := range r.workloads {
		if w.behind {
			return fmt.Errorf("the controller of %s has not seen it", w.object)
		}
		if ready := slices.DeleteFunc(r.podsOf(w), func(pod *corev1.Pod) bool { return !serving(pod) }); len(ready) > r.available(w) {
			return fmt.Errorf("a pod of %s is Ready and not yet available", w.object)
		}
	}
	for i := range r.pods {
		pod := &r.pods[i]
		unplaced := live(pod) && pod.Spec.NodeName == "" && !unschedulable(pod)
		inTransit := r.alive(pod.Spec.NodeName) && (pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil)
		if unplaced || inTransit {
			return fmt.Errorf("pod %s is on its way", pod.Name)
		}
	}
	return nil
}

// complete returns what a new cluster still lacks: pods, their readiness, or a budget's count of them.
func complete(r *reading) error {
	for _, w := range r.workloads {
		pods := r.podsOf(w)
		// A StatefulSet may wait for one pod before it creates the next.
		held := w.kind == "statefulset" && r.available(w) < len(pods)
		if len(pods) < w.wants && !held {
			return fmt.Errorf("%s lacks pods", w.object)
		}
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return r.alive(pod.Spec.NodeName) && image(pod.Spec) != crashing && !serving(pod)
		}) {
			return fmt.Errorf("a pod of %s is starting", w.object)
		}
	}
	for _, budget := range r.budgets {
		if len(budget.Status.Conditions) == 0 {
			return fmt.Errorf("the budget %s has no status", budget.Name)
		}
	}
	return nil
}
