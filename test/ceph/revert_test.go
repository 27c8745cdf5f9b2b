package ceph

import (
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestRevertGivesBackTheDrivers_Full(t *testing.T) {
	t.Parallel()
	for _, release := range []lab.ODFRelease{lab.ODF419, lab.ODF421} {
		t.Run(string(release), func(t *testing.T) {
			c := newCluster(t, lab.ODFOptions{Release: release})
			before := drive.Capture(t, c.lab, "drivers.csi.ceph.io", "deployments", "daemonsets")
			args := []string{"ceph-csi-revert", "-f", example("ceph-csi-revert.params.yaml")}
			c.JSON(0, "run", "ceph-csi-infra", threeNodes, "--yes")

			c.apply(args...)
			before.Holds()
			c.wantControllers(lab.RBDDriver, everyNode)
			c.wantControllers(lab.CephFSDriver, everyNode)

			mark := c.lab.Audit.Mark()
			c.Run(append([]string{"run", "--yes"}, args...)...).Exits(0).Says("Nothing to change")
			c.wroteNothingSince(mark)
		})
	}
}

func TestRevertOfPlacementAddedByHand_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone}, lab.OpenShiftNodes()...)
	c.kubectl("label", "nodes", "infra-1", "infra-2", infraRole+"=")
	const (
		infraRule       = `{key: node-role.kubernetes.io/infra, operator: Exists}`
		infraToleration = `{key: node-role.kubernetes.io/infra, operator: Exists, effect: NoSchedule}`
		ownRule         = `{key: kubernetes.io/os, operator: In, values: [linux]}`
		ownToleration   = `{key: example.com/own, operator: Exists}`
	)
	plugin := func(rules, tolerations string) string {
		return `{controllerPlugin: {tolerations: [` + tolerations + `], affinity: {nodeAffinity: {
  requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [` + rules + `]}]}}}}}`
	}

	// The vendor's patch goes whole, which brings the hidden defaults back.
	untouched := c.state()
	c.patchRBD(plugin(infraRule, infraToleration))
	c.apply("ceph-csi-revert")
	untouched.Holds()

	// Other placement stays.
	c.patchRBD(plugin(ownRule, ownToleration))
	own := c.state()
	c.patchRBD(plugin(infraRule+","+ownRule, infraToleration+","+ownToleration))
	c.apply("ceph-csi-revert")
	own.Holds()
	c.wantControllers(lab.RBDDriver, everyNode)
}

func TestRevertWhileTheNodesAreStillTainted_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Release: lab.ODF419, Drivers: rbdAlone})
	before := drive.Capture(t, c.lab, "drivers.csi.ceph.io")
	c.JSON(0, "run", "ceph-csi-infra", threeNodes, withTaint, "--yes")
	wantLoss(t, c.JSON(0, "plan", "ceph-csi-revert"), infraNodes)

	c.useVolume("infra-1")
	wantVolumesBlock(t, c.refuses("ceph-csi-revert"), "infra-1")

	c.kubectl("taint", "node", "infra-1", infraRole+"-")
	wantLoss(t, c.apply("ceph-csi-revert"), []string{"infra-2", "infra-3"})
	before.Holds()
	untainted := append([]string{"infra-1"}, workerNodes...)
	c.wantControllers(lab.RBDDriver, untainted)
	c.wantNodePlugin(lab.RBDDriver, untainted)
}
