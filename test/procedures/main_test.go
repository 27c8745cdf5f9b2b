// Package procedures tests the built-in runbooks other than Ceph's, and the
// examples, by running the program against the lab.
package procedures

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A cluster is a lab with its administrator.
type cluster struct {
	*lab.Lab
	drive.User
	t *testing.T
	// custom names the custom resources that belong to the cluster's state.
	custom []string
}

func newCluster(t *testing.T, custom ...string) *cluster {
	t.Helper()
	l := lab.Acquire(t)
	return &cluster{Lab: l, User: drive.Admin(t, l), t: t, custom: custom}
}

// A call is a runbook with its parameters, as the command line takes them.
type call []string

func examplePath(name string) string { return filepath.Join(drive.Root(), "examples", name) }

// example calls a built-in with its example parameters.
func example(builtin string) call { return call{builtin, "-f", examplePath(builtin + ".params.yaml")} }

func (c call) set(params ...string) call {
	for _, param := range params {
		c = append(slices.Clip(c), "--set", param)
	}
	return c
}

func (c call) plan() []string { return slices.Concat([]string{"plan"}, c) }

func (c call) run(flags ...string) []string { return slices.Concat([]string{"run", "--yes"}, c, flags) }

func (c *cluster) capture() drive.State {
	c.t.Helper()
	return drive.Capture(c.t, c.Lab, append([]string{"nodes", "namespaces", "deployments", "statefulsets", "daemonsets"}, c.custom...)...)
}

// writesSince returns what the program stored outside its own journal and lock.
func (c *cluster) writesSince(mark lab.Mark) lab.Requests {
	c.t.Helper()
	return c.Audit.Since(c.t, mark).By("runbook").Stored().Where(func(r lab.Request) bool {
		return r.Namespace != "runbook-system" && r.Name != "runbook-system"
	})
}

// succeeds demands a run that does what its plan foretold.
func (c *cluster) succeeds(runbook call) *drive.Result {
	c.t.Helper()
	plan := c.JSON(0, runbook.plan()...)
	run := c.JSON(0, runbook.run()...)
	plan.Foretold(run)
	if len(run.Changes) == 0 {
		c.t.Errorf("want changes from %s", run.Output)
	}
	return run
}

// changesNothing demands a successful run that writes and evicts nothing.
func (c *cluster) changesNothing(runbook call) *drive.Result {
	c.t.Helper()
	mark := c.Audit.Mark()
	run := c.JSON(0, runbook.run()...)
	if writes := c.writesSince(mark); len(writes)+len(run.Changes)+len(run.Evictions) > 0 {
		c.t.Errorf("want no change, but saw the writes %v from %s", writes, run.Output)
	}
	return run
}

// refuses demands a run that its plan stops before any write.
func (c *cluster) refuses(runbook call) *drive.Result {
	c.t.Helper()
	mark := c.Audit.Mark()
	run := c.JSON(3, runbook.run()...)
	if writes := c.writesSince(mark); len(writes) > 0 {
		c.t.Errorf("want no write, but saw %v from %s", writes, run.Output)
	}
	return run
}

// rollsBack demands a run that makes changes, fails, and ends as it began. It
// skips the rehearsal, which would see the failure coming.
func (c *cluster) rollsBack(runbook call) *drive.Result {
	c.t.Helper()
	before := c.capture()
	run := c.JSON(1, runbook.run("--skip-rehearsal")...)
	if len(run.Reverted) == 0 {
		c.t.Errorf("want changes that were undone from %s", run.Output)
	}
	before.Holds()
	c.WaitSettled(c.t, "")
	return run
}

const forbidden = "forbidden by the test"

// forbid has the API server refuse updates of nodes and evictions for which the
// CEL expression holds, until lift is called.
func (c *cluster) forbid(expression string) (lift func()) {
	c.t.Helper()
	c.Apply(c.t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: forbid}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction, configmaps]}
  validations:
    - {message: %q, expression: "request.resource.resource == 'configmaps' ? request.name != 'probe' : !(%s)"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: forbid}
spec: {policyName: forbid, validationActions: [Deny]}
`, forbidden, expression))
	await := func(inForce bool) {
		lab.Eventually(c.t, func() error {
			probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
			_, err := c.Client.CoreV1().ConfigMaps("default").Create(c.t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if (err != nil && strings.Contains(err.Error(), forbidden)) != inForce {
				return fmt.Errorf("want the policy in force: %t; the probe got: %w", inForce, err)
			}
			return nil
		})
	}
	await(true)
	return func() {
		c.RunKubectl(c.t, "delete", "validatingadmissionpolicybinding", "forbid")
		await(false)
	}
}

// forbidTaint refuses a taint with that key on one node.
func (c *cluster) forbidTaint(node, key string) (lift func()) {
	c.t.Helper()
	return c.forbid(fmt.Sprintf("request.name == '%s' && has(object.spec.taints) && object.spec.taints.exists(t, t.key == '%s')", node, key))
}

// deploy starts a workload in the namespace shop. podSpec holds more fields of
// its pods, in YAML's flow style.
func (c *cluster) deploy(kind, name string, replicas int, podSpec string) {
	c.t.Helper()
	c.Apply(c.t, fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %s, namespace: shop}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec: {containers: [{name: main, image: app}], %[4]s}
`, kind, name, replicas, podSpec))
	c.WaitSettled(c.t, "shop")
}

// deployOn starts a Deployment whose pods are on that node but may run anywhere.
func (c *cluster) deployOn(node, name string, replicas int) {
	c.t.Helper()
	others := "kubernetes.io/hostname!=" + node
	c.RunKubectl(c.t, "cordon", "-l", others)
	c.deploy("Deployment", name, replicas, "")
	c.RunKubectl(c.t, "uncordon", "-l", others)
}

// protect gives a workload in shop a disruption budget.
func (c *cluster) protect(name string, minAvailable int) {
	c.t.Helper()
	c.Apply(c.t, fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: shop},
  spec: {minAvailable: %d, selector: {matchLabels: {app: %[1]s}}}}`, name, minAvailable))
	c.WaitSettled(c.t, "shop")
}

// podsAreOn demands that there are such pods, and each on one of the nodes.
func (c *cluster) podsAreOn(namespace, selector string, nodes ...string) {
	c.t.Helper()
	pods := c.PodNodes(c.t, namespace, selector)
	if len(pods) == 0 || slices.ContainsFunc(slices.Collect(maps.Values(pods)), func(node string) bool { return !slices.Contains(nodes, node) }) {
		c.t.Errorf("want the pods %q in %s on %v, but they are %v", selector, namespace, nodes, pods)
	}
}

// hasTaints demands exactly these taints on the node.
func (c *cluster) hasTaints(name string, want ...string) {
	c.t.Helper()
	node, err := c.Client.CoreV1().Nodes().Get(c.t.Context(), name, metav1.GetOptions{})
	if err != nil {
		c.t.Fatal(err)
	}
	var got []string
	for _, taint := range node.Spec.Taints {
		got = append(got, taint.ToString())
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		c.t.Errorf("node %s has the taints %v, want %v", name, got, want)
	}
}

// prints demands that `kubectl get` prints that for the JSONPath.
func (c *cluster) prints(want, jsonPath string, get ...string) {
	c.t.Helper()
	if got := c.RunKubectl(c.t, slices.Concat([]string{"get", "-o", "jsonpath=" + jsonPath}, get)...); got != want {
		c.t.Errorf("%s of %v is %q, want %q", jsonPath, get, got, want)
	}
}

func (c *cluster) noTaintDeletedAPod() {
	c.t.Helper()
	if deletions := c.Audit.All(c.t).TaintDeletions(); len(deletions) > 0 {
		c.t.Errorf("a taint deleted pods: %v", deletions)
	}
}

// helm runs the real helm in the namespace lumi, and returns its standard output.
func (c *cluster) helm(args ...string) string {
	c.t.Helper()
	program, err := lab.Helm(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	var stderr strings.Builder
	command := exec.CommandContext(c.t.Context(), program, append(args, "--kubeconfig", c.Lab.Kubeconfig, "--namespace", "lumi")...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		c.t.Fatalf("helm %v: %v\n%s", args, err, &stderr)
	}
	return string(output)
}

// warnings returns the messages of the steps that warned.
func warnings(run *drive.Result) string {
	var messages []string
	for _, step := range run.Steps {
		if step.Status == "warned" {
			messages = append(messages, step.Message)
		}
	}
	return strings.Join(messages, "\n")
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %q", part, text)
		}
	}
}
