package faults_test

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// A procedureSweep has a procedure, and what an undisturbed run makes of its lab.
type procedureSweep struct {
	*procedure
	run        []string
	start, end state
	// unknown counts the kills that left an action's outcome unknown.
	unknown int
}

func newProcedureSweep(t *testing.T) *procedureSweep {
	t.Parallel()
	l := lab.Acquire(t)
	s := &procedureSweep{procedure: newProcedure(t, l), start: capture(t, l)}
	s.run = []string{"run", s.runbook, "--run-id", sweepID, "--yes", "--skip-rehearsal"}
	s.judge(drive.Admin(t, l).JSON(succeeded, s.run...))
	s.end = capture(t, l)
	for f, want := range map[field]string{
		{"configmaps/shop/new", "data.k"}:              `"v"`,
		{"configmaps/shop/owner", "data.k"}:            "",
		{"configmaps/shop/owned", "metadata.name"}:     `"owned"`,
		{"deployments/shop/consumer", "spec.replicas"}: "1",
	} {
		if got := s.end.values[f]; got != want {
			t.Fatalf("after an undisturbed run %s is [%s], want [%s]", f, got, want)
		}
	}
	s.conclude(s.start, succeeded, "rollback", sweepID)
	s.reset()
	return s
}

// conclude gives a command, which must bring the lab to that state.
func (s *procedureSweep) conclude(want state, code int, args ...string) {
	s.t.Helper()
	result := s.give(args...)
	if result.Code == refused && args[0] == "resume" && strings.Contains(result.Reason, "may or may not have consumed it") {
		return // an order of unknown fate is never given again, so the run can only be undone
	}
	if s.decide(result, code) {
		s.unknown++
	}
	capture(s.t, s.lab).mustBe(s.t, "as after an undisturbed "+args[0], want)
	if s.exposed.Load() {
		s.t.Error("an action ran while the consumer did")
	}
}

func (s *procedureSweep) reset() {
	forgetRuns(s.t, s.lab)
	s.forget()
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	must(s.t, s.lab.Client.BatchV1().Jobs("shop").DeleteCollection(s.t.Context(), background, metav1.ListOptions{}))
}

// eachPoint has a trial kill the program before each write or action that follows the first, and
// after each write to a target. To be killed after a record is to be killed before what comes next.
// It takes every ninth point, unless the environment asks for more or others.
// If a write is named, only those following it count.
func (s *procedureSweep) eachPoint(following string, trial func(kill killer)) {
	t := s.t
	first, stride := setting(t, "RUNBOOK_FAULT_POINT", "1"), strideOf(t)
	for _, when := range []moment{before, after} {
		passedOver := func(write string) bool { return when == after && strings.Contains(write, stateNamespace) }
		for n, more := first, true; more && !t.Failed(); n += stride {
			nth := func(write string, earlier []string) bool {
				i := slices.IndexFunc(earlier, func(write string) bool { return strings.HasSuffix(write, following) })
				return i >= 0 && !passedOver(write) && len(slices.DeleteFunc(slices.Clone(earlier[i+1:]), passedOver)) == n-1
			}
			trial(func(code int, args ...string) {
				fatal, output := killAt(t, s.lab, when, nth, args...)
				more = fatal != nil
				if more {
					t.Logf("killed %s write %d, %s", when, n, fatal)
				} else {
					output.Exits(code)
				}
			})
			s.reset()
		}
	}
	if first == 1 && stride == 1 && s.unknown == 0 {
		t.Error("no kill left an action's outcome unknown")
	}
}

func TestAKilledProcedureIsResumedToTheSameEnd_Full(t *testing.T) {
	s := newProcedureSweep(t)
	s.eachPoint("", func(kill killer) {
		kill(succeeded, s.run...)
		s.conclude(s.end, succeeded, "resume", sweepID)
		s.conclude(s.start, succeeded, "rollback", sweepID, "--skip-rehearsal")
	})
}

func TestAKilledProcedureIsRolledBackToTheStart_Full(t *testing.T) {
	s := newProcedureSweep(t)
	s.eachPoint("", func(kill killer) {
		kill(succeeded, s.run...)
		s.conclude(s.start, succeeded, "rollback", sweepID)
	})
}

const rightsWithoutJobs = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: no-jobs}
rules: [{apiGroups: ["", apps, coordination.k8s.io], resources: ["*"], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: no-jobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: no-jobs}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: no-jobs}]`

func TestARollbackDeletesAJobThatHadJustSucceeded_Full(t *testing.T) {
	s := newProcedureSweep(t)
	killAtDeletion := func(args ...string) {
		deletes := func(write string, _ []string) bool { return strings.HasPrefix(write, "delete jobs/") }
		if fatal, output := killAt(t, s.lab, before, deletes, args...); fatal == nil {
			t.Fatalf("no Job was deleted by %s", output)
		}
	}
	killAtDeletion(s.run...)
	s.conclude(s.start, succeeded, "rollback", sweepID)
	if left := s.lab.RunKubectl(t, "get", "jobs", "-n", "shop", "-o", "name"); left != "" {
		t.Errorf("the rollback has left %s", left)
	}

	// Somebody who may not delete it is only warned.
	s.lab.Apply(t, rightsWithoutJobs)
	killAtDeletion("run", "--run-id", "look", "--yes", drive.Runbook(t, `
steps:
  - {name: Label, label: {resource: configmaps, namespace: shop, name: pool, set: {seen: "yes"}}}
  - {name: Look, readOnly: true, job: {namespace: shop, image: tool, command: [look]}}`))
	user := drive.User{T: t, Kubeconfig: s.lab.KubeconfigForUser(t, "no-jobs")}
	user.Run("rollback", "look", "--yes").Exits(succeeded).Says("delete it by hand")
	capture(t, s.lab).mustBe(t, "as at the start", s.start)
}

func TestAFailedProcedureThatIsKilledInItsRollbackIsResumedToTheStart_Full(t *testing.T) {
	s := newProcedureSweep(t)
	s.eachPoint("/exec", func(kill killer) {
		kill(rolledBack, append(s.run, "--set", "fail=true")...)
		// Until the failure is on the record, a rehearsal would foresee it and refuse.
		s.conclude(s.start, rolledBack, "resume", sweepID, "--skip-rehearsal")
	})
}

// The measures have been lifted here, so the rollback takes them again.
func TestAKilledRollbackOfAProcedureIsRepeatedToTheStart_Full(t *testing.T) {
	s := newProcedureSweep(t)
	s.eachPoint("", func(kill killer) {
		drive.Admin(t, s.lab).Run(s.run...).Exits(succeeded)
		kill(succeeded, "rollback", sweepID, "--yes", "--skip-rehearsal")
		s.conclude(s.start, succeeded, "rollback", sweepID)
	})
}
