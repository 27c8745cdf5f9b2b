package effect

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

func TestEachAttemptHasAValidNameOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, run := range []string{"a", "A", "a.b", "a_b", "-", strings.Repeat("a", 31) + ".b", strings.Repeat("x", 200), strings.Repeat("x", 201)} {
		for _, name := range []string{
			jobName(run, time.Unix(0, 0), "1", 1), jobName(run, time.Unix(0, 0), "1", 2),
			jobName(run, time.Unix(0, 0), "1.undo.1", 1), jobName(run, time.Unix(1, 0), "1", 1),
		} {
			if faults := validation.IsDNS1123Label(name); faults != nil || seen[name] {
				t.Errorf("run %q: %s is taken or not valid: %v", run, name, faults)
			}
			seen[name] = true
		}
	}
}

func TestWhatAJobAndItsPodComeTo(t *testing.T) {
	const (
		onNode = "spec: {nodeName: n1, initContainers: [{name: init}, {name: proxy, restartPolicy: Always}]}, "
		at     = "startedAt: 2026-01-01T00:00:00Z"
	)
	for name, c := range map[string]struct {
		job, pod, complaint string
		// want starts the verdict.
		want string
		ran  bool
	}{
		"no pod yet":                      {want: "waits: job j has no pod yet"},
		"a quota":                         {complaint: "exceeded quota", want: "waits: job j has no pod yet: exceeded quota"},
		"admission":                       {complaint: "violates PodSecurity", want: "doomed: cannot create its pod: violates"},
		"no node":                         {pod: "status: {conditions: [{type: PodScheduled, status: 'False', message: full}]}", want: "waits: job j has not started: pod p is Pending: full"},
		"a kubelet that has said nothing": {pod: onNode, want: "waits", ran: true},
		"an image that may yet come": {
			pod:  onNode + "status: {initContainerStatuses: [{name: init, state: {waiting: {reason: ImagePullBackOff}}}]}",
			want: "waits: job j has not started: pod p on n1 is not Ready: container init: ImagePullBackOff",
		},
		"a bad image after an init container": {
			pod: onNode + "status: {initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0, " + at + "}}}]," +
				"containerStatuses: [{name: main, state: {waiting: {reason: InvalidImageName}}}]}",
			want: "doomed: cannot start the container main", ran: true,
		},
		"a failure beside a container that goes on": {
			pod:  onNode + "status: {phase: Running, containerStatuses: [{name: mesh, state: {running: {}}}, {name: main, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}",
			want: "doomed: has failed: the container main exited with code 137 (OOMKilled)", ran: true,
		},
		"a sidecar that restarts": {
			pod:  onNode + "status: {phase: Running, initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 1, " + at + "}}}]}",
			want: "waits: job j is running on n1", ran: true,
		},
		"exit 0 after a deletion": {
			pod:  "metadata: {deletionTimestamp: 2026-01-01T00:00:00Z}, " + onNode + "status: {phase: Succeeded}",
			want: "failed: has failed: its pod was deleted", ran: true,
		},
		"a success whose pod is gone":             {job: "status: {succeeded: 1, conditions: [{type: Complete, status: 'True'}]}", want: "succeeded", ran: true},
		"a pod that is gone, and not yet counted": {job: "status: {active: 1}", want: "waits", ran: true},
		"a failure whose pod is gone": {
			job:  "status: {failed: 1, conditions: [{type: FailureTarget, status: 'True', reason: BackoffLimitExceeded}]}",
			want: "failed: has failed, and its pod is gone", ran: true,
		},
		"never started":       {job: "spec: {suspend: true}", want: "doomed: was suspended"},
		"started and stopped": {job: "metadata: {annotations: {runbook.dev/started: 'true'}}, spec: {suspend: true}", want: "doomed: was suspended", ran: true},
	} {
		seen := jobSight{job: &batchv1.Job{}, complaint: c.complaint}
		decode(t, "metadata: {name: j}, spec: {template: {spec: {containers: [{name: main}]}}}", seen.job)
		decode(t, c.job, seen.job)
		if c.pod != "" {
			decode(t, "metadata: {name: p}", &seen.pod)
			decode(t, c.pod, seen.pod)
		}
		if got := verdictOn(seen); !strings.HasPrefix(got, c.want) || seen.mayHaveRun() != c.ran {
			t.Errorf("%s: got %q, and may have run: %t", name, got, seen.mayHaveRun())
		}
	}
}

func decode(t *testing.T, fields string, into any) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), into); err != nil {
		t.Fatal(err)
	}
}

func verdictOn(seen jobSight) string {
	switch {
	case seen.hasSucceeded():
		return "succeeded"
	case seen.hasEnded():
		return "failed: " + seen.cause()
	case seen.doom() != "":
		return "doomed: " + seen.doom()
	}
	return "waits: " + seen.status()
}
