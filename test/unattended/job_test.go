package unattended_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const image = "example.com/runbook:test"

// generate returns the path of the manifests that `runbook job` prints.
func generate(t *testing.T, l *lab.Lab, args ...string) string {
	t.Helper()
	l.Kubelet.RunImage(image, drive.Binary(t))
	return drive.File(t, "job.yaml", drive.Admin(t, l).Run(append([]string{"job", "--image", image}, args...)...).Exits(0).Stdout)
}

// A jobPod is the process of one of a Job's pods.
type jobPod struct {
	*lab.PodProcess
	t   *testing.T
	lab *lab.Lab
}

// launch returns the next pod that starts, after kubectl has run with args.
func launch(t *testing.T, l *lab.Lab, args ...string) jobPod {
	t.Helper()
	next := len(l.Kubelet.Processes())
	l.RunKubectl(t, args...)
	return jobPod{l.Kubelet.WaitProcess(t, next), t, l}
}

func startJob(t *testing.T, l *lab.Lab, args ...string) jobPod {
	t.Helper()
	return launch(t, l, "apply", "-f", generate(t, l, args...))
}

func (p jobPod) runID() string { return p.Pod.Labels[batchv1.ControllerUidLabel] }

func (p jobPod) awaitLog(text string) {
	p.t.Helper()
	lab.Eventually(p.t, func() error {
		if output := p.Output(); !strings.Contains(output, text) {
			return fmt.Errorf("no %q in:\n%s", text, output)
		}
		return nil
	})
}

func (p jobPod) exits(code int) {
	p.t.Helper()
	if got := p.Wait(p.t); got != code {
		p.t.Fatalf("exit %d, want %d:\n%s", got, code, p.Output())
	}
}

// endsItsJob waits until the pod's exit code has ended the Job, with no retry.
func (p jobPod) endsItsJob(code int) {
	p.t.Helper()
	p.exits(code)
	lab.Eventually(p.t, func() error {
		job, err := p.lab.Client.BatchV1().Jobs(stateNamespace).Get(p.t.Context(), p.Pod.Labels[batchv1.JobNameLabel], metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return code == 0 && c.Type == batchv1.JobComplete || code != 0 && c.Type == batchv1.JobFailed && c.Reason == batchv1.JobReasonPodFailurePolicy
		}) {
			err = fmt.Errorf("after exit %d the Job has the status %+v", code, job.Status)
		}
		return err
	})
}

func TestAJobWhosePodIsDeletedMakesItsChangeOnce_Full(t *testing.T) {
	s := newScene(t)
	first := startJob(t, s.Lab, s.runbook)
	first.awaitLog(atTheGate)
	second := launch(t, s.Lab, "delete", "pod", "-n", stateNamespace, first.Pod.Name, "--wait=false")
	first.exits(5)
	s.setGate("open")
	second.endsItsJob(0)

	s.wantTiers("web", "web")
	equal(t, "writes", targetWrites(s.Audit.All(t)), eachLabelOnce)
	equal(t, "history", s.outcomes("history"), []string{first.runID() + " succeeded"})
	equal(t, "who", readTrail(t, s.export(first.runID()))[0].Actor.User, "system:serviceaccount:runbook-system:"+first.Pod.Spec.ServiceAccountName)
}

func TestAJobIsRetriedAfterACrash_Full(t *testing.T) {
	s := newScene(t)
	first := startJob(t, s.Lab, s.runbook)
	first.awaitLog(atTheGate)
	first.Signal(syscall.SIGKILL)
	first.exits(128 + int(syscall.SIGKILL))
	s.freeLock()
	s.setGate("open")
	jobPod{s.Kubelet.WaitProcess(t, 1), t, s.Lab}.endsItsJob(0)
	equal(t, "writes", targetWrites(s.Audit.All(t)), eachLabelOnce)
}

func TestAJobSurvivesDrainingAndTaintingItsOwnNode_Full(t *testing.T) {
	s := newScene(t)
	s.preferA()
	// Only the last taint removes this one's pod, which shows that Kubernetes has acted on it.
	s.Apply(t, deployment("web", "")+"\n---"+deployment("witness", "tolerations: [{key: gentle, operator: Exists}]"))
	s.WaitSettled(t, "shop")
	pod := startJob(t, s.Lab, drive.Runbook(t, `
steps:
  - {name: Cordon, cordon: {name: a}}
  - {name: Drain, drain: {name: a, keep: pod.metadata.labels.app == "witness"}}
  - {name: Taint gently, taint: {name: a, add: ["gentle:NoExecute"], evict: true}}
  - {name: Taint, taint: {name: a, add: ["abrupt:NoExecute"]}}`))
	equal(t, "its node", pod.Pod.Spec.NodeName, "a")
	pod.endsItsJob(0)

	result := s.JSON(0, "report", pod.runID())
	equal(t, "pods that went", each(result.Evictions, func(e drive.Eviction) string { return e.Cause + " " + strings.Split(e.Pod, "-")[0] }), []string{"drain web", "taint witness"})
	equal(t, "pods of the Job", len(s.Kubelet.Processes()), 1)
}

func TestAPlanAChartAndAKeyTravelWithTheJob_Full(t *testing.T) {
	s := newScene(t)
	chart, plan := installLumi(t, s.Lab), filepath.Join(t.TempDir(), "plan.jsonl")
	private, public := newKeys(t)
	values := drive.File(t, "values.yaml", fmt.Sprintf("{release: lumi, namespace: lumi, chart: %q, nodeTypes: {broker: {nodes: [b]}}}", chart))
	s.Run("plan", "lumi-placement", "-f", values, "--out", plan).Exits(0)
	manifests := generate(t, s.Lab, "lumi-placement", "-f", values, "--plan", plan, "--sign-key", private, "--audit-log", "audit.jsonl", "--ticket", "CHG-$(HOME)")
	for _, local := range []string{chart, plan, private, values} {
		must(t, os.RemoveAll(local))
	}

	s.RunKubectl(t, "label", "node", "b", "example.com/lumi-role=broker")
	stale := launch(t, s.Lab, "apply", "-f", manifests)
	stale.endsItsJob(3)
	stale.awaitLog("the saved plan is stale")

	s.RunKubectl(t, "label", "node", "b", "example.com/lumi-role-")
	s.RunKubectl(t, "delete", "job", "-n", stateNamespace, "--all")
	pod := launch(t, s.Lab, "apply", "-f", manifests)
	pod.endsItsJob(0)
	for name, node := range s.PodNodes(t, "lumi", "app.kubernetes.io/component=broker") {
		equal(t, name+"'s node", node, "b")
	}
	s.Run("audit", "verify", pod.runID(), "--key", public).Exits(0)
	equal(t, "the pod's log", read(t, pod.Path("/var/log/runbook/audit.jsonl")), s.export(pod.runID()))
	equal(t, "ticket", readTrail(t, s.export(pod.runID()))[0].Start.Ticket, "CHG-$(HOME)")
}

func TestEachOfACronJobsJobsIsARunOfItsOwn_Full(t *testing.T) {
	s := newScene(t)
	s.setGate("open")
	s.RunKubectl(t, "apply", "-f", generate(t, s.Lab, s.runbook, "--schedule", "0 22 29 2 *"))
	cronJob := strings.TrimSpace(s.RunKubectl(t, "get", "cronjobs", "-n", stateNamespace, "-o", "name"))
	var want []string
	for _, name := range []string{"first", "second"} {
		s.RunKubectl(t, "label", "nodes", "--all", "tier=old", "--overwrite")
		pod := launch(t, s.Lab, "create", "job", name, "-n", stateNamespace, "--from", cronJob)
		pod.endsItsJob(0)
		s.wantTiers("web", "web")
		want = append(want, pod.runID()+" succeeded")
	}
	equal(t, "history", s.outcomes("history"), want)
}

func TestTheManifestsCanBeRemovedWithoutTheJournals_Full(t *testing.T) {
	s := newScene(t)
	s.setGate("open")
	s.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: runbook-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	manifests := generate(t, s.Lab, s.runbook)
	pod := launch(t, s.Lab, "apply", "-f", manifests)
	pod.endsItsJob(0)
	equal(t, "pod security", *pod.Pod.Spec.SecurityContext, corev1.PodSecurityContext{
		RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	})
	instance := "app.kubernetes.io/instance=" + pod.Pod.Spec.ServiceAccountName
	s.RunKubectl(t, "delete", "-f", manifests)
	equal(t, "left over", s.RunKubectl(t, "get", "jobs,sa,cm,secrets,roles,rolebindings,clusterroles,clusterrolebindings", "-A", "-l", instance, "-o", "name"), "")
	s.Run("rollback", pod.runID(), "--yes").Exits(0)
	s.wantTiers("old", "old")
}
