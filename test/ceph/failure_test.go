package ceph

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/lab"
)

func TestAFailureAfterEachStepIsUndone_Full(t *testing.T) {
	t.Parallel()
	// These run only with other parameters than the usual, and are tried with those.
	rare := map[string]string{
		"Check that the operator can confine the node plugin": infraOnly,
		"Confine the node plugin to the infra nodes":          infraOnly,
		"Verify the node plugin's nodes":                      infraOnly,
		"Report controllers on other nodes":                   "--set=mode=preferred",
	}
	for _, release := range []lab.ODFRelease{lab.ODF419, lab.ODF421} {
		t.Run(string(release), func(t *testing.T) {
			// Few nodes keep the node plugin's many rollouts short.
			c := newCluster(t, lab.ODFOptions{Release: release, Drivers: rbdAlone}, lab.Nodes("worker-1", "worker-2")...)
			c.lab.AddNodes(t, lab.Node{Name: "infra-1", Taints: []string{lab.StorageTaint}}, lab.Node{Name: "infra-2", Taints: []string{lab.StorageTaint}})
			c.settle()
			nodes := []string{"infra-1", "infra-2", "worker-1", "worker-2"}
			before := c.state()

			for _, name := range stepNames(builtin(t)) {
				args := []string{"run", failingAfter(t, name), "--set=drivers=rbd", "--set=nodes=infra-1,infra-2", withTaint, "--skip-rehearsal", "--yes", "-o=json"}
				if param := rare[name]; param == infraOnly && release < lab.ODF421 {
					continue
				} else if param != "" {
					args = append(args, param)
				}
				t.Logf("failing after %q", name)
				output := c.Run(args...)
				run, code := output.Result(), 1
				if len(run.Changes) == 0 && output.Code == 3 {
					code = 3 // there was nothing to undo yet
				}
				output.Exits(code).Says(forcedFailure)
				before.Holds()
				c.wantControllers(lab.RBDDriver, nodes)
				c.wantNodePlugin(lab.RBDDriver, nodes)
				if t.Failed() {
					t.Fatal(output)
				}
			}
		})
	}
}

func TestTheSecondDriversFailureUndoesTheFirst(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{})
	before := c.state()
	c.lab.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour {
		moved := strings.HasPrefix(pod.Name, rbdControllers) && pod.Spec.Affinity.NodeAffinity != nil
		return lab.Behaviour{Unready: moved}
	})
	// Only the driver that cannot succeed is short of time.
	runbook := variant(t, "Wait for the controllers", func(step mapping) []any {
		return []any{mapping{"name": "Give up on RBD", "when": `driver contains "rbd"`, "timeout": "3s", "rollout": step["rollout"]}, step}
	})

	run := c.JSON(1, "run", runbook, threeNodes, "--yes")

	wantText(t, run.Reason, rbdControllers)
	if !slices.ContainsFunc(run.Lines(), func(line string) bool { return strings.Contains(line, lab.CephFSDriver) }) {
		t.Errorf("the first driver was never moved: %s", run.Lines())
	}
	before.Holds()
	c.wantControllers(lab.CephFSDriver, everyNode)
	c.wantControllers(lab.RBDDriver, everyNode)
}
