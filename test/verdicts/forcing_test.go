package verdicts

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
)

// force runs what the plan has refused, with nothing interfering, and leaves the damage standing.
func (tr *trial) force(plan *drive.Result, arguments []string, timeout time.Duration) {
	tr.outcome.class = refusal
	for _, finding := range plan.Findings {
		if finding.Blocks {
			arguments = append(arguments, "--allow", finding.Kind)
		}
	}
	mark := tr.lab.Audit.Mark()
	run := tr.result(tr.start("run", append(arguments, "--yes", "--skip-rehearsal", "--no-rollback", "--step-timeout", timeout.String())...).Wait())
	tr.replaceStranded(plan)
	tr.awaitJobs()
	seen := forcing{aftermath: tr.observe(), failed: run.Code != exitSucceeded, failedSteps: failedSteps(run)}
	seen.mayLose = false
	for _, request := range tr.lab.Audit.Since(tr.t, mark) {
		if request.Subresource == "eviction" && request.Code >= http.StatusTooManyRequests {
			seen.unevictable = append(seen.unevictable, object{"pod", request.Namespace, request.Name})
		}
	}
	complaints, err := tr.lab.Client.CoreV1().Events("").List(tr.t.Context(), metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
	must(tr.t, err)
	for _, complaint := range complaints.Items {
		who := complaint.InvolvedObject
		seen.uncreatable = append(seen.uncreatable, object{strings.ToLower(who.Kind), who.Namespace, who.Name})
	}
	faults := seen.judgeRefusal(plan)
	tr.outcome.add(falseRefusal, faults...)
	tr.outcome.cutShort = faults != nil && seen.failed
}

// replaceStranded deletes the pods of which the plan says that they could not be placed again.
func (tr *trial) replaceStranded(plan *drive.Result) {
	for _, finding := range plan.Findings {
		if w, found := tr.before.workload(namedBy(finding)); found && finding.Blocks && finding.Kind == "stranded" {
			pods := metav1.ListOptions{LabelSelector: w.selector.String()}
			must(tr.t, tr.lab.Client.CoreV1().Pods(w.namespace).DeleteCollection(tr.t.Context(), metav1.DeleteOptions{}, pods))
		}
	}
}

// awaitJobs waits out the Job controller's pause before it replaces a pod.
func (tr *trial) awaitJobs() {
	tr.rest(time.Time{}, func(r *reading) error {
		for _, w := range r.workloads {
			if w.kind == "job" && !w.failed && len(r.podsOf(w)) == 0 && time.Since(tr.recorder.lastChange()) < jobBackoff {
				return fmt.Errorf("%s has no pod", w.object)
			}
		}
		return nil
	})
}
