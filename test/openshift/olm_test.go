package openshift

import (
	"testing"
	"time"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const steeringPatch = `
steps:
  - name: Patch
    patch:
      resource: subscriptions.operators.coreos.com
      namespace: openshift-logging
      name: loki
      steers: {resource: deployments, namespace: openshift-logging, selector: olm.owner=loki.v1}
      merge: {spec: {config: {tolerations: [{key: new, operator: Exists}]}}}`

func TestOperatorPlacement(t *testing.T) {
	c := newCluster(t, lab.OLM)
	c.RunKubectl(t, "taint", "node", "infra-1", lab.StorageTaint)
	before := c.capture("subscriptions")
	runbook := with("operator-placement", "namespace="+lab.OperatorNamespace, "subscription="+lab.Subscription, "nodes=infra-1")

	c.then("the operator keeps its own tolerations", func(c cluster) {
		c.isCertain(runbook)
		run := c.succeeds(runbook)
		c.areOnInfra(lab.OperatorNamespace)
		c.rollBack(run, 0)
		c.noneSelectsInfra()
		c.equal(before.Diff(), "")
	})

	c.then("a pod that never starts is taken back", func(c cluster) {
		defer c.Kubelet.Give(lab.Behaviour{Unready: true}, selectsInfra)()
		c.JSON(1, runbook.run("--step-timeout", "4s")...).Says("loki-operator")
		c.noneSelectsInfra()
		c.equal(before.Diff(), "")
	})

	c.then("a patch answers for the workloads that it steers", func(c cluster) {
		c.operators.SetDelay(time.Second)
		patch := with(drive.Runbook(c.t, steeringPatch))
		if plan := c.JSON(0, patch.plan()...); plan.Plan.Unverified == 0 {
			c.t.Errorf("want a doubt about the Deployment from %s", plan.Output)
		}
		run := c.JSON(0, patch.run()...)
		c.equal(c.get("{.spec.template.spec.tolerations[1].key}", "deployment", "loki-operator", "-n", lab.OperatorNamespace), "new")
		c.rollBack(run, 0)
		c.equal(before.Diff(), "")
	})
}
