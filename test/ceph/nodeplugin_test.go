package ceph

import (
	"slices"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// wantLoss demands a finding that the RBD node plugin loses exactly those nodes.
func wantLoss(t *testing.T, result *drive.Result, nodes []string) {
	t.Helper()
	if lost := result.Finding("stranded", inODF("daemonset", rbdNodePlugin)).Nodes; !slices.Equal(lost, nodes) {
		t.Errorf("the node plugin is said to lose %v, want %v", lost, nodes)
	}
}

// wantVolumesBlock demands that the node's volumes are what refused a run.
func wantVolumesBlock(t *testing.T, refusal *drive.Result, node string) {
	t.Helper()
	if !slices.ContainsFunc(refusal.Findings, func(f drive.Finding) bool {
		return f.Kind == "volumes" && f.Blocks && slices.Contains(f.Nodes, node)
	}) {
		t.Errorf("want a blocking volumes finding on %s from %s", node, refusal.Output)
	}
}

func TestATaintThatTheNodePluginDoesNotTolerate_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone})
	args := []string{"ceph-csi-infra", threeNodes, withTaint, "--set=nodePlugin=unchanged"}

	wantLoss(t, c.JSON(0, append([]string{"plan"}, args...)...), infraNodes)

	c.useVolume("infra-2")
	wantVolumesBlock(t, c.refuses(args...), "infra-2")
}

func TestInfraOnlyIsRefusedWhileVolumesAreUsedElsewhere_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone})
	c.useVolume("worker-1")
	args := []string{"ceph-csi-infra", threeNodes, infraOnly}

	wantVolumesBlock(t, c.refuses(args...), "worker-1")

	c.apply(append(args, "--allow=volumes")...)
	c.wantTolerations(c.wantNodePlugin(lab.RBDDriver, infraNodes), storageKey, infraRole)

	c.apply("ceph-csi-revert")
	c.wantTolerations(c.wantNodePlugin(lab.RBDDriver, everyNode), storageKey)
}

func TestInfraOnlyWhereTheOperatorIgnoresIt_Full(t *testing.T) {
	t.Parallel()
	for _, release := range []lab.ODFRelease{lab.ODF419, lab.ODF420} {
		t.Run(string(release), func(t *testing.T) {
			c := newCluster(t, lab.ODFOptions{Release: release, Drivers: rbdAlone})
			c.refuses("ceph-csi-infra", threeNodes, infraOnly).Says("ignores nodePlugin.affinity")
		})
	}

	t.Run("behind a strategy that hides the release", func(t *testing.T) {
		c := newCluster(t, lab.ODFOptions{Release: lab.ODF419, Drivers: rbdAlone, Defaults: `
controllerPlugin: {deploymentStrategy: {type: Recreate}}
`}, lab.OpenShiftNodes()...)
		before := c.state()

		run := c.JSON(1, "run", impatientAt(t, "Confine the node plugin to the infra nodes"), threeNodes, infraOnly, "--yes")

		wantText(t, run.Reason, rbdNodePlugin, "does not follow spec.nodePlugin")
		before.Holds()
	})
}
