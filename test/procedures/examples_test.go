package procedures

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestTaintTour_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.AddNodes(t, lab.OpenShiftNodes()[:3]...)
	before := c.capture()
	tour := call{examplePath("taint-tour.yaml")}.set("workers=worker-1,worker-2")

	if plan := c.JSON(0, tour.plan()...); plan.Plan.Unverified > 0 {
		t.Errorf("want every stage foreseen by %s", plan.Output)
	}

	run := c.JSON(0, tour.run()...)
	if pods := c.PodNodes(t, "taint-tour", ""); len(pods) != 3 || pods["selective"] != "worker-1" {
		t.Errorf("want three pods, and selective on worker-1; got %v", pods)
	}
	c.podsAreOn("taint-tour", "", "worker-1", "worker-2")

	c.JSON(0, "rollback", run.RunID, "--yes")
	before.Holds()
}

func TestRollingMaintenance_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.AddNodes(t, lab.Nodes(workers...)...)
	c.RunKubectl(t, "label", "nodes", "--all", "example.com/pool=blue")
	c.deployOn("worker-1", "web", 2)
	c.protect("web", 1)
	runbook := call{examplePath("rolling-maintenance.yaml")}.set("pool=example.com/pool=blue", "image=2025.12", "batch=2")

	process := c.Start(runbook.run()...)
	// The test is the nodes' agent.
	for _, round := range []struct{ out, serving []string }{{workers[:2], workers[2:]}, {workers[2:], workers[:2]}} {
		for _, node := range round.out {
			lab.Eventually(t, func() error {
				if image := c.RunKubectl(t, "get", "node", node, "-o", `jsonpath={.metadata.annotations.example\.com/desired-image}`); image != "2025.12" {
					return fmt.Errorf("node %s is asked for the image %q", node, image)
				}
				return nil
			})
		}
		c.prints(strings.Join(round.out, " "), "{.items[?(@.spec.unschedulable)].metadata.name}", "nodes")
		c.podsAreOn("shop", "", round.serving...)
		for _, node := range round.out {
			c.RunKubectl(t, "annotate", "node", node, "example.com/current-image=2025.12")
		}
	}
	process.Wait().Exits(0)
	c.prints("", "{.items[?(@.spec.unschedulable)].metadata.name}", "nodes")

	c.changesNothing(runbook)
}

func TestTheGuidesFirstRunbook(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.AddNodes(t, lab.Nodes(workers...)...)
	c.deployOn("worker-3", "web", 2)
	guide, err := os.ReadFile(filepath.Join(drive.Root(), "docs", "writing-runbooks.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, source, _ := strings.Cut(string(guide), "```yaml\n")
	source, _, _ = strings.Cut(source, "```")

	c.succeeds(call{drive.File(t, "move-web.yaml", source)}.set("nodes=worker-1,worker-2"))

	c.podsAreOn("shop", "", "worker-1", "worker-2")
	c.hasTaints("worker-1", "dedicated=web:NoExecute")
}
