package faults_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const sweepObjects = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: idle, namespace: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: idle}}
  template:
    metadata: {labels: {app: idle}}
    spec: {containers: [{name: idle, image: idle, args: [a, b, c]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pooled, namespace: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: pooled}}
  template:
    metadata: {labels: {app: pooled}}
    spec: {nodeSelector: {pool: old}, containers: [{name: pooled, image: pooled}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {config: "# Ours.\r\nhosts: [a,  b, c]"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop, labels: {age: old}}, data: {k: v}}
`

// The JSON patches go by index, so making one twice shows.
const sweepRunbook = `
params:
  fail: {type: bool, default: false}
steps:
  - name: Label
    label: {resource: nodes, names: [a, b], set: {role: web}, overwrite: true}
  - name: Place
    place:
      resource: deployments
      namespace: shop
      name: web
      nodeSelector: {role: web}
      tolerations: [{key: dedicated, value: web, effect: NoSchedule}]
  - name: Roll out
    rollout: {resource: deployments, namespace: shop, name: web}
  - name: Taint
    taint: {names: [a], add: ["dedicated=web:NoSchedule"]}
  - name: Apply
    apply:
      objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: shop}, data: {k: v}}]
  - name: Delete
    delete: {resource: configmaps, namespace: shop, name: old}
  - name: Repoint
    repoint: {resource: deployments, namespace: shop, name: pooled, old: pool=old, new: pool=new}
  - name: Edit a document
    patch: {resource: configmaps, namespace: shop, name: settings, document: data.config, json: [{op: remove, path: /hosts/0}]}
  - name: Patch
    patch:
      resource: deployments
      namespace: shop
      name: idle
      json: [{op: remove, path: /spec/template/spec/containers/0/args/0}]
  - name: Fail if asked to
    assert: {resource: nodes, name: a, that: not params.fail}
`

// sweepTargets are written once by the run and once by its rollback, and each of
// those writes must be a point of the sweep.
var sweepTargets = []string{
	"patch nodes/a", "patch nodes/b", "patch deployments/shop/web", "patch deployments/shop/idle", "create configmaps/shop",
	"patch deployments/shop/pooled", "patch configmaps/shop/settings",
}

// A sweep has a lab, and what an undisturbed run makes of it.
type sweep struct {
	lab        *lab.Lab
	run        []string
	start, end state
	changes    []string
}

const sweepID = "sweep"

func newSweep(t *testing.T) *sweep {
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Node{Name: "a"}, lab.Node{Name: "b", Labels: map[string]string{"role": "spare"}})
	l.Apply(t, sweepObjects)
	l.WaitSettled(t, "shop")
	s := &sweep{lab: l, start: capture(t, l)}
	// One write at a time, so that each is a point of its own.
	s.run = []string{"run", drive.Runbook(t, sweepRunbook), "--run-id", sweepID, "--yes", "--skip-rehearsal", "--concurrency=1"}
	s.changes = drive.Admin(t, l).JSON(succeeded, s.run...).Lines()
	s.end = capture(t, l)
	for f, want := range map[field]string{
		{"nodes/b", "metadata.labels.role"}:                                 `"web"`,
		{"nodes/a", "spec.taints[dedicated:NoSchedule]"}:                    `"web"`,
		{"deployments/shop/web", "spec.template.spec.nodeSelector.role"}:    `"web"`,
		{"configmaps/shop/new", "data.k"}:                                   `"v"`,
		{"deployments/shop/pooled", "spec.template.spec.nodeSelector.pool"}: `"new"`,
		{"configmaps/shop/settings", "data.config"}:                         `"# Ours.\r\nhosts: [b, c]\r\n"`,
		{"configmaps/shop/old", "data.k"}:                                   "",
	} {
		if got := s.end.values[f]; got != want {
			t.Fatalf("after an undisturbed run %s is [%s], want [%s]", f, got, want)
		}
	}
	s.rollBack(t)
	forgetRuns(t, l)
	return s
}

func (s *sweep) rollBack(t *testing.T) {
	t.Helper()
	drive.Admin(t, s.lab).Run("rollback", sweepID, "--yes").Exits(succeeded)
	capture(t, s.lab).mustBe(t, "the start", s.start)
}

// A killer runs the program with args, and kills it at the point of the sweep. If it
// has no such write, it must end with the exit code.
type killer func(code int, args ...string)

// eachPoint calls trial before and after each write to a target, and at every stride'th write
// of any kind, until the program has no more.
// If a write is named, only those following it count. A trial is told whether any
// write precedes its point, and leaves the lab at the start.
func (s *sweep) eachPoint(t *testing.T, stride int, following string, trial func(kill killer, journalled bool)) {
	for _, when := range []moment{before, after} {
		var points []string
		try := func(pick picker, journalled bool) (killed bool) {
			trial(func(code int, args ...string) {
				fatal, output := killAt(t, s.lab, when, pick, args...)
				killed = fatal != nil
				if killed {
					t.Logf("killed %s write %d, %s", when, len(points)+1, fatal)
					points = append(points, fatal.String())
				} else {
					output.Exits(code)
				}
			}, journalled)
			if t.Failed() {
				t.FailNow() // the lab is in no known state
			}
			forgetRuns(t, s.lab)
			return killed
		}
		for n, more := 1, true; more; n += stride {
			// Only stored writes count, so that a conflict does not shift the points.
			more = try(func(_ string, earlier []string) bool {
				i := slices.Index(earlier, following)
				return (i >= 0 || following == "") && len(earlier)-i == n
			}, when == after || n > 1)
		}
		// A wait stores the journal only if it has to wait, so counting can pass a write over.
		for _, write := range append([]string{"create secrets/" + stateNamespace}, sweepTargets...) {
			named := func(next string, earlier []string) bool {
				return next == write && (following == "" || slices.Contains(earlier, following))
			}
			if !slices.Contains(points, write) && !try(named, true) {
				t.Errorf("never killed %s %q, only at %q", when, write, points)
			}
		}
		t.Logf("killed %s each of %d writes", when, len(points))
	}
}

// mustNotExist covers a kill ahead of the first record, which leaves no run.
func (s *sweep) mustNotExist(t *testing.T, command string) {
	t.Helper()
	drive.Admin(t, s.lab).Run(command, sweepID, "--yes").Exits(refused).Says("no such run")
	capture(t, s.lab).mustBe(t, "the start", s.start)
}

func TestAKilledRunIsResumedToTheSameEnd_Full(t *testing.T) {
	t.Parallel()
	s := newSweep(t)
	s.eachPoint(t, strideOf(t), "", func(kill killer, journalled bool) {
		kill(succeeded, s.run...)
		if !journalled {
			s.mustNotExist(t, "resume")
			return
		}
		result := drive.Admin(t, s.lab).JSON(succeeded, "resume", sweepID, "--yes")
		capture(t, s.lab).mustBe(t, "the end", s.end)
		if diff := cmp.Diff(s.changes, result.Lines()); diff != "" {
			t.Errorf("the recorded changes differ (-undisturbed +resumed):\n%s", diff)
		}
		s.rollBack(t)
	})
}

func TestAKilledRunIsRolledBackToTheStart(t *testing.T) {
	t.Parallel()
	s := newSweep(t)
	s.eachPoint(t, 1, "", func(kill killer, journalled bool) {
		kill(succeeded, s.run...)
		if !journalled {
			s.mustNotExist(t, "rollback")
			return
		}
		s.rollBack(t)
	})
}

func TestAFailedRunThatIsKilledInItsRollbackIsResumedToTheStart_Full(t *testing.T) {
	t.Parallel()
	s := newSweep(t)
	s.eachPoint(t, strideOf(t), "patch deployments/shop/idle", func(kill killer, _ bool) {
		kill(rolledBack, append(s.run, "--set", "fail=true")...)
		// Until the failure is on the record, a rehearsal would foresee it and refuse.
		drive.Admin(t, s.lab).Run("resume", sweepID, "--yes", "--skip-rehearsal").Exits(rolledBack)
		capture(t, s.lab).mustBe(t, "the start", s.start)
	})
}

func TestAKilledRollbackIsRepeatedToTheStart_Full(t *testing.T) {
	t.Parallel()
	s := newSweep(t)
	s.eachPoint(t, strideOf(t), "", func(kill killer, _ bool) {
		drive.Admin(t, s.lab).Run(s.run...).Exits(succeeded)
		kill(succeeded, "rollback", sweepID, "--yes", "--skip-rehearsal", "--concurrency=1")
		s.rollBack(t)
	})
}
