package lab_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/lab"
)

// startJob runs a shell script as a Job that retries unless it exits with 3.
func startJob(t *testing.T, l *lab.Lab, script string) {
	t.Helper()
	l.AddNodes(t, lab.Nodes("a")...)
	l.Kubelet.RunImage("shell", "/bin/sh")
	l.Apply(t, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: worker, namespace: jobs}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: files, namespace: jobs}, data: {greeting: "hello\n"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: jobs}, stringData: {key: sesame}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: task, namespace: jobs}
spec:
  podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [3]}}]}
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: worker
      terminationGracePeriodSeconds: 2
      volumes: [{name: files, configMap: {name: files}}]
      containers:
        - name: task
          image: shell
          command: [sh, -c, %q, sh]
          args: [/etc/task/greeting, $(JOB), $$(JOB)]
          volumeMounts: [{name: files, mountPath: /etc/task}]
          env:
            - {name: KUBECTL, value: %q}
            - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: key}}}
            - {name: JOB, valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}}
`, script, l.Kubectl))
}

func waitForOutput(t *testing.T, process *lab.PodProcess, want string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if !strings.Contains(process.Output(), want) {
			return fmt.Errorf("output %q lacks %q", process.Output(), want)
		}
		return nil
	})
}

func TestJobProcessGetsItsManifest(t *testing.T) {
	l := lab.Acquire(t)
	startJob(t, l, `read greeting < "$1"; echo $greeting $2 $3 $KEY; "$KUBECTL" auth whoami -o 'jsonpath={.status.userInfo.username}'; exit 3`)
	process := l.Kubelet.WaitProcess(t, 0)
	equal(t, "exit code", process.Wait(t), 3)
	equal(t, "output", process.Output(), "hello task $(JOB) sesame\nsystem:serviceaccount:jobs:worker")
	l.RunKubectl(t, "wait", "-n", "jobs", "job/task", `--for=jsonpath={.status.conditions[?(@.type=="Failed")].reason}=PodFailurePolicy`)
}

func TestDeletedPodIsTerminatedThenKilled(t *testing.T) {
	l := lab.Acquire(t)
	startJob(t, l, `trap 'echo terminated' TERM; echo started; while :; do /bin/sleep 0.1; done`)
	process := l.Kubelet.WaitProcess(t, 0)
	waitForOutput(t, process, "started")
	must(t, l.Client.CoreV1().Pods("jobs").Delete(t.Context(), process.Pod.Name, metav1.DeleteOptions{}))
	equal(t, "exit code", process.Wait(t), 128+int(syscall.SIGKILL))
	equal(t, "output", process.Stdout(), "started\nterminated\n")
	waitForOutput(t, l.Kubelet.WaitProcess(t, 1), "started")
}
