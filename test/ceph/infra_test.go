package ceph

import (
	"slices"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMoveRepeatAndRollBack_Full(t *testing.T) {
	t.Parallel()
	for release, drivers := range map[lab.ODFRelease][]string{
		lab.ODF419: rbdAlone,
		lab.ODF420: rbdAlone,
		lab.ODF421: {lab.RBDDriver, lab.CephFSDriver},
	} {
		t.Run(string(release), func(t *testing.T) {
			c := newCluster(t, lab.ODFOptions{Release: release, Drivers: drivers})
			before := c.state()
			args := []string{"ceph-csi-infra", "-f", example("ceph-csi-infra.params.yaml")}

			run := c.apply(args...)
			if len(run.Findings) > 0 {
				t.Errorf("want no findings, got %+v", run.Findings)
			}
			for _, driver := range drivers {
				controllers := c.wantControllers(driver, infraNodes)
				c.wantTolerations(controllers, storageKey, infraRole)
				for _, pod := range controllers {
					if !pod.Spec.HostNetwork {
						t.Errorf("pod %s has lost hostNetwork", pod.Name)
					}
				}
				c.wantTolerations(c.wantNodePlugin(driver, everyNode), storageKey, infraRole)
			}
			wantText(t, c.kubectl("get", "daemonset", rbdNodePlugin, "-o=json"), "--domainlabels=kubernetes.io/hostname")
			for _, node := range infraNodes {
				wantText(t, c.kubectl("get", "node", node, "-o=jsonpath={.spec.taints}"), storageKey, `{"effect":"NoSchedule","key":"`+infraRole+`"}`)
			}

			mark := c.lab.Audit.Mark()
			c.Run(append([]string{"run", "--yes"}, args...)...).Exits(0).Says("Nothing to change")
			c.wroteNothingSince(mark)

			c.JSON(0, "rollback", run.RunID, "--yes")
			before.Holds()
			for _, driver := range drivers {
				c.wantControllers(driver, everyNode)
				c.wantNodePlugin(driver, everyNode)
			}
		})
	}
}

func TestOnlyTheNamedDriversMove(t *testing.T) {
	const nfs = "openshift-storage.nfs.csi.ceph.com"
	c := newCluster(t, lab.ODFOptions{Drivers: []string{lab.RBDDriver, lab.CephFSDriver, nfs}})
	controllers, plugins := c.podNames(lab.CephFSDriver+"-ctrlplugin"), c.podNames(rbdNodePlugin)

	c.apply("ceph-csi-infra", threeNodes, "--set=drivers=rbd,"+nfs)

	c.wantControllers(lab.RBDDriver, infraNodes)
	c.wantControllers(nfs, infraNodes)
	if !slices.Equal(controllers, c.podNames(lab.CephFSDriver+"-ctrlplugin")) {
		t.Error("the controllers of a driver that was not named were replaced")
	}
	if !slices.Equal(plugins, c.podNames(rbdNodePlugin)) {
		t.Error("the node plugin was replaced, though there is no taint for it to tolerate")
	}
}

func TestTheDriversOwnSettingsWinOverTheDefaults_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone}, lab.OpenShiftNodes()...)
	c.patchRBD(`{controllerPlugin: {tolerations: []}}`)
	before := c.state()

	run := c.apply("ceph-csi-infra", threeNodes)
	controllers := c.wantControllers(lab.RBDDriver, infraNodes)
	c.wantTolerations(controllers, infraRole)
	if controllers[0].Spec.HostNetwork {
		t.Error("the controllers gained hostNetwork, which the Driver had already hidden")
	}

	c.JSON(0, "rollback", run.RunID, "--yes")
	before.Holds()
}

func TestTheDefaultAffinityAndStrategyAreKept_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Release: lab.ODF419, Drivers: rbdAlone, Defaults: `
controllerPlugin:
  deploymentStrategy: {type: Recreate}
  tolerations: [{key: node.ocs.openshift.io/storage, operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [infra-1]}]
`})
	before := c.state()

	c.apply("ceph-csi-infra", threeNodes)
	c.wantControllers(lab.RBDDriver, []string{"infra-2", "infra-3"})
	wantText(t, c.kubectl("get", "deployment", rbdControllers, "-o=jsonpath={.spec}"), `"type":"Recreate"`, `"operator":"NotIn"`)

	c.apply("ceph-csi-revert")
	c.kubectl("label", "nodes", "--all", infraRole+"-")
	before.Holds()
}

func TestWithoutAnOperatorConfig_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone}, lab.OpenShiftNodes()...)
	c.kubectl("delete", "operatorconfigs.csi.ceph.io", "--all")
	c.settle()

	c.apply("ceph-csi-infra", threeNodes)
	c.wantTolerations(c.wantControllers(lab.RBDDriver, infraNodes), infraRole)

	c.apply("ceph-csi-revert")
	c.wantTolerations(c.wantControllers(lab.RBDDriver, everyNode))
}

func TestAnInfraLabelAndTaintKeepTheirValues_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Release: lab.ODF419, Drivers: rbdAlone})
	c.kubectl("label", "nodes", "infra-1", "infra-2", infraRole+"=true")
	c.kubectl("taint", "nodes", "infra-1", "infra-2", infraRole+"=reserved:NoSchedule")

	run := c.apply("ceph-csi-infra", "--set=nodes=infra-1", withTaint)

	for _, change := range run.Changes {
		if change.Object.Kind == "Node" {
			t.Errorf("%s was changed: %s", change.Object, run.Lines())
		}
	}
	c.wantControllers(lab.RBDDriver, []string{"infra-1", "infra-2"})
	c.wantNodePlugin(lab.RBDDriver, everyNode)
}

func TestPreferredReportsControllersElsewhere_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone})

	// Two controllers never share a node, so one has to stay on a worker.
	run := c.apply("ceph-csi-infra", "--set=nodes=infra-1", "--set=mode=preferred")

	report := stepNamed(t, run, "Report controllers on other nodes")
	if report.Status != "warned" {
		t.Errorf("want a warning, got %+v", report)
	}
	wantText(t, report.Message, rbdControllers, "does not match "+infraRole)
	for _, pod := range c.wantControllers(lab.RBDDriver, everyNode) {
		affinity := pod.Spec.Affinity.NodeAffinity
		if preferred := affinity.PreferredDuringSchedulingIgnoredDuringExecution; affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil || len(preferred) != 1 || preferred[0].Weight != 100 {
			t.Errorf("pod %s: want one preference of weight 100, got %v", pod.Name, affinity)
		}
	}

	c.apply("ceph-csi-revert")
	if left := c.kubectl("get", "drivers.csi.ceph.io", lab.RBDDriver, "-o=jsonpath={.spec.controllerPlugin}"); left != "" {
		t.Errorf("the revert left %s", left)
	}
}

func TestAnotherProceduresTaintsNeedTolerations_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone}, lab.OpenShiftNodes("infra=reserved:NoSchedule", "infra=reserved:NoExecute")...)

	refusal := c.refuses("ceph-csi-infra", threeNodes)
	wantText(t, refusal.Finding("pending", inODF("deployment", rbdControllers)).Cause, "infra=reserved")

	c.apply("ceph-csi-infra", threeNodes, "--set=tolerations=infra=reserved:NoSchedule,infra=reserved:NoExecute")
	c.wantControllers(lab.RBDDriver, infraNodes)
}

func TestRefusals(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone})
	for _, test := range []struct {
		args []string
		says string
	}{
		{[]string{"ceph-csi-infra", threeNodes, "--set=drivers=rbd,cefs"}, "There is no driver cefs. Choose from " + lab.RBDDriver},
		{[]string{"ceph-csi-revert", "--set=drivers=bd"}, "There is no driver bd"},
		{[]string{"ceph-csi-infra", threeNodes, "--set=drivers="}, "found 0 objects"},
		{[]string{"ceph-csi-infra", threeNodes, "--set=namespace=default"}, "no drivers.csi.ceph.io in namespace default"},
		{[]string{"ceph-csi-infra", "--set=nodes=infra-1,infra-9"}, "infra-9: not found"},
		{[]string{"ceph-csi-infra"}, "No node has the label " + infraRole},
	} {
		c.refuses(test.args...).Says(test.says)
	}

	// Two controllers need two nodes.
	c.refuses("ceph-csi-infra", "--set=nodes=infra-1").Finding("pending", inODF("deployment", rbdControllers))
}

func TestAClusterWithoutCephIsRefused_Full(t *testing.T) {
	t.Parallel()
	drive.Admin(t, lab.Acquire(t)).Run("run", "ceph-csi-infra", "--yes").Exits(3).Says("drivers.csi.ceph.io")
}
