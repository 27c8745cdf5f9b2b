// Package openshift tests the built-ins that move OpenShift's infrastructure, and the parts of
// the format that they rest on, by running the program against the lab's stand-in operators.
package openshift

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	infraRole = "node-role.kubernetes.io/infra"
	allInfra  = "nodes=infra-1,infra-2,infra-3"
)

// A cluster is a lab with OpenShift's nodes and some of its components.
type cluster struct {
	*lab.Lab
	drive.User
	t         *testing.T
	operators *lab.Operator
}

func newCluster(t *testing.T, components ...lab.Component) cluster {
	t.Helper()
	t.Parallel()
	l := lab.Acquire(t)
	return cluster{Lab: l, User: drive.Admin(t, l), t: t, operators: l.Infrastructure(t, components...)}
}

// then runs a subtest on the same cluster. After a failure the rest would start from the wrong state.
func (c cluster) then(name string, test func(c cluster)) {
	c.t.Helper()
	passed := c.t.Run(name, func(t *testing.T) {
		inner := c
		inner.t, inner.T = t, t
		test(inner)
	})
	if !passed {
		c.t.FailNow()
	}
}

// A call is a runbook with its parameters, as the command line takes them.
type call []string

func with(runbook string, params ...string) call {
	c := call{runbook}
	for _, param := range params {
		c = append(c, "--set", param)
	}
	return c
}

func (c call) plan(flags ...string) []string { return slices.Concat([]string{"plan"}, c, flags) }

func (c call) run(flags ...string) []string { return slices.Concat([]string{"run", "--yes"}, c, flags) }

func (c cluster) settle() { c.operators.WaitSettled(c.t, "") }

func (c cluster) capture(custom ...string) drive.State {
	c.t.Helper()
	return drive.Capture(c.t, c.Lab, append([]string{"nodes", "configmaps", "deployments", "statefulsets", "daemonsets"}, custom...)...)
}

// succeeds demands a run that does what its plan foretold, down to the nodes of the pods.
func (c cluster) succeeds(runbook call) *drive.Result {
	c.t.Helper()
	plan := c.JSON(0, runbook.plan()...)
	run := c.JSON(0, runbook.run()...)
	plan.Foretold(run)
	for _, made := range run.Moves {
		foreseen := slices.ContainsFunc(plan.Moves, func(m drive.Move) bool {
			return m.Workload == made.Workload && !slices.ContainsFunc(made.To, func(node string) bool { return !slices.Contains(m.To, node) })
		})
		if !foreseen {
			c.t.Errorf("the run made the move %+v, but the plan had only %+v", made, plan.Moves)
		}
	}
	return run
}

// refuses demands a run that its plan stops before any write.
func (c cluster) refuses(runbook call) *drive.Result {
	c.t.Helper()
	mark := c.Audit.Mark()
	run := c.JSON(3, runbook.run()...)
	writes := c.Audit.Since(c.t, mark).By("runbook").Stored().Where(func(r lab.Request) bool {
		return r.Namespace != "runbook-system" && r.Name != "runbook-system"
	})
	if len(writes) > 0 {
		c.t.Errorf("want no write, but saw %v from %s", writes, run.Output)
	}
	return run
}

func (c cluster) rollBack(run *drive.Result, code int) *drive.Result {
	c.t.Helper()
	return c.JSON(code, "rollback", run.RunID, "--yes")
}

// areOnInfra demands that each namespace has pods, and all but those of DaemonSets on infra nodes.
func (c cluster) areOnInfra(namespaces ...string) {
	c.t.Helper()
	for _, namespace := range namespaces {
		pods := c.PodNodes(c.t, namespace, "!pod-template-generation")
		if len(pods) == 0 {
			c.t.Errorf("%s has no pod", namespace)
		}
		for pod, node := range pods {
			if !strings.HasPrefix(node, "infra-") {
				c.t.Errorf("pod %s/%s is on %q", namespace, pod, node)
			}
		}
	}
}

// noneSelectsInfra demands that no pod has the run's placement, without waiting for that.
func (c cluster) noneSelectsInfra() {
	c.t.Helper()
	pods, err := c.Client.CoreV1().Pods("").List(c.t.Context(), metav1.ListOptions{})
	if err != nil {
		c.t.Fatal(err)
	}
	for _, pod := range pods.Items {
		if selectsInfra(&pod) && pod.DeletionTimestamp == nil {
			c.t.Errorf("pod %s/%s still selects the infra nodes", pod.Namespace, pod.Name)
		}
	}
}

func selectsInfra(pod *corev1.Pod) bool {
	_, selects := pod.Spec.NodeSelector[infraRole]
	return selects
}

func (c cluster) get(jsonPath string, object ...string) string {
	c.t.Helper()
	return c.RunKubectl(c.t, slices.Concat([]string{"get", "-o", "jsonpath=" + jsonPath}, object)...)
}

func (c cluster) equal(got, want any) {
	c.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Errorf("(-want +got):\n%s", diff)
	}
}

const platformConfig = "cluster-monitoring-config"

func (c cluster) config() string {
	c.t.Helper()
	return c.get(`{.data.config\.yaml}`, "configmap", platformConfig, "-n", lab.MonitoringNamespace)
}

func (c cluster) setConfig(text string) {
	c.t.Helper()
	c.Apply(c.t, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {config.yaml: %q}}",
		platformConfig, lab.MonitoringNamespace, text))
}

// warnings returns what a result warns of, in steps or otherwise.
func warnings(result *drive.Result) string {
	all := slices.Concat(result.Warnings, result.Plan.Warnings)
	for _, step := range result.Steps {
		if step.Status == "warned" {
			all = append(all, step.Message)
		}
	}
	for _, finding := range result.Findings {
		all = append(all, finding.Object.String()+": "+finding.Cause)
	}
	return strings.Join(all, "\n")
}

func (c cluster) warns(runbook call, of ...string) {
	c.t.Helper()
	warned := warnings(c.JSON(0, runbook.plan()...))
	for _, text := range of {
		if !strings.Contains(warned, text) {
			c.t.Errorf("want a warning with %q, but got %q", text, warned)
		}
	}
}

// isCertain demands a plan with no warning, and nothing that it could not check.
func (c cluster) isCertain(runbook call) {
	c.t.Helper()
	plan := c.JSON(0, runbook.plan()...)
	if warnings(plan) != "" || plan.Plan.Unverified > 0 {
		c.t.Errorf("want no warning and no doubt from %s", plan.Output)
	}
}
