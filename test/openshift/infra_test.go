package openshift

import (
	"strings"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

const commented = `# Owned by the platform team.
enableUserWorkload: true

prometheusK8s:
    retention: 15d   # the auditors' minimum
`

func TestOpenShiftInfra(t *testing.T) {
	c := newCluster(t, lab.Router, lab.Registry, lab.Monitoring, lab.DNS)
	c.setConfig(commented)
	c.settle()
	before := c.capture("ingresscontrollers", "configs.imageregistry.operator.openshift.io")
	runbook := with("openshift-infra", allInfra, "taint=true")

	c.then("one node is too few for a pair", func(c cluster) {
		c.refuses(with("openshift-infra", "nodes=infra-1")).Finding("pending", "deployment openshift-ingress/router-default")
		c.refuses(with("openshift-registry", "nodes=infra-1")).Finding("pending", "deployment openshift-image-registry/image-registry")
		c.refuses(with("openshift-monitoring", "nodes=infra-1")).Says("prometheus-operator-admission-webhook", "anti-affinity")
	})

	c.then("a degraded operator refuses its own component only", func(c cluster) {
		c.SetClusterOperator(c.t, "monitoring", "Available", "Degraded")
		c.refuses(runbook).Says("clusteroperator monitoring", "degraded")
		c.isCertain(with("openshift-infra", allInfra, "components=router,registry"))
		c.SetClusterOperator(c.t, "monitoring", "Available")
	})

	c.then("the taint would strand the DNS pods", func(c cluster) {
		c.isCertain(with("openshift-infra", allInfra))
		c.warns(runbook, "daemonset openshift-dns/dns-default: it would lose infra-1, infra-2, infra-3")
	})

	c.then("a failure in monitoring brings the router and the registry back too", func(c cluster) {
		defer c.Kubelet.Give(lab.Behaviour{Unready: true}, lab.Labelled("app", "prometheus-k8s"), selectsInfra)()
		run := c.JSON(1, runbook.run("--step-timeout", "15s")...)
		if !strings.Contains(run.Reason, "Wait for prometheusK8s") {
			c.t.Errorf("want the wait for Prometheus blamed by %s", run.Output)
		}
		c.noneSelectsInfra()
		c.equal(before.Diff(), "")
	})

	c.then("it moves everything, and only once, and a rollback moves it back", func(c cluster) {
		run := c.succeeds(runbook)
		c.areOnInfra(lab.Router.Namespace, lab.Registry.Namespace, lab.MonitoringNamespace, lab.UserWorkloadNamespace)
		c.equal(c.get("{.items[*].spec.taints[*].key}", "nodes", "-l", infraRole), strings.TrimSpace(strings.Repeat(infraRole+" ", 3)))
		c.equal(run.Changes[len(run.Changes)-1].Fields[0].Path, "spec.taints["+infraRole+":NoSchedule]")
		c.equal(strings.HasPrefix(c.config(), commented+"    nodeSelector:\n"), true)
		c.equal(run.Outputs["skipped"], []any{
			"openshift-monitoring/prometheus-adapter: it does not exist",
			"openshift-monitoring/telemeter-client: it does not exist",
			"openshift-user-workload-monitoring/alertmanager-user-workload: it does not exist",
			"ceph-csi: there is no Driver in openshift-storage",
			"gitops: it is not installed",
		})

		c.equal(len(c.JSON(0, runbook.run()...).Changes), 0)

		c.rollBack(run, 0)
		c.noneSelectsInfra()
		c.equal(before.Diff(), "")
	})
}

func TestOpenShiftInfraTakesCephAndGitOpsAlong(t *testing.T) {
	c := newCluster(t, lab.Router)
	c.ODF(t, lab.ODFOptions{Drivers: []string{lab.RBDDriver}})
	c.GitOps(t, lab.GitOpsOptions{})
	before := c.capture("ingresscontrollers", "drivers.csi.ceph.io", "gitopsservices")

	run := c.succeeds(with("openshift-infra", allInfra, "taint=true"))

	c.areOnInfra(lab.Router.Namespace, lab.ODFNamespace, lab.GitOpsNamespace)
	c.equal(len(run.Findings), 0) // the node plugin is not stranded
	c.equal(run.Outputs["skipped"], []any{"registry: it is not installed", "monitoring: it is not installed"})

	c.rollBack(run, 0)
	c.SyncOperators(t)
	before.Holds()
}
